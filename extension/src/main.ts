import * as vscode from "vscode";
import { clearCredential, setCredential } from "./credentials";
import { registerDebugView } from "./debug/register";
import { Downloads } from "./downloads/downloads";
import { Dumps, runIn } from "./dumps";
import { DBGENG_VIEW_TYPE, DumpEditorProvider, VIEW_TYPE } from "./editor";
import { Sessions } from "./engine/sessions";
import { WorkerTransport } from "./engine/workerTransport";
import { registerScriptLanguage } from "./language/providers";
import { registerConfigurations } from "./live/configurations";
import { LiveSessions } from "./live/liveSessions";
import { confirm, registerSourceCopies } from "./openSource";
import { registerPanes } from "./panes/register";
import { registerParallelStacks } from "./parallel/panel";
import { Analyst } from "./reports/analyst";
import { registerReports } from "./reports/register";
import { authentication, targetFor } from "./settings";
import { Sidecars } from "./sidecar/sidecars";
import { registerTools } from "./tools/register";

export function activate({ extensionUri, secrets, subscriptions }: vscode.ExtensionContext): void {
  const dist = vscode.Uri.joinPath(extensionUri, "dist");
  const downloads = new Downloads(vscode.Uri.joinPath(dist, "downloader.cjs").fsPath, secrets);
  const dumps = new Dumps();
  const worker = vscode.Uri.joinPath(dist, "worker.cjs").fsPath;
  const startEngine = () => new WorkerTransport(worker, downloads, confirm);
  const sidecars = new Sidecars(dist, secrets);
  const sessions = new Sessions(targetFor, ({ connection }) =>
    connection ? sidecars.start() : startEngine(),
  );
  const provider = new DumpEditorProvider(dist, startEngine, sessions, dumps);
  subscriptions.push(
    sessions,
    // The second is for archives and programs. It and the third are chosen through "Open With".
    ...[VIEW_TYPE, `${VIEW_TYPE}.onRequest`, DBGENG_VIEW_TYPE].map((viewType) =>
      vscode.window.registerCustomEditorProvider(viewType, provider, {
        webviewOptions: { retainContextWhenHidden: true },
      }),
    ),
    registerDebugView(dumps, new LiveSessions(dist, sessions, dumps)),
    registerConfigurations(sidecars),
    registerSourceCopies(),
    registerPanes(dist, dumps),
    registerParallelStacks(dist, dumps),
    registerReports(dumps, () => new Analyst(startEngine)),
    registerTools(sessions),
    registerScriptLanguage(vscode.Uri.joinPath(dist, "language.cjs").fsPath),
    vscode.commands.registerCommand("windbg.openDump", (file?: vscode.Uri) => openDump(VIEW_TYPE, file)),
    vscode.commands.registerCommand("windbg.openDumpInDbgeng", (file?: vscode.Uri) =>
      openDump(DBGENG_VIEW_TYPE, file),
    ),
    vscode.commands.registerCommand("windbg.setSymbolServerCredential", async () =>
      setCredential(secrets, await downloads.tokenEndpoints(authentication())),
    ),
    vscode.commands.registerCommand("windbg.clearSymbolServerCredential", () => clearCredential(secrets)),
    vscode.commands.registerCommand("windbg.showSymbolDiagnostics", () => {
      if (dumps.active?.window.hasDump) {
        runIn(dumps.active, "!sym report");
        return;
      }
      void vscode.window.showInformationMessage(
        "Open a dump first: symbol diagnostics are about its modules.",
      );
    }),
    secrets.onDidChange(() => downloads.forget()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (["windbg.symbols", "http"].some((it) => change.affectsConfiguration(it))) downloads.forget();
    }),
  );
}

async function openDump(viewType: string, given?: vscode.Uri): Promise<void> {
  const file = given ?? (await vscode.window.showOpenDialog({ title: "Open Dump" }))?.[0];
  if (file) await vscode.commands.executeCommand("vscode.openWith", file, viewType, { preview: false });
}
