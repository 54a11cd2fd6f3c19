import { spawnSync } from "node:child_process";
import path from "node:path";

export const root = path.resolve(import.meta.dirname, "..");

/** A failure whose message says all that there is to say, so that no stack trace is shown. */
export class ScriptError extends Error {}

/** Runs a script's body, and turns an expected failure into a message and an exit code. */
export async function main(body: () => Promise<void> | void): Promise<void> {
  try {
    await body();
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    console.error(`\n${error.message}`);
    process.exitCode = 1;
  }
}

export function step(title: string): void {
  console.error(`\n== ${title}`);
}

/** Runs a program in the project's folder, with no shell in between. */
export function succeeds(program: string, args: string[], env = process.env): boolean {
  return spawnSync(program, args, { cwd: root, env, stdio: "inherit" }).status === 0;
}

export function run(program: string, args: string[], env = process.env): void {
  if (!succeeds(program, args, env)) throw new ScriptError(`Failed: ${program} ${args.join(" ")}`);
}

/** Runs a script from node_modules. Its launcher in .bin would need a shell on Windows. */
export function runPackage(script: string, args: string[]): void {
  run(process.execPath, [path.join("node_modules", script), ...args]);
}
