/** `wdbg.exe sidecar` under Wine, on live programs. */

import { setTimeout as pause } from "node:timers/promises";
import { expect, test } from "vitest";
import { CANCEL_GRACE_MS } from "../extension/src/engine/session";
import { Sessions } from "../extension/src/engine/sessions";
import { Tools } from "../extension/src/tools/tools";
import { folderWith } from "./support/files";
import { suiteWith } from "./support/prerequisites";
import { openSession, startSidecar, targetFor } from "./support/session";
import { install, lineOf, processesOf, sourceOf, startProgram } from "./support/wine";

const quiet = () => undefined;
const eventsOf = (messages) => messages.flatMap(({ event }) => event ?? []);

async function open(installed, connection) {
  const workspace = folderWith({ "src/counter.cpp": sourceOf("counter") });
  const sidecar = { command: installed.command, isRemote: true };
  const opened = await openSession(installed.program, { connection, sidecar, workspaceFolders: [workspace] });
  const running = () => expect.poll(() => opened.session.isRunning).toBe(true);
  return { ...installed, ...opened, running, source: { path: `${workspace}/src/counter.cpp` } };
}

function launch(name = "counter", more = {}) {
  const installed = install(name, folderWith());
  return open(installed, { kind: "launch", program: installed.program, ...more });
}

async function attach() {
  const installed = install("counter", folderWith());
  const started = await startProgram(installed.program);
  return { ...started, ...(await open(installed, { kind: "attach", processId: started.processId })) };
}

