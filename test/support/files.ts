import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { afterAll } from "vitest";

export const fixtures = path.resolve(import.meta.dirname, "../fixtures");
export const crashFolder = path.join(fixtures, "x64-crash");
export const crashDump = path.join(crashFolder, "crash.dmp");

/** `cargo test` builds it. */
export const wdbg = path.resolve(
  import.meta.dirname,
  "../..",
  process.env.CARGO_TARGET_DIR ?? "target",
  "debug/wdbg",
);

const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "wdbg-")));
afterAll(() => fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));

/** A new folder that holds these files, and is removed after the test file has run. */
export function folderWith(files = {}) {
  const folder = fs.mkdtempSync(path.join(scratch, "t"));
  for (const [name, contents] of Object.entries<string | Buffer>(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), contents);
  }
  return folder;
}

export function fixture(name) {
  return fs.readFileSync(path.join(fixtures, name));
}

const unpack = path.resolve(import.meta.dirname, "../../../shared/corpus/unpack");
export const hasCorpus = fs.existsSync(unpack);

/** The files of a case in the corpus of real dumps, by name. */
export function corpusCase(name) {
  const folder = path.join(execFileSync(unpack, { encoding: "utf8" }).trim(), name);
  return Object.fromEntries(fs.readdirSync(folder).map((it) => [it, fs.readFileSync(path.join(folder, it))]));
}
