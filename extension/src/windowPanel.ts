/** Joins a command window to VS Code. */

import * as vscode from "vscode";
import { CommandWindow, type Tab } from "./commandWindow";
import type { Sessions } from "./engine/sessions";
import type { FromWebview, View } from "./messages";
import { showSource } from "./openSource";
import { page } from "./page";
import { isOffline, windowSettings } from "./settings";

const VIEW_COMMANDS: Record<View, string> = {
  memory: "windbg.openMemory",
  disassembly: "windbg.openDisassembly",
  modules: "windbg.showModules",
  debug: "windbg.openDebugView",
  stacks: "windbg.openParallelStacks",
};

export function createWindow(
  uri: vscode.Uri,
  tab: Pick<Tab, "post" | "close">,
  opening?: string,
): CommandWindow {
  const actions: Tab = {
    ...tab,
    showSource: (file, line, text) => void showSource(file, line, text),
    openView: (view) => void vscode.commands.executeCommand(VIEW_COMMANDS[view], uri),
    mayDownload: () => !isOffline(),
  };
  return new CommandWindow(windowSettings(), actions, opening);
}

/** Loads the window's page into a panel, and listens to it until that is disposed. */
export function showWindow(
  dist: vscode.Uri,
  sessions: Sessions,
  window: CommandWindow,
  panel: vscode.WebviewPanel,
): void {
  const { webview } = panel;
  const subscriptions = vscode.Disposable.from(
    webview.onDidReceiveMessage((message: FromWebview) => window.receive(message)),
    panel.onDidChangeViewState(() => {
      if (panel.active) sessions.focus(window);
    }),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("windbg.console")) window.configure(windowSettings());
    }),
  );
  panel.onDidDispose(() => void subscriptions.dispose());

  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
  webview.html = page({
    script: asset("webview.js"),
    style: asset("webview.css"),
    styleSource: webview.cspSource,
  });
  if (panel.active) sessions.focus(window);
}
