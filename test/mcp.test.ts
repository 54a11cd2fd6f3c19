import "./support/environment";
import fs from "node:fs";
import path from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { crashDump, crashFolder, fixture, fixtures, folderWith } from "./support/files";
import { isAlive, startServer } from "./support/mcp";
import { STACK, startSymbolServer } from "./support/symbolServer";
import { zipOf } from "./support/zip";

const x86Dump = path.join(fixtures, "x86-crash/crash.dmp");
const ENDLESS = ".while (1) {}";
const hasSignals = process.platform !== "win32";

/** The sample, away from its image and its PDB. */
const bareDump = () => path.join(folderWith({ "crash.dmp": fixture("x64-crash/crash.dmp") }), "crash.dmp");

/** Expanding it takes long enough to catch the open under way. */
function slowArchive() {
  const padded = Buffer.concat([fixture("x64-crash/crash.dmp"), Buffer.alloc(96 << 20)]);
  return path.join(folderWith({ "crash.zip": zipOf("crash.dmp", padded) }), "crash.zip");
}

async function symbolServer() {
  const store = await startSymbolServer();
  onTestFinished(store.stop);
  return store;
}

describe("the full set", () => {
  test("lists its tools with schemas and annotations", async () => {
    const { tools } = await startServer();
    const names = (list) =>
      list
        .map((it) => it.name)
        .sort()
        .join(" ");
    expect(names(tools)).toBe(
      "attach_kernel attach_kernel_local attach_process backtrace break_in breakpoints " +
        "clear_breakpoints continue_async crash_triage debug_batch decode_ioctl device_object disassemble " +
        "driver_object dx end_session exception_triage execute go goto_position heap_allocations " +
        "heap_census heap_chunk heap_diagnostics heap_list hv_transition_trace hv_transition_trace_read " +
        "index_trace interrupt ioctl_map irp_stack launch modules open_dump open_sk_capture " +
        "open_sk_debugger open_sk_kd open_sk_live_control open_trace pool_census pool_chunk " +
        "pool_diagnostics pool_find_tag pool_trace pool_trace_read read_memory record_trace registers " +
        "reverse_go run_to_address server_log session_status set_breakpoint set_symbol_path sk_call_trace " +
        "sk_call_trace_read sk_live_arm sk_live_break sk_live_continue sk_live_continue_to_breakpoints " +
        "sk_live_continue_to_software_breakpoints sk_live_read_memory sk_live_registers sk_live_step " +
        "sk_live_wait sk_live_write_memory sk_modules sk_read_memory sk_service_trace " +
        "sk_service_trace_read sk_symbol step_back step_into step_over step_over_back threads ttd_calls " +
        "ttd_events ttd_memory wait_for_stop walk_memory",
    );
    expect(names(tools.filter((it) => it.annotations.destructiveHint))).toBe(
      "attach_kernel attach_process clear_breakpoints continue_async debug_batch dx end_session execute " +
        "go goto_position hv_transition_trace launch open_sk_debugger open_sk_kd open_sk_live_control " +
        "pool_trace record_trace reverse_go run_to_address set_breakpoint set_symbol_path sk_call_trace " +
        "sk_live_arm sk_live_continue sk_live_continue_to_breakpoints " +
        "sk_live_continue_to_software_breakpoints sk_live_step sk_live_write_memory sk_service_trace " +
        "step_back step_into step_over step_over_back",
    );
    expect(names(tools.filter((it) => !it.inputSchema.properties.session_id))).toBe(
      "attach_kernel attach_kernel_local attach_process decode_ioctl launch open_dump open_sk_capture " +
        "open_sk_debugger open_sk_kd open_sk_live_control open_trace record_trace",
    );
    expect(names(tools.filter((it) => !it.outputSchema))).toBe("");
  });

  test("says that a dump cannot run", async () => {
    const { failure, open, status } = await startServer();
    const id = await open(crashDump);
    const calls = {
      go: {},
      step_into: {},
      continue_async: {},
      wait_for_stop: {},
      break_in: {},
      set_breakpoint: { expression: "crash" },
      debug_batch: { steps: [{ op: "eval", expr: "1" }], leave_running: true },
    };
    for (const [name, args] of Object.entries(calls)) {
      expect((await failure(name, args)).message, name).toContain("is a dump");
    }
    expect(await status(id)).not.toHaveProperty("target_state");
  });

  test("starts at the exception, and not where its thread went next", async () => {
    const { ok, open } = await startServer();
    await open(crashDump);
    expect((await ok("backtrace")).context.at_exception).toBe(true);
  });

  test("triages a crash", async () => {
    const { ok } = await startServer();
    const opened = await ok("open_dump", { path: crashDump });
    expect(opened).toMatchObject({
      status: "ok",
      kind: "dump",
      summary: { process: "crash.exe", threads: 3 },
    });
    expect(opened.report).toContain("Loading Dump File");
    const ask = (name, args = {}) => ok(name, { session_id: opened.session_id, ...args });

    expect((await ask("exception_triage")).cause).toBe("NULL_POINTER_READ");
    expect(JSON.stringify((await ask("backtrace")).frames)).toMatch(STACK);
    const { instruction_pointer: address } = await ask("registers");
    const [instruction] = (await ask("disassemble", { address })).instructions;
    const memory = await ask("read_memory", { address, size: instruction.bytes.length / 2 });
    expect(memory.data.toLowerCase()).toBe(instruction.bytes.toLowerCase());
    const [program] = (await ask("modules", { filter: "crash" })).modules;
    const walk = await ask("walk_memory", {
      addresses: ["0x0", program.start],
      fields: [{ offset: 0, size: 2 }],
    });
    expect(JSON.stringify(walk.nodes)).toMatch(/"value":null.*5a4d/);
    expect((await ask("threads")).threads).toHaveLength(3);
    expect((await ask("dx", { expression: "@$curprocess.Threads.Count()" })).output).toContain("0x3");
    expect((await ask("execute", { command: "!analyze -v" })).output).toContain("FAILURE_BUCKET_ID");
    expect(await ask("end_session")).toMatchObject({ released: true, worker_terminated: false });
  });

  test("execute takes several lines, and leaves nothing asking for input", async () => {
    const { ok, open } = await startServer();
    await open(crashDump);
    expect((await ok("execute", { command: "eb @rsp\n41 42" })).output).toContain("The input ends here");
    expect((await ok("execute", { command: ".echo a\r\nda @rsp L2" })).output).toMatch(/^a\n.*"AB"/);
  });

  test("gives failures as results, each with its category", async () => {
    const { open, call, failure, client } = await startServer();
    expect(await failure("registers")).toMatchObject({
      category: "stale_session",
      message: expect.stringContaining("open_dump"),
    });
    const missing = await call("open_dump", { path: path.join(folderWith(), "none.dmp") });
    expect(missing.data).toMatchObject({ target: "no", error: { category: "debugger" } });
    expect(missing.text).toContain("does not exist");
    const session_id = await open(crashDump);
    expect(await failure("read_memory", { address: "0x0", size: 4 })).toMatchObject({
      category: "debugger",
      session_id,
    });
    expect((await failure("read_memory", { address: "0x0" })).category).toBe("invalid_argument");
    expect((await failure("registers", { session_id: 1 })).category).toBe("invalid_argument");
    expect((await failure("end_session", { session: "other" })).category).toBe("invalid_argument");
    expect((await failure("registers", { session_id: "other" })).category).toBe("stale_session");
    await expect(client.callTool({ name: "windbg_analyze" })).rejects.toThrow("no such tool");
  });

  test("keeps a symbol path for new sessions only when asked to", async () => {
    const { open, ok } = await startServer();
    const stack = async () => JSON.stringify(await ok("backtrace", { session_id: await open(bareDump()) }));
    await ok("set_symbol_path", { path: folderWith(), for_new_sessions: true });
    await open(bareDump());
    await ok("set_symbol_path", { path: crashFolder });
    expect(await stack()).not.toMatch(STACK);
    await ok("set_symbol_path", { path: crashFolder, for_new_sessions: true });
    expect(await stack()).toMatch(STACK);
    await ok("set_symbol_path", { path: folderWith(), append: false, for_new_sessions: true });
    expect(await stack()).not.toMatch(STACK);
  });

  test("logs calls, and nothing of their arguments or answers", async () => {
    const { open, ok, failure } = await startServer();
    await failure("open_dump", { path: path.join(folderWith(), "SECRET.dmp") });
    const session_id = await open(crashDump);
    await ok("execute", { command: ".echo SECRET" });
    await failure("execute", { command: "? SECRET" });
    const log = await ok("server_log", { level: "trace" });
    expect(JSON.stringify(log)).not.toMatch(/SECRET|crash|[\\/]/);
    expect((await ok("server_log", { session_id, level: "warn" })).records).toMatchObject([
      { message: expect.stringContaining("execute failed (debugger)") },
    ]);
    const first = await ok("server_log", { since: 0, limit: 2 });
    const rest = await ok("server_log", { since: first.next_since });
    expect([...first.records, ...rest.records]).toEqual(log.records);
    expect((await ok("server_log", { since: rest.next_since })).records).toEqual([]);
  });
});

