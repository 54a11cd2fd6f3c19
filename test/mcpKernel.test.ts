import "./support/environment";
import fs from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { folderWith } from "./support/files";
import { serveOverKd, startGuest } from "./support/guest";
import { startServer } from "./support/mcp";
import { suiteWith } from "./support/prerequisites";

const KEY = "1a2b3c.4d5e6f.7g8h9i.jklmno";
const SEED = path.resolve(import.meta.dirname, "../../shared/seeds/mcp-tools.txt");

async function attach() {
  const guest = await startGuest();
  const server = await startServer("-y", guest.folder);
  fs.writeFileSync(server.profiles, JSON.stringify({ lab: await serveOverKd(guest) }));
  const run = async (command) => (await server.ok("execute", { command })).output;
  return { ...server, guest, run, opened: await server.ok("attach_kernel", { profile: "lab" }) };
}

describe("attach_kernel", () => {
  test("lists the profiles as they are now, and starts no session", async () => {
    const { failure, profiles, liveIds } = await startServer();
    expect((await failure("attach_kernel")).message).toContain(
      `There are no profiles. To add one, put it in ${profiles}`,
    );
    fs.writeFileSync(
      profiles,
      JSON.stringify({ lab: `net:port=50000,key=${KEY}`, "Old-PC": "com:port=COM1" }),
    );
    expect((await failure("attach_kernel")).message).toContain("The profiles are: lab, Old-PC.");
    expect((await failure("attach_kernel", { profile: "lab", connection: "com:port=COM1" })).message).toMatch(
      "only one",
    );
    expect(await liveIds()).toEqual([]);
  });

  test("repeats no key, wherever one is put", async () => {
    const { call, profiles } = await startServer();
    const connection = `net:port=50000,key=${KEY}`;
    fs.writeFileSync(profiles, JSON.stringify({ typo: `net:prot=50000,key=${KEY}`, bare: KEY }));
    const mistakes = [
      ...["typo", "bare", KEY, connection, [connection]].map((profile) => ({ profile })),
      ...[KEY, `net:port=${KEY}`, `net:port=50000;key=${KEY}`, `nett:port=1,key=${KEY}`].map(
        (connection) => ({ connection }),
      ),
      { connection: `gdb:${connection}` },
      { [connection]: true },
    ];
    const said = [];
    for (const mistake of mistakes) said.push(await call("attach_kernel", mistake));
    for (const text of [
      JSON.stringify(connection),
      JSON.stringify({ [connection]: "lab" }),
      `{"lab": ${connection}}`,
    ]) {
      fs.writeFileSync(profiles, text);
      said.push(await call("attach_kernel", { profile: "lab" }));
    }
    expect(said.filter((it) => !it.isError)).toEqual([]);
    said.push(await call("server_log"), await call("session_status"));
    expect(JSON.stringify(said)).not.toMatch(new RegExp(KEY.replaceAll(".", "|")));
  });

  test("a wait for a machine shows how long it has lasted, and can be ended", async () => {
    const { failure, call, ok, liveIds } = await startServer("--timeout", "1");
    const connection = `com:pipe,reconnect,port=${path.join(folderWith(), "socket")}`;
    const { category, session_id } = await failure("attach_kernel", { connection });
    expect(category).toBe("timeout");
    expect((await call("session_status")).text).toMatch(/waiting for the machine for [1-9]\d* s/);
    expect(await ok("end_session", { session_id })).toMatchObject({ released: true });
    expect(await liveIds()).toEqual([]);
  });

  test.runIf(process.platform !== "win32")("the local kernel needs Windows", async () => {
    const { failure } = await startServer();
    expect((await failure("attach_kernel_local")).message).toMatch("needs WinDbg's own engine");
  });
});

