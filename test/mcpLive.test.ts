import "./support/environment";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test } from "vitest";
import { crashDump, folderWith } from "./support/files";
import { startServerWith } from "./support/mcp";
import { suiteWith } from "./support/prerequisites";
import { install, lineOf, processesOf, startProgram } from "./support/wine";

const command = (command, more = {}) => ({ op: "command", command, ...more });
const save = { op: "eval", expr: "dwo(ticker!guard)", capture: "saved" };
const patch = command("ed ticker!guard 0n99");
const restore = command("ed ticker!guard {{saved}}");
const results = (steps) => steps.map((it) => it.result).join(" ");

async function start(...flags) {
  const { program, sidecar, command } = install("ticker", folderWith());
  const server = await startServerWith(command.slice(0, -1), "--offline", ...flags);
  const valueOf = async (name) =>
    Number((await server.ok("execute", { command: `.printf "%d", dwo(${name})` })).output);
  return {
    ...server,
    program,
    valueOf,
    stateOf: async (id) => (await server.status(id)).target_state,
    launch: (words = "") => server.ok("launch", { command_line: `"${program}" ${words}` }),
    /** Ends `wdbg.exe WORD`. What the client started is only Wine's launcher. */
    kill(word) {
      const wordOf = (pid) => fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0")[1];
      const found = processesOf(sidecar).filter((pid) => wordOf(pid) === word);
      expect(found).toHaveLength(1);
      process.kill(found[0], "SIGKILL");
    },
    noProgramIsLeft: () => expect.poll(() => processesOf(program)).toEqual([]),
    noServerIsLeft: () => expect.poll(() => processesOf(sidecar)).toEqual([]),
  };
}

/** `seen` has each value of `guard` that the program has printed, without repeats. */
async function attach(...flags) {
  const server = await start(...flags);
  const { processId, child } = await startProgram(server.program);
  const lines = createInterface({ input: child.stdout });
  const seen = [];
  lines.on("line", (line) => seen.at(-1) === line || seen.push(line));
  const { session_id: id } = await server.ok("attach_process", { pid: processId });
  async function runsOn() {
    for (let count = 0; count < 5; count++) await once(lines, "line");
  }
  return { ...server, id, seen, runsOn, processId };
}

const ENDINGS = {
  end_session: ({ ok }) => ok("end_session"),
  "the client goes": ({ client }) => client.close(),
  "the server is killed": ({ kill }) => kill("mcp"),
};