describe("sessions", () => {
  test("the newest is current, until it ends", async () => {
    const { open, ok, failure, status } = await startServer();
    const [x64, x86] = [await open(crashDump), await open(x86Dump)];
    const registers = async (session_id = undefined) =>
      (await ok("execute", { command: "r", session_id })).output;
    expect(await registers()).toContain("eip=");
    expect(await registers(x64)).toContain("rip=");
    const { engine_pid } = await status(x86);
    await ok("end_session");
    expect(isAlive(engine_pid)).toBe(false);
    expect(await registers()).toContain("rip=");
    expect((await failure("registers", { session_id: x86 })).message).toContain("closed");
    await ok("execute", { command: "q" });
    expect(await status(x64)).toMatchObject({ live: false, state: { state: "closed" } });
    expect((await ok("session_status", { session_id: "other" })).unknown_handle).toBe(true);
  });

  test("a fifth takes the place of the oldest idle one, and only if it opens", async () => {
    const { open, call, failure, liveIds, untilRunning } = await startServer();
    const keepBusy = (session_id) => {
      call("execute", { session_id, command: ENDLESS }).catch(() => undefined);
      return untilRunning(session_id, "execute");
    };
    const ids = [];
    while (ids.length < 4) ids.push(await open(crashDump));
    await failure("open_dump", { path: crashFolder });
    expect(await liveIds()).toEqual(ids);

    await keepBusy(ids[0]);
    const [reclaimed] = ids.splice(1, 1);
    ids.push(await open(crashDump));
    expect(await liveIds()).toEqual(ids);
    expect((await failure("threads", { session_id: reclaimed })).message).toContain("place was needed");

    for (const id of ids.slice(1)) await keepBusy(id);
    expect((await failure("open_dump", { path: crashDump })).category).toBe("capacity");
  });

  test("calls queue within a session and not between two, and interrupt stops one call", async () => {
    const { open, ok, failure, untilRunning } = await startServer();
    const [session_id, other] = [await open(crashDump), await open(crashDump)];
    expect((await ok("interrupt", { session_id })).requested).toBe(false);
    const endless = failure("execute", { session_id, command: ENDLESS });
    await untilRunning(session_id, "execute");
    let queuedOutput;
    const queued = ok("execute", { session_id, command: ".echo next" }).then(
      (it) => (queuedOutput = it.output),
    );
    await ok("threads", { session_id: other });
    expect(queuedOutput).toBeUndefined();
    expect((await ok("interrupt", { session_id })).requested).toBe(true);
    expect((await endless).category).toBe("interrupted");
    expect(await queued).toContain("next");
  });

  test("a cancelled request stops its work", async () => {
    const { open, ok, call, untilRunning } = await startServer();
    const id = await open(crashDump);
    const cancel = new AbortController();
    const endless = call("execute", { command: ENDLESS }, { signal: cancel.signal });
    await untilRunning(id, "execute");
    cancel.abort();
    await expect(endless).rejects.toThrow();
    await untilRunning(id, null);
    await ok("threads");
  });

  test("a call that runs out of time keeps its output and its session", async () => {
    const { open, ok, failure } = await startServer("--timeout", "3");
    await open(crashDump);
    const error = await failure("execute", { command: `.echo begun; ${ENDLESS}` });
    expect(error).toMatchObject({ category: "timeout", message: expect.stringContaining("begun") });
    await ok("threads");
  });

  test("a killed process costs only its session", async () => {
    const { open, ok, failure, status, untilRunning, liveIds } = await startServer();
    const [other, id] = [await open(crashDump), await open(crashDump)];
    const steps = [{ op: "command", command: ENDLESS }];
    const endless = failure("debug_batch", { steps });
    await untilRunning(id, "debug_batch");
    process.kill((await status(id)).engine_pid, "SIGKILL");
    expect(await endless).toMatchObject({
      category: "worker_lost",
      message: expect.stringContaining("may not have run"),
    });
    expect(await liveIds()).toEqual([other]);
    await ok("threads");
  });

  test.runIf(hasSignals)("a frozen process times out, and is ended by force", async () => {
    const { open, ok, failure, status } = await startServer("--timeout", "2");
    const { engine_pid } = await status(await open(crashDump));
    process.kill(engine_pid, "SIGSTOP");
    expect(await failure("threads")).toMatchObject({
      category: "timeout",
      message: expect.stringContaining("end_session"),
    });
    expect((await failure("threads")).category).toBe("not_run");
    expect(await ok("end_session")).toMatchObject({ released: false, worker_terminated: true });
    expect(isAlive(engine_pid)).toBe(false);
  });

  test.runIf(hasSignals)("an open that timed out stays visible, and may still land", async () => {
    const { call, ok, status } = await startServer("--timeout", "2");
    const opening = call("open_dump", { path: slowArchive() });
    const { session_id, engine_pid } = (await ok("session_status")).sessions[0];
    process.kill(engine_pid, "SIGSTOP");
    expect((await opening).data).toMatchObject({
      target: "pending",
      error: { category: "timeout", session_id },
    });
    expect((await status(session_id)).state).toEqual({ state: "opening" });
    process.kill(engine_pid, "SIGCONT");
    await expect.poll(async () => (await status(session_id)).state).toEqual({ state: "open" });
    await ok("threads", { session_id });
  });
});

