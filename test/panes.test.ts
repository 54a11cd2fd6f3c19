/** What the memory, disassembly and module views ask of the wasm engine. */

import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { crashDump, fixture, fixtures, folderWith } from "./support/files";
import { openSession } from "./support/session";
import { STACK, startSymbolServer } from "./support/symbolServer";

const squeeze = (text) => text.trim().replace(/ +/g, " ");
const hex = (number) => `0x${number.toString(16)}`;
const textOf = ({ label, cells }) =>
  squeeze(label + cells.map(({ text, mark }) => (mark === "note" ? "" : text)).join(""));
const marked = (rows, mark) =>
  rows.flatMap((row) => row.cells.filter((it) => it.mark === mark)).map((it) => it.text);

async function open(dump = crashDump, options = {}) {
  const { session, run } = await openSession(dump, options);
  const ask = (method, params = undefined) => session.attempt({ method, params }, () => undefined);
  const address = async (expression) => (await ask("resolve", { expression })).address;
  const viewport = async (at, count, skip) => ({
    origin: typeof at === "number" ? at : await address(at),
    count,
    skip,
    isNarrow: false,
  });
  return {
    session,
    run,
    ask,
    address,
    printed: async (line) => (await run(line)).text.split("\n").slice(1).map(squeeze),
    memory: async (at, format, count = 4, skip = 0) =>
      ask("memory", { format, viewport: await viewport(at, count, skip) }),
    code: async (at, count, skip = 0) => ask("code", await viewport(at, count, skip)),
  };
}