suiteWith(["wine"], "live processes over MCP", () => {
  test("launches, breaks at a line, steps, and runs to the exit", async () => {
    const { ok, call, failure, launch, stateOf } = await start();
    const opened = await launch();
    expect(opened).toMatchObject({
      kind: "launch",
      target_state: "stopped",
      stop: { reason: "started" },
      summary: { process: "ticker.exe" },
    });
    const line = lineOf("ticker", "CALL");
    const { breakpoint } = await ok("set_breakpoint", { file: "ticker.cpp", line, condition: "number == 3" });
    expect(breakpoint).toMatchObject({ deferred: false, symbol: "ticker!tick", line });

    const hit = await call("go");
    const location = { module: "ticker", rva: breakpoint.rva, symbol: "ticker!tick", line, thread: 0 };
    expect(hit.data).toMatchObject({
      target_state: "stopped",
      timed_out: false,
      stop: { reason: "breakpoint", breakpoints: [breakpoint.id], location },
    });
    expect(hit.data.output.match(/guard 7/g)).toHaveLength(2);
    expect(hit.text).toContain(`ticker.cpp @ ${line}]`);

    expect((await ok("backtrace")).frames.slice(0, 2)).toMatchObject([{ line }, { symbol: "ticker!main" }]);
    expect((await ok("registers")).instruction_pointer).toBe(breakpoint.address);
    expect((await ok("dx", { expression: "number" })).output).toMatch(/: 3 /);
    expect((await ok("exception_triage")).cause).not.toBe("LOST_EXCEPTION");
    const [first, second] = (await ok("disassemble")).instructions;
    expect(first.bytes).not.toMatch(/^cc/i);

    const where = async (name, args = {}) => (await ok(name, args)).stop.location;
    expect((await where("step_over")).address).toBe(second.address);
    expect((await where("step_into", { by: "line" })).symbol).toBe("ticker!twice");
    expect(
      await ok("run_to_address", { address: `\`ticker.cpp:${lineOf("ticker", "STORE")}\`` }),
    ).toMatchObject({
      verdict: "hit",
    });
    expect((await where("step_over", { by: "line" })).line).toBe(lineOf("ticker", "PRINT"));
    expect((await ok("read_memory", { address: "ticker!ticks", size: 4 })).data).toBe("03000000");

    await ok("execute", { command: "ed ticker!stops 5" });
    expect(await ok("go")).toMatchObject({ target_state: "gone", stop: { reason: "exited", exit_code: 5 } });
    expect(await stateOf(opened.session_id)).toBe("gone");
    for (const tool of ["go", "backtrace"])
      expect((await failure(tool)).message).toContain("exited with code 5");
    await ok("execute", { command: ".restart" });
    expect((await ok("go")).stop).toMatchObject({ reason: "breakpoint", location });
  });

  test("reports a crash, triages it, and lets it end", async () => {
    const { ok, launch } = await start();
    await launch("crash");
    const location = { symbol: "ticker!crash", line: lineOf("ticker", "CRASH") };
    const exception = {
      code: "0xc0000005",
      first_chance: true,
      description: expect.stringMatching(/read|writ/),
    };
    expect((await ok("go")).stop).toMatchObject({ reason: "exception", exception, location });
    expect((await ok("exception_triage")).cause).toMatch(/^NULL_POINTER/);
    expect((await ok("go")).stop.exception.first_chance).toBe(false);
    expect((await ok("go")).stop).toMatchObject({ reason: "exited", exit_code: 0xc0000005 });
  });

  test("watches memory, lists breakpoints, and clears only what is named", async () => {
    const { ok, failure, launch, valueOf } = await start();
    await launch();
    await ok("run_to_address", { address: "ticker!main" });
    const watch = { access: "write", size: 4 };
    await ok("set_breakpoint", { expression: "ticker!ticks", watch, pass_count: 2 });
    expect((await ok("set_breakpoint", { expression: "plugin!greet" })).breakpoint.deferred).toBe(true);
    expect((await ok("go")).stop.breakpoints).toEqual([0]);
    expect(await valueOf("ticker!ticks")).toBe(2);

    for (const args of [{}, { ids: [] }, { ids: [0, 9] }, { ids: [0], all: true }])
      await failure("clear_breakpoints", args);
    for (const args of [{}, { file: "ticker.cpp" }, { expression: "ticker!tick; q" }])
      await failure("set_breakpoint", args);
    expect((await ok("breakpoints")).breakpoints).toMatchObject([{ watch }, { expression: "plugin!greet" }]);
    expect(await ok("clear_breakpoints", { ids: [1] })).toMatchObject({ removed: [1], remaining: 1 });
    expect((await ok("run_to_address", { address: "ticker!never" })).verdict).toBe("stopped_elsewhere");
    expect(await ok("clear_breakpoints", { all: true })).toMatchObject({ removed: [0], remaining: 0 });
    expect(await ok("run_to_address", { address: "ticker!never", timeout_ms: 200 })).toMatchObject({
      verdict: "timeout",
      target_state: "stopped",
    });
  });

  test("a run that outlasts its time, or is called off, is broken into", async () => {
    const { ok, call, failure, id, stateOf, untilRunning, valueOf } = await attach("--timeout", "4");
    const brokenInto = { target_state: "stopped", stop: { reason: "break_in" } };
    expect(await ok("go", { timeout_ms: 100 })).toMatchObject({ ...brokenInto, timed_out: true });
    expect(await ok("go", { timeout_ms: 1e6 })).toMatchObject({ ...brokenInto, timed_out: true });
    expect(await failure("execute", { command: "g; ed ticker!guard 0" })).toMatchObject({
      category: "timeout",
      message: expect.stringContaining("was broken into"),
    });
    expect(await valueOf("ticker!guard")).toBe(7);

    for (const tool of ["break_in", "interrupt"]) {
      const going = ok("go");
      await expect.poll(() => stateOf(id)).toBe("running");
      await ok(tool);
      expect(await going).toMatchObject({ ...brokenInto, timed_out: false });
    }
    const cancel = new AbortController();
    call("go", {}, { signal: cancel.signal }).catch(() => {});
    await untilRunning(id, "go");
    cancel.abort();
    expect(await ok("wait_for_stop")).toMatchObject({ ...brokenInto, timed_out: false });
  });

  test("serves breakpoints while the target runs on its own, and refuses the rest", async () => {
    const { ok, call, failure, launch, stateOf, untilRunning } = await start();
    const { session_id: id } = await launch();
    expect((await ok("continue_async")).target_state).toBe("running");
    await expect
      .poll(async () => (await ok("wait_for_stop", { timeout_ms: 100 })).output)
      .toContain("guard 7");
    for (const tool of ["backtrace", "go", "continue_async"])
      expect((await failure(tool)).category).toBe("target_running");

    const cancel = new AbortController();
    call("wait_for_stop", {}, { signal: cancel.signal }).catch(() => {});
    await untilRunning(id, "wait_for_stop");
    cancel.abort();
    await ok("set_breakpoint", { expression: "ticker!never" });
    expect((await ok("breakpoints")).total).toBe(1);
    await ok("clear_breakpoints", { all: true });
    expect(await stateOf(id)).toBe("running");

    await ok("set_breakpoint", { expression: "ticker!twice", one_shot: true });
    const hit = { stop: { reason: "breakpoint", location: { symbol: "ticker!twice" } } };
    expect(await ok("wait_for_stop")).toMatchObject(hit);
    expect(await ok("break_in")).toMatchObject({ ...hit, output: "" });

    await ok("continue_async");
    const waiting = ok("wait_for_stop");
    await untilRunning(id, "wait_for_stop");
    expect((await ok("break_in")).stop.reason).toBe("break_in");
    expect((await waiting).stop.reason).toBe("break_in");

    await ok("continue_async", { max_run_ms: 100 });
    await expect.poll(() => stateOf(id)).toBe("stopped");
    expect((await ok("wait_for_stop")).timed_out).toBe(true);
  });

  test("keeps the end of a flood of output", async () => {
    const { ok, launch } = await start();
    await launch("flood");
    const { output, output_truncated, verdict } = await ok("run_to_address", { address: "ticker!tick" });
    expect([verdict, output_truncated, output.length <= 16 << 10]).toEqual(["hit", true, true]);
    expect(output).toContain("a line of the flood 4999\n");
  });

  test("says why a process cannot be had, and keeps no session", async () => {
    const { failure, liveIds, program, ok } = await start();
    expect((await failure("launch", { command_line: `${program}.missing` })).message).toMatch(
      /no such program/,
    );
    expect((await failure("launch", { command_line: " " })).category).toBe("invalid_argument");
    expect((await failure("attach_process", { pid: 0x7ffffff0 })).category).toBe("debugger");
    expect(await liveIds()).toEqual([]);
    await ok("open_dump", { path: crashDump });
    const [{ engine_pid: pid }] = (await ok("session_status")).sessions;
    expect((await failure("attach_process", { pid })).message).toContain("this server");
  });

  test("never closes a live session to make room", async () => {
    const { ok, failure, launch, open, liveIds, program } = await start();
    const ids = [];
    for (let count = 0; count < 3; count++) ids.push((await launch()).session_id);
    await open(crashDump);
    ids.push((await launch()).session_id);
    expect(await liveIds()).toEqual(ids);
    expect((await failure("launch", { command_line: program })).category).toBe("capacity");
    await ok("execute", { session_id: ids[1], command: ".kill" });
    ids.push(await open(crashDump));
    expect(await liveIds()).toEqual(ids.filter((_, index) => index !== 1));
  });

  test("a process that was detached from holds no session open", async () => {
    const { ok, launch, program } = await start();
    await launch();
    await ok("execute", { command: ".detach" });
    expect((await ok("end_session")).released).toBe(true);
    const left = processesOf(program);
    left.forEach((pid) => process.kill(pid, "SIGKILL"));
    expect(left).toHaveLength(1);
  });

  test("says so when the process is killed from outside", async () => {
    const { ok, launch, program, stateOf } = await start();
    const { session_id: id } = await launch();
    await ok("continue_async");
    processesOf(program).forEach((pid) => process.kill(pid, "SIGKILL"));
    await expect.poll(() => stateOf(id)).toBe("gone");
    expect((await ok("wait_for_stop")).stop.reason).toBe("exited");
  });

  test("a session's own process may die at a stop without harm to an attached one", async () => {
    const { ok, failure, id, status, kill, runsOn } = await attach();
    await ok("set_breakpoint", { expression: "ticker!tick" });
    await ok("go");
    await ok("step_over");
    kill("mcp-for-parent");
    await expect.poll(async () => (await status(id)).live).toBe(false);
    expect((await failure("go", { session_id: id })).message).toContain("died");
    await runsOn();
  });

  test("a run that cannot be made is a failure, and the next is not", async () => {
    const { ok, failure, launch, stateOf } = await start();
    const { session_id: id } = await launch();
    await ok("set_breakpoint", { expression: "0x10" });
    expect((await failure("go")).message).toContain("Unable to insert breakpoint 0");
    await ok("continue_async");
    await expect.poll(() => stateOf(id)).toBe("stopped");
    await ok("clear_breakpoints", { all: true });
    const { stop, output } = await ok("step_over");
    expect([stop.reason, output]).toEqual(["step", expect.stringContaining("Unable to insert")]);
  });

  describe.each(Object.entries(ENDINGS))("when %s", (name, end) => {
    test("a launched process ends", async () => {
      const server = await start();
      await server.launch();
      await server.ok("continue_async");
      await end(server);
      await server.noProgramIsLeft();
      if (name !== "end_session") await server.noServerIsLeft();
    });

    test("an attached one runs on, without its breakpoints", async () => {
      const server = await attach();
      await server.ok("set_breakpoint", { expression: "ticker!tick", command: "gc" });
      await server.ok("continue_async");
      // Wine deadlocks a thread that meets a watchpoint just as the one that broke in ends.
      await server.runsOn();
      await server.ok("set_breakpoint", {
        expression: "ticker!ticks",
        watch: { access: "write", size: 4 },
        command: "gc",
      });
      await server.runsOn();
      await end(server);
      if (name !== "end_session") await server.noServerIsLeft();
      await server.runsOn();
    });

    test("a batch that is running the target rolls back first", async () => {
      const server = await attach();
      const steps = [save, patch, { op: "resume", command: "g" }];
      const batch = server.call("debug_batch", { steps, always: [restore] }).catch(() => {});
      await expect.poll(() => server.seen).toContain("guard 99");
      await end(server);
      await expect.poll(() => server.seen.slice(-2)).toEqual(["guard 99", "guard 7"]);
      if (name === "end_session")
        expect((await batch).data).toMatchObject({ outcome: "abandoned", rollback: "complete" });
    });
  });

  describe("debug_batch", () => {
    test("patches, runs, checks, undoes it all, and lets the target go on", async () => {
      const { ok, id, stateOf, seen } = await attach();
      const steps = [
        save,
        patch,
        command("bp ticker!twice"),
        { op: "resume", command: "g; g", expect: [{ check: "contains", text: "breakpoint 0" }] },
        command("r r11=@r11+1"),
        { op: "run_to", address: "ticker!tick" },
        command("bd 0"),
        {
          op: "run_to",
          address: "ticker!never",
          timeout_ms: 100,
          expect: [{ check: "contains", text: "VERDICT: TIMEOUT" }],
        },
      ];
      const report = await ok("debug_batch", {
        steps,
        always: [restore, command("bc *")],
        leave_running: true,
      });
      expect(report).toMatchObject({ outcome: "committed", rollback: "complete", target_state: "running" });
      expect(report.steps.map((it) => it.changed)).toEqual([
        undefined,
        "memory",
        "breakpoints",
        "execution",
        "registers",
        "execution",
        "breakpoints",
        "execution",
      ]);
      expect(await stateOf(id)).toBe("running");
      await expect.poll(() => seen.slice(-2)).toEqual(["guard 99", "guard 7"]);
      expect((await ok("breakpoints")).total).toBe(0);
    });

    test.each([
      [
        "a check",
        command("? 1", { expect: [{ check: "eval", expr: "dwo(ticker!guard)", equals: "7" }] }),
        "failed",
      ],
      [
        "an address that is not reached",
        { op: "run_to", address: "ticker!never", timeout_ms: 100 },
        "failed",
      ],
      ["a run without end", command("g"), "timed_out"],
    ])("rolls back after %s", async (_, step, outcome) => {
      const { call, valueOf } = await attach();
      const steps = [save, patch, step, patch];
      const { data, isError } = await call("debug_batch", { steps, always: [restore], timeout_ms: 6000 });
      expect(data).toMatchObject({ outcome, at: 3, rollback: "complete", target_state: "stopped" });
      expect([isError, data.steps[3].result, await valueOf("ticker!guard")]).toEqual([true, "skipped", 7]);
    });

    test.each([
      [".restart", "REPLACED", "stopped"],
      [".block { .restart }; g ticker!main", "REPLACED", "stopped"],
      [".kill; .create PROGRAM", "REPLACED", "stopped"],
      [".kill", "UNCERTAIN", "gone"],
      ["ed ticker!stops 1; g", "UNCERTAIN", "gone"],
    ])("attempts no rollback after %s", async (line, word, target_state) => {
      const { call, launch, program } = await start();
      await launch();
      const proof = path.join(path.dirname(program), "proof");
      const steps = [save, command(line.replace("PROGRAM", program)), patch];
      const { data, text } = await call("debug_batch", { steps, always: [command(`.logopen ${proof}`)] });
      expect(text).toContain(`BATCH: TARGET ${word} at step 2\nrollback: NOT ATTEMPTED`);
      expect(data).toMatchObject({ target_state, committed: false, rollback_complete: false });
      expect([results(data.steps), data.steps[1].changed]).toEqual([
        "ok ok skipped",
        expect.stringMatching(/^target/),
      ]);
      expect(fs.existsSync(proof)).toBe(false);
    });

    test("takes the same process for another once it has been let go", async () => {
      const { call, processId } = await attach();
      const batch = async (line) =>
        (await call("debug_batch", { steps: [command(line)], always: [patch] })).data;
      const lost = { rollback: "not_attempted" };
      expect(await batch(`.detach; .attach 0n${processId}`)).toMatchObject({
        ...lost,
        outcome: "target_replaced",
      });
      expect(await batch(".detach")).toMatchObject({
        ...lost,
        outcome: "target_uncertain",
        target_state: "gone",
      });
    });
  });
});
