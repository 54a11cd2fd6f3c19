import path from "node:path";
import * as vscode from "vscode";
import { CommandWindow } from "./commandWindow";
import type { Downloads } from "./downloads/downloads";
import type { Dump, Dumps } from "./dumps";
import { Session } from "./engine/session";
import { WorkerTransport } from "./engine/workerTransport";
import type { FromWebview, View } from "./messages";
import { confirm, showSource } from "./openSource";
import { page } from "./page";
import { isOffline, targetFor, windowSettings } from "./settings";

export const VIEW_TYPE = "windbg.dumpAnalyzer";

const VIEW_COMMANDS: Record<View, string> = {
  memory: "windbg.openMemory",
  disassembly: "windbg.openDisassembly",
  modules: "windbg.showModules",
  debug: "windbg.openDebugView",
};

/** Joins a session, a command window and a webview into an editor tab. */
export class DumpEditorProvider implements vscode.CustomReadonlyEditorProvider {
  constructor(
    private readonly dist: vscode.Uri,
    private readonly downloads: Downloads,
    private readonly dumps: Dumps,
  ) {}

  openCustomDocument(uri: vscode.Uri): vscode.CustomDocument {
    return { uri, dispose: () => undefined };
  }

  resolveCustomEditor({ uri }: vscode.CustomDocument, panel: vscode.WebviewPanel): void {
    const { webview } = panel;
    const window = new CommandWindow(windowSettings(), {
      post: (message) => void webview.postMessage(message),
      showSource: (file, line) => void showSource(path.resolve(path.dirname(uri.fsPath), file), line),
      openView: (view) => void vscode.commands.executeCommand(VIEW_COMMANDS[view], uri),
      close: () => void panel.dispose(),
      mayDownload: () => !isOffline(),
    });
    const subscriptions = vscode.Disposable.from(
      window,
      webview.onDidReceiveMessage((message: FromWebview) => window.receive(message)),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("windbg.console")) window.configure(windowSettings());
      }),
    );
    panel.onDidDispose(() => void subscriptions.dispose());

    const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.dist, name)).toString();
    webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [this.dist] };
    webview.html = page({
      script: asset("webview.js"),
      style: asset("webview.css"),
      styleSource: webview.cspSource,
    });
    void window.open(() => {
      const session = this.startSession(uri);
      const dump: Dump = { uri, name: path.basename(uri.fsPath), session, window, panel };
      const opening = session.onDidChange(() => {
        opening.dispose();
        this.dumps.add(dump);
      });
      return session;
    });
  }

  private startSession(uri: vscode.Uri): Session {
    // VS Code's own file API reads only whole files, and dumps are too large for that.
    if (uri.scheme !== "file") {
      throw new Error(
        "This dump is not on the disk that the extension runs on. Copy it there and open the copy.",
      );
    }
    const worker = vscode.Uri.joinPath(this.dist, "worker.cjs").fsPath;
    return new Session(targetFor(uri.fsPath), () => new WorkerTransport(worker, this.downloads, confirm));
  }
}
