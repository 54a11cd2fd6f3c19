import * as vscode from "vscode";
import { type Dumps, runIn } from "../dumps";
import { type ModuleItem, MODULES_VIEW, modulesView } from "./modules";

export function registerPanes(_dist: vscode.Uri, dumps: Dumps): vscode.Disposable {
  const { registerCommand, executeCommand } = vscode.commands;
  const stay = { preserveFocus: true };
  return vscode.Disposable.from(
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
