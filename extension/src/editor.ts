import path from "node:path";
import * as vscode from "vscode";
import type { Dumps } from "./dumps";
import type { Sessions } from "./engine/sessions";
import type { Transport } from "./engine/transport";
import { Analyst } from "./reports/analyst";
import { targetInDbgeng } from "./settings";
import { createWindow, showWindow } from "./windowPanel";

export const VIEW_TYPE = "windbg.dumpAnalyzer";
export const DBGENG_VIEW_TYPE = `${VIEW_TYPE}.dbgeng`;

/** Joins a session, a command window and a webview into an editor tab. */
export class DumpEditorProvider implements vscode.CustomReadonlyEditorProvider {
  constructor(
    private readonly dist: vscode.Uri,
    private readonly startEngine: () => Transport,
    private readonly sessions: Sessions,
    private readonly dumps: Dumps,
  ) {}

  openCustomDocument(uri: vscode.Uri): vscode.CustomDocument {
    return { uri, dispose: () => undefined };
  }

  resolveCustomEditor({ uri }: vscode.CustomDocument, panel: vscode.WebviewPanel): void {
    const window = createWindow(uri, {
      post: (message) => void panel.webview.postMessage(message),
      close: () => void panel.dispose(),
    });
    showWindow(this.dist, this.sessions, window, panel);
    panel.onDidDispose(() => window.dispose());
    const opened = window.open(async (ended) => {
      const file = pathOf(uri);
      const attached = await (panel.viewType === DBGENG_VIEW_TYPE || /\.run$/i.test(file)
        ? this.sessions.connect(targetInDbgeng(file), window, ended, file)
        : this.sessions.attach(file, window, ended));
      this.dumps.add({ uri, name: path.basename(file), session: attached.session, window, panel });
      return attached;
    });
    void opened.then(() => this.explain(panel));
  }

  /**
   * Puts the analysis in the summary, from the files that opening has left on this machine. It has an engine of its
   * own, so that it neither holds up the user's first command nor changes what that prints.
   */
  private async explain(panel: vscode.WebviewPanel): Promise<void> {
    const dump = this.dumps.inPanel(panel);
    if (!dump?.window.hasDump || dump.session.target.connection) return;
    const analyst = new Analyst(this.startEngine);
    panel.onDidDispose(() => analyst.dispose());
    const result = await analyst.analyze(dump.session.target, false);
    analyst.dispose();
    if ("found" in result) dump.window.showReport(result.found.report);
  }
}

function pathOf(uri: vscode.Uri): string {
  // VS Code's own file API reads only whole files, and dumps are too large for that.
  if (uri.scheme === "file") return uri.fsPath;
  throw new Error(
    "This dump is not on the disk that the extension runs on. Copy it there and open the copy.",
  );
}
