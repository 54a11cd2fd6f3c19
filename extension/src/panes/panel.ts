import * as vscode from "vscode";
import type { Dump, Dumps } from "../dumps";
import type { FromPane, Place } from "./messages";
import { panePage } from "./page";
import { Relay } from "./relay";

/** Opens a memory or disassembly window beside a dump, with which it closes. */
export function openPane(dist: vscode.Uri, dumps: Dumps, dump: Dump, here: Place): void {
  const panel = vscode.window.createWebviewPanel("windbg.dumpPane", dump.name, vscode.ViewColumn.Beside, {
    enableScripts: true,
    enableForms: false,
    localResourceRoots: [dist],
  });
  const { webview } = panel;
  const relay = new Relay({ back: [], here, forward: [] }, dump.session, dump.window.listener, {
    post: (message) => void webview.postMessage(message),
    setTitle: (title) => (panel.title = `${title} (${dump.name})`),
    detach: () => {
      panel.reveal();
      void vscode.commands.executeCommand("workbench.action.moveEditorToNewWindow");
    },
  });
  const subscriptions = vscode.Disposable.from(
    relay,
    webview.onDidReceiveMessage((message: FromPane) => relay.receive(message)),
    dump.panel.onDidDispose(() => void panel.dispose()),
    panel.onDidChangeViewState(() => {
      if (panel.active) dumps.activate(dump);
    }),
  );
  panel.onDidDispose(() => void subscriptions.dispose());

  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  webview.html = panePage({
    script: asset("pane.js"),
    style: asset("pane.css"),
    styleSource: webview.cspSource,
  });
}
