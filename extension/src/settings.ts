import * as vscode from "vscode";
import { contributes } from "../../package.json";
import type { Target } from "./engine/session";
import { Refusal } from "./engine/transport";
import type { WindowSettings } from "./messages";
import type { Connection } from "./protocol";

const declared = contributes.configuration.properties;
type Name = keyof typeof declared;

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
    symbols: {
      servers: texts("windbg.symbols.servers"),
      authentication: authentication(),
      cacheFolder: text("windbg.symbols.cacheFolder"),
      microsoftServer: flag("windbg.symbols.useMicrosoftServer"),
      offline: flag("windbg.symbols.offline"),
      manual: !flag("windbg.symbols.autoLoad"),
    },
    lines: true,
    workspaceFolders: workspaceFolders(),
  };
}

/** A target that the sidecar reaches. `path` is the file beside which symbols are sought. */
export function targetThrough(connection: Connection, path: string): Target {
  const target = targetFor(path);
  // The cache folder is one of this machine's.
  const cacheFolder = sidecarCommand().length > 0 ? "" : target.symbols.cacheFolder;
  return { ...target, connection, symbols: { ...target.symbols, cacheFolder } };
}

/** A trace or a dump, as WinDbg's own engine reads it. */
export function targetInDbgeng(path: string): Target {
  return targetThrough(
    { kind: "dbgeng", path, folder: text("windbg.sidecar.windbgFolder") || undefined },
    path,
  );
}

export function workspaceFolders(): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  return folders.filter(({ uri }) => uri.scheme === "file").map(({ uri }) => uri.fsPath);
}

/** Empty for the copy in the package. */
export function sidecarCommand(): string[] {
  const words = userValue("windbg.sidecar.command");
  if (Array.isArray(words) && words.every((word) => typeof word === "string") && words[0] !== "")
    return words;
  throw misconfigured(
    "windbg.sidecar.command",
    'a list of words, such as ["ssh", "my-pc", "wdbg", "sidecar"]',
  );
}

/** VS Code's own proxy settings, as the variables that mean the same. */
export function proxyVariables(): Record<string, string> {
  const http = vscode.workspace.getConfiguration("http");
  const proxy = http.get("proxySupport") === "off" ? "" : http.get<string>("proxy", "");
  const exceptions = [http.get<string[]>("noProxy", [])].flat().join();
  return {
    ...(proxy ? { http_proxy: proxy, https_proxy: proxy } : {}),
    ...(exceptions ? { no_proxy: exceptions } : {}),
  };
}

export function isOffline(): boolean {
  return userValue("windbg.symbols.offline") !== false;
}

/** The profiles as JSON. The engine checks them, and says what is wrong with each. */
export function authentication(): string {
  return JSON.stringify(userValue("windbg.symbols.authentication"));
}

// VS Code underlines a value that breaks the manifest's schema, but still hands it over.

function count(name: "windbg.console.scrollback" | "windbg.console.historySize"): number {
  const { minimum, maximum, default: fallback } = declared[name];
  const value = vscode.workspace.getConfiguration().get(name);
  return typeof value === "number" ? Math.min(Math.max(Math.trunc(value), minimum), maximum) : fallback;
}

function text(name: Name): string {
  const value = userValue(name);
  if (typeof value === "string") return value;
  throw misconfigured(name, "one string");
}

function texts(name: Name): string[] {
  const values = [userValue(name)].flat();
  if (values.every((value) => typeof value === "string")) return values;
  throw misconfigured(name, "a list of strings");
}

function flag(name: Name): boolean {
  const value = userValue(name);
  if (typeof value === "boolean") return value;
  throw misconfigured(name, "true or false, without quotes");
}

function misconfigured(name: Name, shape: string): Error {
  return new Refusal(`The setting ${name} must be ${shape}. Correct it and try again.`);
}

/** Never a workspace's value, even if another extension declares the same setting with a wider scope. */
function userValue(name: Name): unknown {
  return vscode.workspace.getConfiguration().inspect(name)?.globalValue ?? declared[name].default;
}
