/** `wdbg.exe` and the programs of `test/live`, under Wine. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { root } from "../../scripts/shell";

const live = path.join(root, "test", "live");
const wine = path.join(live, "wine");

/** `npm test` and `npm run build:windows` build it. */
const wdbg = process.env.WDBG_EXE ?? path.join(root, "target/windows/x86_64-pc-windows-gnu/debug/wdbg.exe");

/** Returns its path. */
export function build(goal, variables = {}) {
  const make = ["-o", path.join(live, "Makefile"), "make", "-s", "-C", live, goal];
  execFileSync("flock", make, { env: { ...process.env, ...variables } });
  return path.join(root, "target/tmp/live", goal);
}

const oracle = path.join(root, "../shared/oracle/cdb");
export const hasDbgeng = fs.existsSync(oracle);

/** Settings for a real DbgEng within `test/live/replayer.c`, which opens a dump as if it were a trace, or without it. */
export function dbgengSettings({ replays }) {
  const ENGINE = execFileSync(oracle, ["--engine"], { encoding: "utf8" }).trim();
  return {
    "windbg.sidecar.command": ["env", "WINEDLLOVERRIDES=dbgeng,dbghelp,dbgmodel=n", wine, wdbg, "sidecar"],
    "windbg.sidecar.windbgFolder": replays ? build("x64/mingw/windbg", { ENGINE }) : ENGINE,
  };
}

export function sourceOf(name) {
  return fs.readFileSync(path.join(live, `${name}.cpp`), "utf8");
}

/** The line that ends with this comment. */
export function lineOf(name, mark) {
  return (
    sourceOf(name)
      .split("\n")
      .findIndex((line) => line.endsWith(`// ${mark}`)) + 1
  );
}

/** Starts a program that prints its Windows process id first. It ends with the test. */
export async function startProgram(program) {
  const child = spawn(wine, [program], { stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  return { processId: Number(line), exited, child };
}

/** The ids on this system of the processes that were started from this file, which must be the test's own copy. */
export function processesOf(file) {
  const tail = file.split("/").slice(-3).join("/");
  return fs
    .readdirSync("/proc")
    .filter((id) => /^\d+$/.test(id) && programOf(id).endsWith(tail))
    .map(Number);
}

function programOf(id) {
  try {
    return fs.readFileSync(`/proc/${id}/cmdline`, "utf8").split("\0")[0].replaceAll("\\", "/");
  } catch {
    return "";
  }
}

/** Puts a program, its PDB and the sidecar in a folder, so that their processes can be told from all others. */
export function install(name, folder) {
  const built = build(`x64/${name}.exe`);
  const [program, sidecar] = [`${name}.exe`, "wdbg.exe"].map((it) => path.join(folder, it));
  fs.mkdirSync(folder, { recursive: true });
  fs.copyFileSync(built, program);
  fs.copyFileSync(built.replace(/exe$/, "pdb"), program.replace(/exe$/, "pdb"));
  fs.symlinkSync(wdbg, sidecar);
  return { program, sidecar, command: [wine, sidecar, "sidecar"] };
}
