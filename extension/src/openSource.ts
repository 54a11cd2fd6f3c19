import * as vscode from "vscode";

/** Shows a line of a file beside the dump. */
export async function showSource(file: string, line: number): Promise<void> {
  const index = Math.max(line - 1, 0);
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(file), {
    viewColumn: vscode.ViewColumn.Beside,
    selection: new vscode.Range(index, 0, index, 0),
  } satisfies vscode.TextDocumentShowOptions);
}

/** Unlike a notification, a modal dialog makes no links of its text. */
export async function confirm(question: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true }, "Yes")) !== undefined;
}
