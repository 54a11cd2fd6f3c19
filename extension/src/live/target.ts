/** Reads a launch configuration. VS Code underlines one that breaks the manifest's schema, but still starts it. */

import type { DebugConfiguration } from "vscode";
import type { Target } from "../engine/session";
import { targetInDbgeng, targetThrough } from "../settings";

/** Throws what is wrong with it. */
export function targetOf(configuration: DebugConfiguration): Target {
  const target = reach(configuration);
  list(configuration, "commands");
  const before = (name: string, setting: string) =>
    [...strings(configuration, name), setting].filter(Boolean).join(";");
  return {
    ...target,
    symbolPath: before("symbolPath", target.symbolPath),
    sourcePath: before("sourcePath", ""),
  };
}

function reach(configuration: DebugConfiguration): Target {
  if (configuration.request === "attach") {
    const [address, program] = [string(configuration, "gdb"), string(configuration, "program")];
    const [profile, connection] = [string(configuration, "profile"), string(configuration, "kernel")];
    if (profile && connection)
      throw new Error('In the launch configuration, give "profile" or "kernel", not both.');
    if (profile) return targetThrough({ kind: "kernelProfile", profile }, "");
    if (connection) return targetThrough({ kind: "kernel", connection }, "");
    if (address) return targetThrough({ kind: "gdb", address, program }, program ?? "");
    return targetThrough({ kind: "attach", processId: processId(configuration.processId) }, "");
  }
  const [trace, program] = [string(configuration, "trace"), string(configuration, "program")];
  if (trace) return targetInDbgeng(trace);
  if (!program) throw wrong("program", "the path of the program to debug");
  const launch = {
    program,
    arguments: list(configuration, "args"),
    folder: string(configuration, "cwd"),
    environment: environment(configuration.env ?? {}),
  };
  return targetThrough({ kind: "launch", ...launch }, program);
}

function processId(given: unknown): number {
  const id = typeof given === "string" || typeof given === "number" ? Number(given) : NaN;
  if (Number.isInteger(id) && id > 0 && id < 2 ** 32) return id;
  throw wrong("processId", 'the id of a process, or "${command:pickProcess}"');
}

function environment(given: unknown): Record<string, string | null> {
  const isValue = (value: unknown) => value === null || typeof value === "string";
  if (given instanceof Object && !Array.isArray(given) && Object.values(given).every(isValue)) {
    return given as Record<string, string | null>;
  }
  throw wrong("env", 'an object of strings, such as { "LOG": "1" }');
}

function string(configuration: DebugConfiguration, name: string): string | undefined {
  const value: unknown = configuration[name] ?? "";
  if (typeof value === "string") return value || undefined;
  throw wrong(name, "a string");
}

function list(configuration: DebugConfiguration, name: string): string[] {
  const values: unknown = configuration[name] ?? [];
  if (Array.isArray(values) && values.every((value) => typeof value === "string")) return values;
  throw wrong(name, "a list of strings");
}

/** One string, or a list of them. */
function strings(configuration: DebugConfiguration, name: string): string[] {
  const value: unknown = configuration[name];
  return typeof value === "string" ? [value] : list(configuration, name);
}

function wrong(name: string, shape: string): Error {
  return new Error(`In the launch configuration, "${name}" must be ${shape}.`);
}
