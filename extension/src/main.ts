import * as vscode from "vscode";
import { DumpEditorProvider, VIEW_TYPE } from "./editor";

export function activate(context: vscode.ExtensionContext): void {
  const provider = new DumpEditorProvider(vscode.Uri.joinPath(context.extensionUri, "dist"));
  context.subscriptions.push(
    vscode.window.registerCustomEditorProvider(VIEW_TYPE, provider, {
      webviewOptions: { retainContextWhenHidden: true },
    }),
    vscode.commands.registerCommand("windbg.openDump", openDump),
  );
}

async function openDump(given?: vscode.Uri): Promise<void> {
  const file = given ?? (await vscode.window.showOpenDialog({ title: "Open Dump" }))?.[0];
  if (file) await vscode.commands.executeCommand("vscode.openWith", file, VIEW_TYPE, { preview: false });
}
