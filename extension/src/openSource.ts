import * as vscode from "vscode";
import type { SourceLink } from "./messages";
import { findSource } from "./sourcePaths";

/** Shows a source line beside the dump. Resolves to false if its file is nowhere to be found. */
export async function openSource(link: SourceLink, dumpFolder: string): Promise<boolean> {
  const candidates = await findSource(link.path, dumpFolder, async (nameGlob) =>
    (await vscode.workspace.findFiles(`**/${nameGlob}`)).map((file) => file.fsPath),
  );
  if (candidates.length === 0) return false;

  const file = candidates.length === 1 ? candidates[0] : await choose(candidates);
  if (file !== undefined) {
    const line = Math.max(link.line - 1, 0);
    await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(file), {
      viewColumn: vscode.ViewColumn.Beside,
      selection: new vscode.Range(line, 0, line, 0),
    } satisfies vscode.TextDocumentShowOptions);
  }
  return true;
}

async function choose(files: string[]): Promise<string | undefined> {
  const items = files.map((file) => ({ label: vscode.workspace.asRelativePath(file), file }));
  return (await vscode.window.showQuickPick(items, { placeHolder: "Several files match. Which one?" }))?.file;
}