describe("debug_batch", () => {
  const command = (line, rest = {}) => ({ op: "command", command: line, ...rest });
  const save = { op: "eval", expr: "poi(@rsp)", capture: "saved" };
  const patch = command("eq @rsp 0x4142434445464748");
  const restore = command("eq @rsp {{saved}}");
  const results = (steps) => steps.map((it) => it.result).join(" ");

  async function start() {
    const server = await startServer();
    const id = await server.open(crashDump);
    const top = async () => (await server.ok("execute", { command: "dq @rsp L1" })).output;
    const before = await top();
    return { ...server, id, isIntact: async () => (await top()) === before };
  }

  /** A batch that hangs after its patch, and whose cleanup leaves a file that says it restored it. */
  async function hangingBatch({ call }) {
    const folder = folderWith();
    const [begun, proof] = [path.join(folder, "begun"), path.join(folder, "proof")];
    const answer = call("debug_batch", {
      steps: [save, patch, command(`.logopen "${begun}"`), command(ENDLESS)],
      always: [
        restore,
        command(`.logopen "${proof}"`),
        command("? poi(@rsp) == {{saved}}"),
        command(".logclose"),
      ],
    });
    await expect.poll(() => fs.existsSync(begun)).toBe(true);
    const untilRestored = () =>
      expect.poll(() => fs.readFileSync(proof, "utf8")).toContain("expression: 1 =");
    return { answer, untilRestored };
  }

  test("commits, with captures and checks", async () => {
    const { ok, isIntact } = await start();
    const report = await ok("debug_batch", {
      steps: [
        save,
        { op: "eval", expr: "@rsp", capture: "top" },
        { ...patch, expect: [{ check: "eval", expr: "by({{top}})", equals: "0x48" }] },
        { op: "read_memory", address: "{{top}}", size: 8, expect: [{ check: "contains", text: "hgfedcba" }] },
        command("lm", { name: "no stranger", expect: [{ check: "not_contains", text: "stranger" }] }),
      ],
      always: [restore],
    });
    expect(report).toMatchObject({ outcome: "committed", committed: true, rollback: "complete" });
    expect(report.steps[2].changed).toBe("memory");
    expect(report.steps[4].label).toBe("no stranger");
    expect(await isIntact()).toBe(true);

    expect((await ok("debug_batch", { steps: [patch] })).rollback).toBe("not_supplied");
    expect(await isIntact()).toBe(false);
  });

  test.each([
    ["unmet", command("lm", { expect: [{ check: "contains", text: "stranger" }] })],
    ["unmet", command("lm", { expect: [{ check: "not_contains", text: "CRASH" }] })],
    ["unmet", command("eb @rsp", { expect: [{ check: "eval", expr: "1", equals: "2" }] })],
    ["failed", command("? crash!nothing")],
    ["failed", { op: "eval", expr: "1; .echo more" }],
    ["failed", { op: "read_memory", address: "0x0", size: 1 }],
  ])("rolls back after a step that is %s: %j", async (result, step) => {
    const { call, isIntact } = await start();
    const { data, isError } = await call("debug_batch", {
      steps: [save, patch, step, patch],
      always: [restore],
    });
    expect(isError).toBe(true);
    expect(data).toMatchObject({
      status: "ok",
      outcome: "failed",
      at: 3,
      committed: false,
      rollback: "complete",
    });
    expect(results(data.steps)).toBe(`ok ok ${result} skipped`);
    expect(await isIntact()).toBe(true);
  });

  test("says when the cleanup was incomplete, and runs what it can", async () => {
    const { call } = await start();
    const bad = command("? crash!nothing");
    const { data } = await call("debug_batch", { steps: [bad, save], always: [restore, bad, command("lm")] });
    expect(data).toMatchObject({ outcome: "failed", rollback: "incomplete", rollback_complete: false });
    expect(results(data.always)).toBe("skipped failed ok");

    const late = await call("debug_batch", {
      steps: [save],
      always: [command(ENDLESS), restore],
      timeout_ms: 2000,
    });
    expect(late).toMatchObject({
      isError: true,
      data: { committed: true },
      text: expect.stringContaining("rollback: INCOMPLETE"),
    });
    expect(results(late.data.always)).toBe("failed skipped");
  });

  test.each([
    [{ steps: [patch], aways: [] }, "aways"],
    [{ steps: [patch, { ...save, expct: [] }] }, "expct"],
    [{ steps: [patch, command("lm", { expect: [{ check: "contains", text: "a", case: true }] })] }, "case"],
    [{ steps: [patch, { op: "resume", command: "g" }] }, "resume"],
    [{ steps: [patch], always: [restore] }, "always[0]: no earlier step has captured saved"],
    [{ steps: [save, patch, command("? {{saved")] }, "has no }}"],
    [{ steps: [save, patch, save] }, "captured twice"],
    [{ steps: [{ ...patch, capture: "value" }] }, "only an eval step"],
    [{ steps: Array(65).fill(patch) }, "more than 64"],
    [{ steps: [patch], timeout_ms: 0 }, "timeout_ms"],
  ])("refuses mistake %# before anything runs", async (batch, words) => {
    const { failure, isIntact } = await start();
    const error = await failure("debug_batch", batch);
    expect(error).toMatchObject({ category: "invalid_argument", message: expect.stringContaining(words) });
    expect(await isIntact()).toBe(true);
  });

  test("rolls back within the server's timeout", async () => {
    const { open, call } = await startServer("--timeout", "4");
    await open(crashDump);
    const steps = [save, patch, command(ENDLESS)];
    const { data } = await call("debug_batch", { steps, always: [restore], timeout_ms: 600_000 });
    expect(data).toMatchObject({ outcome: "timed_out", at: 3, rollback: "complete" });
  });

  test.each([
    ["interrupt", "interrupted"],
    ["end_session", "abandoned"],
  ])("rolls back after %s", async (tool, outcome) => {
    const server = await start();
    const { answer, untilRestored } = await hangingBatch(server);
    await server.ok(tool);
    expect((await answer).data).toMatchObject({ outcome, rollback: "complete" });
    await untilRestored();
  });

  test.each([
    ["the client goes", (server) => server.client.close()],
    ["the server is killed", (server) => process.kill(server.pid, "SIGKILL")],
  ])("rolls back and leaves no process when %s", async (_, disconnect) => {
    const server = await start();
    const { engine_pid } = await server.status(server.id);
    const { answer, untilRestored } = await hangingBatch(server);
    answer.catch(() => undefined);
    await disconnect(server);
    await untilRestored();
    await expect.poll(() => isAlive(engine_pid)).toBe(false);
  });
});