suiteWith(["wine"], "A live process in the sidecar", () => {
  test("each stop is announced and counted, and so is the end", async () => {
    const { session, summary, run, heard } = await launch("hello");
    expect(summary.process).toBe("hello.exe");
    const first = session.state.stop;
    expect((await run("bp hello!add")).state).toMatchObject({ stop: first, canRun: true, ending: null });
    expect((await run("g")).text).toContain("Breakpoint 0 hit");
    expect(heard).toMatchObject([
      { method: "running", params: { isRunning: true } },
      { method: "running", params: { isRunning: false } },
      { method: "stopped", params: { stop: first + 1 } },
    ]);
    expect((await run("k")).text).toMatch(/hello!add[^]*hello!main/);
    const { state } = await run("p; g");
    expect(state).toMatchObject({
      stop: first + 3,
      canRun: false,
      ending: "The process exited with code 7.",
    });
    expect(state.summary).toBeUndefined();
    const restarted = await run(".restart; ? @$tpid");
    expect(restarted.state).toMatchObject({ canRun: true, ending: null });
    expect(restarted.text).toContain(`: ${restarted.state.summary.processId} = `);
  });

  test("a program gets its arguments, folder and variables, and its output is shown", async () => {
    const environment = { FIRST: "ü 1" };
    const { run } = await launch("echo", { arguments: ['a "b"', ""], folder: "C:\\windows", environment });
    expect((await run("g")).text).toContain(
      'argument <a "b">\nargument <>\nfolder <C:\\windows>\nFIRST <ü 1>',
    );
  });

  test("a cancel breaks in, as often as it is sent", async () => {
    const { session, run, running } = await launch();
    for (let round = 0; round < 3; round++) {
      const going = run("g; .echo too far");
      await running();
      session.interrupt();
      const { cancelled, text } = await going;
      expect([cancelled, session.isRunning]).toEqual([true, false]);
      expect(text).not.toMatch(/^too far/m);
    }
    expect((await run("? 2 + 3")).text).toContain("Evaluate expression: 5");
  });

  test("a break-in that takes long does not cost the target", async () => {
    const { session, run, running, sidecar } = await launch();
    const going = run("g");
    await running();
    const [id] = processesOf(sidecar);
    process.kill(id, "SIGSTOP");
    session.interrupt();
    await pause(CANCEL_GRACE_MS + 500);
    process.kill(id, "SIGCONT");
    expect((await going).state.canRun).toBe(true);
    expect((await run("lm m counter")).text).toContain("counter ");
  });

  test("a gutter breakpoint is set while it runs, and stops it in the user's own file", async () => {
    const { session, debug, running, source } = await launch();
    await debug("initialize");
    await debug("launch");
    const going = debug("configurationDone");
    // This one is asked for before the run is known of, and must not wait for its end.
    expect((await debug("threads"))[0].body.threads).toHaveLength(1);
    await running();
    expect((await debug("stackTrace", { threadId: 1 }))[0].message).toContain("is running");
    const tool = (name) =>
      session.tool({ name, arguments: {} }, quiet, new AbortController().signal, () => false);
    expect((await tool("windbg_stack")).text).toContain("is running");

    const line = lineOf("counter", "ADVANCE");
    const [set] = await debug("setBreakpoints", { source, breakpoints: [{ line }] });
    expect(set.body.breakpoints).toMatchObject([{ verified: true, line }]);
    const { threadId, reason } = (await going).find(({ event }) => event === "stopped").body;
    expect(reason).toBe("breakpoint");
    const top = async () => (await debug("stackTrace", { threadId }))[0].body.stackFrames[0];
    expect(await top()).toMatchObject({ source, line });
    expect(eventsOf(await debug("next", { threadId }))).toContain("stopped");
    expect(await top()).toMatchObject({ source, line: line + 1 });
    expect((await tool("windbg_stack")).text).toMatch(/counter!advance[^]*counter!main/);
  });

  test("Copilot's tools reach it while its window is the active one", async () => {
    const { program, command } = install("hello", folderWith());
    const sessions = new Sessions(targetFor, () => startSidecar({ command }));
    const window = { listener: quiet, fail: quiet };
    const target = targetFor(program, { connection: { kind: "launch", program } });
    const { session } = await sessions.connect(target, window, new AbortController().signal);
    await session.execute({ line: "g hello!add" }, quiet);
    const call = (name, input) => new Tools(sessions).call(name, input, new AbortController().signal);
    expect((await call("windbg_stack", {})).text).toMatch(/hello!add[^]*hello!main/);
    const { stop } = session.state;
    expect(await call("windbg_runCommand", { command: "g" })).toMatchObject({ isError: true });
    expect((await session.execute({ line: "r" }, quiet)).state.stop).toBe(stop);
  });

  test("the processes are listed", async () => {
    const { program, command } = install("counter", folderWith());
    const { processId } = await startProgram(program);
    const found = (await startSidecar({ command }).processes()).find(({ id }) => id === processId);
    expect(found).toMatchObject({ name: "counter.exe", path: expect.stringMatching(/\\counter\.exe$/) });
  });

  test("losing the editor ends a launched program, even while it runs", async () => {
    const { session, run, running, program, sidecar } = await launch();
    const going = run("g").catch(quiet);
    await running();
    expect([...processesOf(program), ...processesOf(sidecar)]).toHaveLength(2);
    session.dispose();
    await going;
    await expect.poll(() => [...processesOf(program), ...processesOf(sidecar)]).toEqual([]);
  });

  test("losing the editor leaves an attached one running, without its breakpoints", async () => {
    const first = await attach();
    const going = first.run('bp counter!advance "gc"; g').catch(quiet);
    await first.running();
    first.session.dispose();
    await Promise.all([going, first.session.ended]);
    // With a breakpoint left in it, it would crash within a round.
    await pause(300);
    const { run } = await open(first, { kind: "attach", processId: first.processId });
    expect((await run("ed counter!limit 0; .detach")).state.ending).toContain("detached");
    expect(await first.exited).toEqual([5, null]);
  });

  test("a killed sidecar is reported, is not restarted, and takes its program with it", async () => {
    const { session, run, running, program, sidecar } = await launch();
    const going = run("g");
    await running();
    process.kill(processesOf(sidecar)[0], "SIGKILL");
    await expect(going).rejects.toThrow(/The sidecar ended unexpectedly[^]*ends with it/);
    await expect(run("k")).rejects.toThrow("The sidecar ended unexpectedly");
    expect(session.isRunning).toBe(false);
    await expect.poll(() => [...processesOf(program), ...processesOf(sidecar)]).toEqual([]);
  });

  test.each(["running", "stopped"])("a program that is killed while %s is reported", async (when) => {
    const { run, running, program } = await launch();
    const going = when === "running" ? run("g") : undefined;
    if (going) await running();
    process.kill(processesOf(program)[0], "SIGKILL");
    await expect.poll(() => processesOf(program)).toEqual([]);
    expect((await (going ?? run("g"))).state).toMatchObject({ canRun: false, ending: expect.any(String) });
  });

  test("what cannot be started or attached to says why", async () => {
    const installed = install("counter", folderWith());
    await expect(open(installed, { kind: "launch", program: "C:\\none.exe" })).rejects.toThrow(
      /no such program/,
    );
    await expect(open(installed, { kind: "attach", processId: 999_996 })).rejects.toThrow(/no process/i);
  });
});
