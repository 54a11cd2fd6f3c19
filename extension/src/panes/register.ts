import * as vscode from "vscode";
import { type Dump, type Dumps, runIn } from "../dumps";
import { CURRENT_INSTRUCTION, type Place, STACK_POINTER } from "./messages";
import { ModuleItem, MODULES_VIEW, modulesView } from "./modules";
import { openPane } from "./panel";

export function registerPanes(dist: vscode.Uri, dumps: Dumps): vscode.Disposable {
  const { registerCommand, executeCommand } = vscode.commands;
  const stay = { preserveFocus: true };
  const open = (dump: Dump | undefined, place: Place) => {
    if (dump) openPane(dist, dumps, dump, place);
    else void vscode.window.showInformationMessage("Open a dump first: this window shows its memory.");
  };
  return vscode.Disposable.from(
    registerCommand("windbg.openMemory", (from?: unknown) =>
      from instanceof ModuleItem
        ? open(from.dump, { format: "bytes", expression: from.module.base })
        : open(dumps.find(from), { format: "bytes", expression: STACK_POINTER }),
    ),
    registerCommand("windbg.openDisassembly", (from?: unknown) =>
      open(dumps.find(from), { format: "code", expression: CURRENT_INSTRUCTION }),
    ),
    modulesView(dumps),
    registerCommand("windbg.showModules", () => executeCommand(`${MODULES_VIEW}.focus`)),
    registerCommand("windbg.showModuleDetails", ({ dump, module }: ModuleItem) =>
      runIn(dump, module.detailsCommand, stay),
    ),
    registerCommand("windbg.loadSymbols", ({ dump, module }: ModuleItem) => {
      if (module.loadCommand) runIn(dump, module.loadCommand, stay);
    }),
    registerCommand("windbg.loadAllSymbols", () => {
      if (dumps.active) runIn(dumps.active, "ld *");
    }),
  );
}
