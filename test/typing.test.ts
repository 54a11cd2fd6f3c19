/** Completion and the files that a user names, through the wasm engine in its worker. */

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
