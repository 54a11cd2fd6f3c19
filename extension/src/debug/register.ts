import * as vscode from "vscode";
import type { Dump, Dumps } from "../dumps";
import { DEBUG_TYPE, isForEditor } from "../live/configurations";
import type { LiveSessions } from "../live/liveSessions";
import { Adapter } from "./adapter";

/** Shows a session in VS Code's own debug views: that of an editor, or one that a launch configuration starts. */
export function registerDebugView(dumps: Dumps, live: LiveSessions): vscode.Disposable {
  const attached = new WeakSet<Dump>();

  async function open(file?: unknown): Promise<void> {
    const dump = dumps.find(file);
    if (!dump?.window.hasDump) {
      void vscode.window.showInformationMessage("Open a dump first: Run and Debug then shows its threads.");
    } else if (!vscode.workspace.isTrusted) {
      await explainRestriction();
    } else {
      await vscode.commands.executeCommand("workbench.view.debug");
      if (attached.has(dump)) return;
      // VS Code replaces variables in a configuration, and `${` can be part of a file's name.
      const name = dump.name.replaceAll("${", "$ {");
      const configuration = {
        type: DEBUG_TYPE,
        request: "attach",
        name,
        uri: dump.uri.toString(),
        stopOnEntry: true,
        // The command window does its job, and needs the room.
        internalConsoleOptions: "neverOpen",
      };
      await vscode.debug.startDebugging(undefined, configuration, { suppressSaveBeforeStart: true });
    }
  }

  async function createDebugAdapterDescriptor(
    view: vscode.DebugSession,
  ): Promise<vscode.DebugAdapterDescriptor> {
    if (!isForEditor(view.configuration)) {
      const { dump, release } = await live.start(view);
      attached.add(dump);
      return new vscode.DebugAdapterInlineImplementation(new Adapter(dump, view, release));
    }
    const uri: unknown = view.configuration.uri;
    const dump = typeof uri === "string" ? dumps.find(vscode.Uri.parse(uri)) : undefined;
    if (!dump)
      throw new Error("Open a dump, and run WinDBG: Show in Run and Debug. It needs no launch.json.");
    if (attached.has(dump)) throw new Error("Run and Debug shows this dump already.");
    attached.add(dump);
    const release = () => void attached.delete(dump);
    return new vscode.DebugAdapterInlineImplementation(new Adapter(dump, view, release));
  }

  return vscode.Disposable.from(
    vscode.commands.registerCommand("windbg.openDebugView", open),
    vscode.commands.registerCommand("windbg.showCommandWindow", () => {
      (live.shownIn(vscode.debug.activeDebugSession) ?? dumps.active)?.panel.reveal();
    }),
    vscode.debug.registerDebugAdapterDescriptorFactory(DEBUG_TYPE, { createDebugAdapterDescriptor }),
  );
}

async function explainRestriction(): Promise<void> {
  const choice = await vscode.window.showWarningMessage(
    "VS Code starts no debugger in Restricted Mode. Trust this folder to see the dump in Run and Debug. " +
      "The command window works either way: try kn, dv and dx.",
    "Manage Workspace Trust",
  );
  if (choice) await vscode.commands.executeCommand("workbench.trust.manage");
}