describe("--safe", () => {
  test("offers only the seven tools, all read-only", async () => {
    const { tools, client } = await startServer("--safe");
    expect(tools.map((it) => it.name.replace("windbg_", "")).join(" ")).toBe(
      "openDump analyze stack modules threads runCommand symbolStatus",
    );
    expect(tools.filter((it) => !it.annotations.readOnlyHint || it.annotations.openWorldHint)).toEqual([]);
    await expect(client.callTool({ name: "open_dump", arguments: { path: crashDump } })).rejects.toThrow(
      "no such tool",
    );
  });

  test("chooses a dump by its path, or else the last", async () => {
    const { ok, call } = await startServer("--safe");
    const registers = (args = {}) => ok("windbg_runCommand", { command: "r", ...args });
    expect(await call("windbg_analyze")).toMatchObject({
      isError: true,
      text: expect.stringContaining("windbg_openDump"),
    });
    await ok("windbg_openDump", { path: crashDump });
    expect(await ok("windbg_analyze")).toContain("NULL_POINTER_READ");
    expect(await ok("windbg_stack")).toMatch(STACK);
    expect((await call("windbg_runCommand", { command: "db @rsp" })).isError).toBe(true);
    expect(await registers({ path: x86Dump })).toContain("eip=");
    expect((await call("windbg_openDump", { path: crashFolder })).isError).toBe(true);
    expect(await registers()).toContain("eip=");
    await ok("windbg_openDump", { path: crashDump });
    expect(await registers()).toContain("rip=");
  });

  test("opens at the same time share the real result, which names no path and can be retried", async () => {
    const { call } = await startServer("--safe");
    const dump = path.join(folderWith(), "SECRET.dmp");
    const openSixTimes = () =>
      Promise.all(Array.from({ length: 6 }, () => call("windbg_openDump", { path: dump })));
    for (const result of await openSixTimes()) {
      expect(result).toMatchObject({ isError: true, text: expect.stringContaining("does not exist") });
      expect(JSON.stringify(result)).not.toContain("SECRET");
    }
    fs.copyFileSync(crashDump, dump);
    for (const result of await openSixTimes()) {
      expect(result).toMatchObject({ isError: false, text: expect.stringContaining("crash.exe") });
    }
    for (const args of [{}, { path: path.relative(".", dump) }]) {
      const refusal = { isError: true, text: "Give the dump's absolute path as `path`." };
      expect(await call("windbg_openDump", args)).toEqual(refusal);
    }
  });

  test("reads a file that was replaced, and takes an empty path for none", async () => {
    const { ok } = await startServer("--safe");
    const dump = path.join(folderWith(), "again.dmp");
    fs.copyFileSync(crashDump, dump);
    expect(await ok("windbg_openDump", { path: dump })).toContain("x64");
    fs.rmSync(dump);
    fs.copyFileSync(x86Dump, dump);
    expect(await ok("windbg_runCommand", { path: "", command: "r" })).toContain("eip=");
  });

  test("downloads nothing, where the full set does", async () => {
    const store = await symbolServer();
    const flags = ["-y", `srv*${folderWith()}*${store.url}`];
    const safe = await startServer("--safe", ...flags);
    expect(await safe.ok("windbg_stack", { path: bareDump() })).not.toMatch(STACK);
    const offline = await startServer("--offline", ...flags);
    await offline.ok("backtrace", { session_id: await offline.open(bareDump()) });
    expect(store.requests).toEqual([]);

    const full = await startServer(...flags);
    expect(JSON.stringify(await full.ok("backtrace", { session_id: await full.open(bareDump()) }))).toMatch(
      STACK,
    );
    expect(await safe.ok("windbg_stack", { path: bareDump() })).toMatch(STACK);
  });
});
