import * as vscode from "vscode";
import type { Dump, Dumps } from "../dumps";
import type { ModuleRow, SymbolStatus } from "../protocol";

export const MODULES_VIEW = "windbg.dumpModules";

const STATUSES: Record<SymbolStatus, { label: string; icon: string; meaning: string }> = {
  deferred: {
    label: "not loaded yet",
    icon: "circle-large-outline",
    meaning: "No command has needed its symbols.",
  },
  missing: {
    label: "no symbols found",
    icon: "circle-slash",
    meaning: "!sym report tells where they were sought.",
  },
  exports: {
    label: "exports only",
    icon: "warning",
    meaning: "Names are its nearest exports, and may be wrong.",
  },
  public: { label: "public symbols", icon: "pass", meaning: "Names, but no variables or source lines." },
  private: {
    label: "private symbols",
    icon: "pass-filled",
    meaning: "Names, types, variables and source lines.",
  },
  breakpad: {
    label: "Breakpad symbols",
    icon: "pass",
    meaning: "Functions and source lines, but no variables.",
  },
  mismatched: {
    label: "symbols of another build",
    icon: "warning",
    meaning: "Names and lines may be wrong.",
  },
};

/** A row of the view, which its commands are given. */
export class ModuleItem extends vscode.TreeItem {
  constructor(
    readonly dump: Dump,
    readonly module: ModuleRow,
  ) {
    super(module.name);
    const { label, icon, meaning } = STATUSES[module.symbols];
    const facts = {
      Image: module.path,
      Version: module.version,
      Addresses: module.range,
      Symbols: module.symbolFile,
    };
    const lines = Object.entries(facts).flatMap(([name, value]) => (value ? [`${name}: ${value}`] : []));
    this.id = `${module.base} ${module.name}`;
    this.description = label;
    this.iconPath = new vscode.ThemeIcon(icon);
    // A string, unlike Markdown, is shown as it is.
    this.tooltip = [`${module.name}: ${label}. ${meaning}`, ...lines].join("\n");
    this.accessibilityInformation = { label: `${module.name}, ${label}` };
    this.contextValue = module.loadCommand ? "loadable" : "loaded";
    this.command = { command: "windbg.showModuleDetails", title: "Show Module Details", arguments: [this] };
  }
}

/** Lists the modules of the dump that was used last. */
export function modulesView(dumps: Dumps): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  const view = vscode.window.createTreeView<ModuleItem>(MODULES_VIEW, {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (item) => item,
      getChildren: (parent) => (dumps.active && !parent ? list(dumps.active) : []),
    },
  });
  let watching: { dispose(): void } | undefined;
  const following = dumps.onDidChangeActive((dump) => {
    watching?.dispose();
    watching = dump?.session.onDidChange(() => changed.fire());
    view.description = dump?.name ?? "";
    changed.fire();
  });
  return vscode.Disposable.from(view, changed, following);
}

async function list(dump: Dump): Promise<ModuleItem[]> {
  // The dump's editor says why a session has ended.
  const answer = await dump.session
    .attempt({ method: "modules" }, dump.window.listener)
    .catch(() => undefined);
  return answer?.modules.map((module) => new ModuleItem(dump, module)) ?? [];
}