suiteWith(["guest"], "a live kernel over MCP", () => {
  test("stops at a breakpoint, steps, and runs on when the session ends", async () => {
    const { ok, opened, guest, run } = await attach();
    expect(opened).toMatchObject({ kind: "kernel", target: "lab", target_state: "stopped" });
    expect(opened.report).toMatch(/Connected to Windows 10 19041 x64 target.*Kernel base/s);
    await ok("set_breakpoint", { expression: "nt!Square" });
    await ok("continue_async");
    await guest.request("compute");
    expect((await ok("wait_for_stop")).stop.reason).toBe("breakpoint");
    expect(await run("k")).toMatch(/nt!Square.*nt!SumOfSquares/s);
    expect((await ok("step_over")).stop.reason).toBe("step");
    await ok("end_session");
    await expect.poll(() => guest.monitor("info status")).toMatch("running");
  });

  test("pool_trace records a driver's allocations, and stops the target when it is full", async () => {
    const { ok, failure, guest, run } = await attach();
    expect((await failure("pool_trace_read")).message).toMatch("no pool trace");
    expect((await failure("pool_trace", { module: "widget" })).message).toMatch(
      "no call of a pool allocator",
    );
    const { sites } = await ok("pool_trace", { module: "hoard", max_allocations: 3 });
    // The others are the linker's thunks.
    const calls = sites.filter((it) => it.symbol === "hoard!HoardAllocate");
    expect(calls.map((it) => it.allocator)).toEqual([
      "ExAllocatePool2",
      "ExAllocatePoolWithTag",
      "ExAllocatePool2",
    ]);
    await ok("continue_async");
    await guest.request("allocatePool");
    expect((await ok("wait_for_stop")).target_state).toBe("stopped");

    const kept = async (index) =>
      `0x${await run(`.printf "%p", poi(hoard!HoardBlocks + 8 * ${index})`)}`.trim();
    const thread = `0x${await run('.printf "%p", @$thread')}`.trim();
    const caller = { symbol: "hoard!HoardAllocate" };
    expect(await ok("pool_trace_read")).toMatchObject({
      full: true,
      armed: false,
      allocations: [
        { size: 0x30, tag: "Hrd1", flags: "0x0000000000000040", address: await kept(0), thread, caller },
        { size: 0x200, tag: "Hrd2", pool_type: 1, address: await kept(1), thread, caller },
        { size: 0x100000, tag: "Hrd3", address: "0x0000000000000000", thread, caller },
      ],
    });
  });

  test("a pool trace is no breakpoint of the user's, and records nothing once it is stopped", async () => {
    const { ok, run } = await attach();
    const allocate = () => run("ed nt!Request 5; g nt!KiRequestDone");
    await ok("pool_trace", { module: "hoard" });
    expect(await run("bl; bc *")).toBe("");
    await allocate();
    expect(await ok("pool_trace_read")).toMatchObject({ armed: true, allocations: { length: 3 } });
    await ok("pool_trace_read", { stop: true });
    await allocate();
    expect(await ok("pool_trace_read")).toMatchObject({ armed: false, allocations: { length: 3 } });
  });

  test("a trace gives way when the kernel has no room for more breakpoints", async () => {
    const { ok, run } = await attach();
    await ok("pool_trace", { module: "hoard" });
    await run(".for (r $t0 = 0; @$t0 < 0n30; r $t0 = @$t0 + 1) { bp widget + 0x800 + @$t0 }");
    expect(await run("ed nt!Request 5; g nt!KiRequestDone")).toMatch(/A trace goes without.*KiRequestDone:/s);
    expect((await ok("pool_trace_read")).allocations).toMatchObject([{ tag: "Hrd1" }]);
  });

  test("a break-in spoils no record of a trace", async () => {
    const { ok, run } = await attach();
    await run('bp nt!KiRequestDone "ed nt!Request 5; gc"; ed nt!Request 5');
    await ok("pool_trace", { module: "hoard", max_allocations: 2000 });
    for (let round = 0; round < 30; round++) {
      await ok("continue_async");
      await new Promise((resolve) => setTimeout(resolve, 5 + round));
      await ok("break_in");
    }
    const { allocations } = await ok("pool_trace_read");
    expect(allocations.length).toBeGreaterThan(0);
    expect(allocations.filter((it) => it.size === null)).toEqual([]);
  });

  test("modules with refresh finds what came and went with no event", async () => {
    const { ok, run } = await attach();
    const names = async (args) => (await ok("modules", args)).modules.map((it) => it.name);
    const before = await names({});
    // The second entry of the kernel's list is taken out of it, and put back.
    await run("r $t0 = poi(nt!PsLoadedModuleList); r $t1 = poi(@$t0); ep @$t0 poi(@$t1)");
    expect(await names({})).toEqual(before);
    expect(await names({ refresh: true })).toEqual(before.filter((it) => it !== "widget"));
    await run("ep @$t0 @$t1");
    expect((await ok("modules", { refresh: true })).notes).toEqual([
      expect.stringMatching("1 modules were added"),
    ]);
    expect(await names({})).toEqual(before);
  });

  test("attaches through a virtual machine's GDB stub", async () => {
    const guest = await startGuest();
    const { ok, profiles } = await startServer("-y", guest.folder);
    fs.writeFileSync(profiles, JSON.stringify({ qemu: `gdb:${guest.address}` }));
    await ok("attach_kernel", { profile: "qemu" });
    expect((await ok("driver_object", { name: "widget" })).name).toMatch("idget");
  });
});

test.runIf(fs.existsSync(SEED))("offers every tool in windbg-mcp's map of its own", async () => {
  const map = fs
    .readFileSync(SEED, "utf8")
    .split("\n")
    .filter((it) => it.startsWith("| ") && !it.includes(".md"));
  const named = new Set(map.flatMap((row) => [...row.matchAll(/`([a-z_]+)`/g)].map((it) => it[1])));
  const offered = (await startServer()).tools.map((it) => it.name);
  expect(named.size).toBeGreaterThan(70);
  // The map also names a field and an argument.
  expect([...named].filter((it) => !offered.includes(it))).toEqual(["module", "ids"]);
});