describe.each([
  ["x64", 0xffff_ffff_ffff_ffffn],
  ["x86", 0xffff_ffffn],
])("on %s", (processor, last) => {
  const dump = path.join(fixtures, `${processor}-crash/crash.dmp`);

  test("rows of memory read as the commands print them", async () => {
    const { memory, printed, run } = await open(dump);
    await run(".ecxr; .lines -d");
    const commands = { bytes: "db", words: "dW", dwords: "dc", floats: "df", pointers: "dps" };
    for (const [format, command] of Object.entries(commands)) {
      for (const at of ["@$csp", "crash!g_version", "crash-18"]) {
        const expected = (await printed(`${command} ${at} L40`)).filter((it) => !it.startsWith("***"));
        expect((await memory(at, format)).rows.map(textOf)).toEqual(expected.slice(0, 4));
      }
    }
  });

  test("rows of code read as u and ub print them, and mark the selected frame", async () => {
    const { code, printed, run, address } = await open(dump);
    await run(".ecxr; .frame 2");
    const expected = (await printed("ub @$scopeip L5; u @$scopeip L5")).filter((it) => !it.endsWith(":"));
    const { rows } = await code("@$scopeip", 10, -5);
    expect(rows.map(textOf)).toEqual(expected);
    expect(rows.filter((row) => row.isCurrent)).toEqual([rows[5]]);
    const callee = rows[4].cells.find((cell) => cell.link).link;
    expect(callee).toEqual({ address: await address("crash!jukebox::Mixer::setVolume"), isCode: true });
    expect((await code(callee.address, 1)).rows[0].heading).toBe("crash!jukebox::Mixer::setVolume:");
  });

  test("scrolling stops at both ends of the address space", async () => {
    const { memory, code } = await open(dump);
    const starts = ({ rows }) => rows.map((row) => row.address);
    expect(starts(await memory("20", "bytes", 2, -9))).toEqual(["0x0", "0x10"]);
    expect(starts(await code("2", 2, -9))).toEqual(["0x0", "0x1"]);
    expect(starts(await memory(hex(last - 0x23n), "qwords", 9, 99))).toEqual([hex(last - 3n)]);
    expect(starts(await code(hex(last - 2n), 9, 99))).toEqual([hex(last)]);
    expect((await memory(0, "bytes", 1)).rows.map(textOf)).toEqual([expect.stringMatching(/^[0`]+ \?\? /)]);
    expect(starts(await memory(1, "bytes"))).toEqual([hex(last - 15n)]);
  });

  test("next and previous visit the same runs of readable memory", async () => {
    const { ask, memory } = await open(dump);
    async function walk(from, direction) {
      const { address } = await ask("findMemory", { from, direction });
      return address ? [address, ...(await walk(address, direction))] : [];
    }
    const starts = await walk("0x0", "next");
    expect(starts.length).toBeGreaterThan(4);
    expect(await walk(hex(last), "previous")).toEqual(starts.toReversed());
    for (const start of starts) {
      const [before, first] = (await memory(`${start}-1`, "ascii", 1)).rows[0].cells.slice(1);
      expect([before.mark, first.mark]).toEqual(["hole", undefined]);
    }
  });
});

test("the other formats show numbers, bits and text", async () => {
  const { memory } = await open();
  const first = async (at, format) => textOf((await memory(at, format)).rows[0]).slice(18);
  expect(await first("crash!g_album+8", "signed")).toMatch(/^2019 -3 /);
  expect(await first("crash!g_album+8", "unsigned")).toMatch(/^2019 4294967293 /);
  expect(await first("crash!g_version", "ascii")).toMatch(/^Jukebox 2\.4\.1\./);
  expect(await first("crash!g_version", "bits")).toBe("01001010 01110101 01101011 01100101 Juke");
  expect(await first("crash!g_listener", "utf16")).toMatch(/^Night shift\./);
  expect(await first("0", "doubles")).toMatch(/^\?+ \?+$/);
});

test("a position on the scrollbar leads back to its address", async () => {
  const { memory, address } = await open();
  const { position, place } = await memory("crash+1000", "bytes");
  expect(place).toMatch(/^crash/);
  const { rows } = await memory(position + 1e-9, "bytes");
  expect(rows[0].address).toBe(await address("crash+1000"));
});

test("just the edited bytes are marked, and each command brings a new revision", async () => {
  const { session, memory, code, run } = await open();
  const revisions = [session.state.revision];
  session.onDidChange((state) => revisions.push(state.revision));
  await run(".ecxr; eb @$csp+1 41; eb @$ip 90");
  const { rows } = await memory("@$csp", "bytes");
  expect(marked(rows, "edited")).toEqual(["41", "A"]);
  expect(rows.map((row) => row.isEdited)).toEqual([true, false, false, false]);
  expect(marked((await code("@$ip", 3)).rows, "edited").map(squeeze)).toEqual(["90 nop"]);
  expect(revisions).toEqual([revisions[0], revisions[0] + 1]);
});

test("a bad expression is explained", async () => {
  const { ask } = await open();
  const problem = async (expression) => (await ask("resolve", { expression })).problem;
  expect(await problem("nowhere")).toContain("Couldn't resolve error at 'nowhere'");
  expect(await problem("")).toContain("Address expression missing");
  expect(await problem("crash L10")).toContain("'L10' is left over");
  expect(await problem("1; q")).toContain("'; q' is left over");
  expect(await problem("@@c++(crash!g_tracksPlayed = 9)")).toContain("cannot assign");
});

test("looking changes nothing that a later command prints", async () => {
  const dump = path.join(fixtures, "x64-exports/host.dmp");
  const [watched, alone] = [await open(dump), await open(dump)];
  for (const line of ["? 5", "lmv; ? @$exp", "db @$csp L4", "d; u", "", ".ecxr; k", "lm; db host L2"]) {
    await watched.memory("@$csp", "pointers", 200);
    await watched.code("plugin+1000", 50, -5);
    await watched.address("@@c++(*(char *)@@(host) = 1)");
    await watched.ask("findMemory", { from: "0xffffffffffff", direction: "previous" });
    await watched.ask("modules");
    expect((await watched.run(line)).text).toBe((await alone.run(line)).text);
  }
});

test("no view downloads, and a module's load command does", async () => {
  const server = await startSymbolServer();
  onTestFinished(() => server.stop());
  const dump = path.join(folderWith({ "crash.dmp": fixture("x64-crash/crash.dmp") }), "crash.dmp");
  const { ask, memory, code, run, address } = await open(dump, { symbols: { servers: [server.url] } });
  await memory("@$csp", "pointers", 200);
  await code("crash+1000", 20);
  expect(await address("crash!start")).toBeUndefined();
  const [program] = (await ask("modules")).modules;
  expect(program).toMatchObject({ name: "crash", symbols: "deferred" });
  expect(server.requests).toEqual([]);

  await run(program.loadCommand);
  expect((await ask("modules")).modules[0]).toMatchObject({ symbols: "private", loadCommand: null });
  expect((await code("crash!start", 1)).rows[0].heading).toBe("crash!start:");
  expect((await run(".ecxr; k")).text).toMatch(STACK);
  expect((await run(program.detailsCommand)).text).toContain("Image name: crash.exe");
});
