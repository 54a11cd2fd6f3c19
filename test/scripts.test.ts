/** Scripts in the wasm engine, whose stack is smaller than the console's and whose output has links. */

import path from "node:path";
import { expect, test } from "vitest";
import { crashDump, fixture, folderWith } from "./support/files";
import { openSession } from "./support/session";

test.each([".while (1) { }", "z (1)", "as /c all .do { .catch { } } (1)"])("cancels %s", async (loop) => {
  const { run } = await openSession(crashDump);
  await run("r $t1 = 7");
  const stopped = await run(loop, { signal: AbortSignal.timeout(200) });
  expect(stopped.cancelled).toBe(true);
  // A restarted engine would have forgotten it.
  expect((await run("? @$t1")).text).toContain(" 7 = ");
});

test("the deepest expressions fit in the deepest script", async () => {
  const nested = `?? ${"(".repeat(98)}1${")".repeat(98)}`;
  const chained = `?? 1${"+1".repeat(249)}`;
  const folder = folderWith({
    "crash.dmp": fixture("x64-crash/crash.dmp"),
    "again.wds": `${nested}; ${chained}; .foreach /s (w "a") { ~.e $$><again.wds }`,
  });
  const { run } = await openSession(path.join(folder, "crash.dmp"));
  const { text } = await run("$$><again.wds");
  expect(text).toMatch(/int 0n1\nint 0n250\nBlocks and scripts nest more than 256 deep.$/);
});

test("a link from .printf runs its command, in which a string from memory is only text", async () => {
  const { run } = await openSession(crashDump);
  const print = String.raw`.printf /D "<link cmd=\".echo %ma\">here</link>", @rsp`;
  const { lines } = await run(String.raw`eza @rsp "a\";.echo <b>"; ${print}`);
  const [span] = lines.at(-1).spans.filter(({ link }) => link);
  expect(span.text).toBe("here");
  expect((await run(span.link.command)).lines.at(-1).spans[0].text).toBe('a";.echo <b>');

  const plain = await run(`.prefer_dml 0; ${print}; k`);
  expect(plain.lines.flatMap(({ spans }) => spans).filter(({ link }) => link)).toEqual([]);
});
