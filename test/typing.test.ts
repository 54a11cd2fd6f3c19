/** Completion and the files that a user names, through the wasm engine in its worker. */

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { crashDump, fixture, folderWith } from "./support/files";
import { openSession } from "./support/session";
import { STACK, startSymbolServer } from "./support/symbolServer";

test("completion counts offsets as JavaScript does", async () => {
  const { session } = await openSession(crashDump);
  const line = "? '😀é'; .ecx; k";
  const { range, items } = await session.complete({ line, cursor: line.indexOf("; k") }, () => undefined);
  expect(line.slice(range.start, range.end)).toBe(".ecx");
  expect(items).toMatchObject([{ text: ".ecxr", kind: "command" }]);
});

test("relative folders and caches are beside the dump", async () => {
  const server = await startSymbolServer();
  onTestFinished(() => server.stop());
  const folder = folderWith({
    "crash.dmp": fixture("x64-crash/crash.dmp"),
    "built/CRASH.PDB": fixture("x64-crash/crash.pdb"),
    "built/crash.exe": fixture("x64-crash/crash.exe"),
  });
  for (const symbolPath of [`srv*fetched*${server.url}`, "cache*copied;built"]) {
    const { run } = await openSession(path.join(folder, "crash.dmp"), { symbolPath });
    expect((await run(".ecxr; k")).text).toMatch(STACK);
  }
  for (const cache of ["fetched", "copied"]) {
    expect(fs.readdirSync(path.join(folder, cache))).toContain("crash.pdb");
  }
});

test("logs, saved memory and scripts are beside the dump", async () => {
  const folder = folderWith({
    "crash.dmp": fixture("x64-crash/crash.dmp"),
    "crash.exe": fixture("x64-crash/crash.exe"),
    "log.txt": "stale".repeat(100),
    "save.wds": ".writemem magic.bin crash L2",
  });
  const { run } = await openSession(path.join(folder, "crash.dmp"));
  await run(".logopen log.txt; .echo one; .logclose; .logappend log.txt; .echo two; .logclose; $$<save.wds");
  const read = (name) => fs.readFileSync(path.join(folder, name), "utf8");
  expect(read("log.txt").match(/^(one|two)$|stale/gm)).toEqual(["one", "two"]);
  expect(read("magic.bin")).toBe("MZ");
});

test(".dump writes a dump that opens, and overwrites only when told to", async () => {
  const folder = folderWith({ "crash.dmp": fixture("x64-crash/crash.dmp") });
  const { run } = await openSession(path.join(folder, "crash.dmp"));
  expect((await run("r rbx=1234; .dump small.dmp")).text).toContain("Dump successfully written");
  expect((await run(".dump small.dmp")).text).toContain("it exists");
  const written = await openSession(path.join(folder, "small.dmp"));
  expect((await written.run("~*r")).text).toBe((await run("~*r")).text);
});

test.skipIf(process.platform === "win32")("only a regular file that is not the dump is written", async () => {
  const folder = folderWith({ "crash.dmp": fixture("x64-crash/crash.dmp"), "sub/file": "" });
  const dump = path.join(folder, "crash.dmp");
  fs.linkSync(dump, path.join(folder, "hard"));
  fs.symlinkSync(dump, path.join(folder, "soft"));
  execFileSync("mkfifo", [path.join(folder, "pipe")]);
  const { run } = await openSession(dump);
  for (const name of ["crash.dmp", "sub/../crash.dmp", "hard", "soft"]) {
    expect((await run(`.logappend ${name}`)).text).toContain("overwrite the dump");
  }
  expect((await run(".logopen pipe")).text).toContain("not a regular file");
  expect((await run(".logopen sub")).text).toContain("is a directory");
  expect(fs.readFileSync(dump).equals(fixture("x64-crash/crash.dmp"))).toBe(true);
});
