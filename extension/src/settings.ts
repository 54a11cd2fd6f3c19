import * as vscode from "vscode";
import { contributes } from "../../package.json";
import type { Target } from "./engine/session";
import type { WindowSettings } from "./messages";

const declared = contributes.configuration.properties;

export function windowSettings(): WindowSettings {
  return {
    scrollback: count("windbg.console.scrollback"),
    historySize: count("windbg.console.historySize"),
  };
}

export function targetFor(path: string): Target {
  return {
    path,
    symbolPath: text("windbg.symbols.path"),
    imagePath: text("windbg.symbols.imagePath"),
    lines: true,
  };
}

// VS Code underlines a value that breaks the manifest's schema, but still hands it over.

function count(name: "windbg.console.scrollback" | "windbg.console.historySize"): number {
  const { minimum, maximum, default: fallback } = declared[name];
  const value = vscode.workspace.getConfiguration().get(name);
  return typeof value === "number" ? Math.min(Math.max(Math.trunc(value), minimum), maximum) : fallback;
}

function text(name: keyof typeof declared): string {
  const value = vscode.workspace.getConfiguration().get(name) ?? "";
  if (typeof value === "string") return value;
  throw new Error(
    `The setting ${name} must be one string, with ; between folders. Correct it and reopen the dump.`,
  );
}
