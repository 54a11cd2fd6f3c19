/** The palette commands that keep personal access tokens in secret storage, each under its endpoint. */

import * as vscode from "vscode";

export async function setCredential(secrets: vscode.SecretStorage, endpoints: string[]): Promise<void> {
  if (endpoints.length === 0) return offerSettings();
  const title = "Set Symbol Server Credential";
  const endpoint = endpoints.length === 1 ? endpoints[0] : await choose(title, endpoints);
  if (endpoint === undefined) return;
  const token = await vscode.window.showInputBox({
    title,
    prompt: `Paste the personal access token for ${endpoint}`,
    password: true,
    // The token is usually copied from another window.
    ignoreFocusOut: true,
    validateInput: (text) =>
      /^[!-~]+$/.test(text.trim()) ? undefined : "A token is one word of ASCII letters, digits and signs.",
  });
  if (token === undefined) return;
  await secrets.store(endpoint, token.trim());
  void vscode.window.showInformationMessage(
    "The token is stored. In a dump that is open, run .reload to use it.",
  );
}

/** Offers every stored token, since its profile may be gone. */
export async function clearCredential(secrets: vscode.SecretStorage): Promise<void> {
  const endpoints = await secrets.keys();
  if (endpoints.length === 0) {
    void vscode.window.showInformationMessage("No symbol server token is stored.");
    return;
  }
  const endpoint = await choose("Clear Symbol Server Credential", endpoints);
  if (endpoint === undefined) return;
  await secrets.delete(endpoint);
  void vscode.window.showInformationMessage("The token is removed.");
}

function choose(title: string, endpoints: string[]): Thenable<string | undefined> {
  return vscode.window.showQuickPick([...new Set(endpoints)], { title, placeHolder: "Which server?" });
}

async function offerSettings(): Promise<void> {
  const wanted = await vscode.window.showInformationMessage(
    'No symbol server takes a stored token. Add a profile with its https endpoint and the kind "personalAccessToken" to windbg.symbols.authentication.',
    "Open Settings",
  );
  if (wanted) await vscode.commands.executeCommand("workbench.action.openSettings", "windbg.symbols");
}
