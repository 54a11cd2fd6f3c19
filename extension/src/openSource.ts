import * as vscode from "vscode";

const COPY_SCHEME = "wdbg-source";
/** By URI, the text of files that only the sidecar's machine has, until their documents close. */
const copies = new Map<string, string>();

export function registerSourceCopies(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(COPY_SCHEME, {
      provideTextDocumentContent: (uri) => copies.get(uri.toString()),
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => copies.delete(uri.toString())),
  );
}

/** Shows a line of a file beside the dump. With its text, it shows a copy that cannot be edited. */
export async function showSource(file: string, line: number, text?: string): Promise<void> {
  const path = file.replaceAll("\\", "/").replace(/^\/*/, "/");
  const uri = text === undefined ? vscode.Uri.file(file) : vscode.Uri.from({ scheme: COPY_SCHEME, path });
  if (text !== undefined) copies.set(uri.toString(), text);
  const index = Math.max(line - 1, 0);
  await vscode.commands.executeCommand("vscode.open", uri, {
    viewColumn: vscode.ViewColumn.Beside,
    selection: new vscode.Range(index, 0, index, 0),
  } satisfies vscode.TextDocumentShowOptions);
}

/** Unlike a notification, a modal dialog makes no links of its text. */
export async function confirm(question: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true }, "Yes")) !== undefined;
}
