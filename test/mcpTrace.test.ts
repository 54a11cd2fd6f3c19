/** The tools for traces, on `wdbg.exe` with stand-ins for the replay DLLs and the recorder. */

import "./support/environment";
import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { crashDump, folderWith } from "./support/files";
import { startServer, startServerWith } from "./support/mcp";
import { suiteWith } from "./support/prerequisites";
import { build, dbgengSettings, hasDbgeng } from "./support/wine";

function start({ replays }) {
  const settings = dbgengSettings({ replays });
  const folder = `WDBG_DBGENG=${settings["windbg.sidecar.windbgFolder"]}`;
  return startServerWith(["env", folder, ...settings["windbg.sidecar.command"].slice(0, -1)], "--offline");
}

test("a dump is no trace, and only Windows has the means for one", async () => {
  const { failure, open } = await startServer();
  await open(crashDump);
  for (const [tool, given] of [
    ["step_over_back"],
    ["ttd_events"],
    ["index_trace"],
    ["ttd_calls", { function: "f" }],
  ]) {
    expect((await failure(tool, given)).message).toMatch(/is a dump|not a time-travel trace/);
  }
  if (process.platform === "win32") return;
  expect((await failure("open_trace", { path: crashDump })).message).toContain("only on Windows");
  expect((await failure("record_trace", { out_dir: folderWith(), target: "app" })).message).toContain(
    "only on Windows",
  );
});

suiteWith(["wine"], "on WinDbg's own engine", () => {
  test.runIf(hasDbgeng)("records, opens, searches and travels", async () => {
    const { ok, failure } = await start({ replays: true });
    const out_dir = path.join(folderWith(), "new traces");
    const target = 'app.exe "two words" -out & "a \\"b\\""';
    expect((await failure("record_trace", { out_dir, target })).message).toContain("Nothing was recorded");
    expect((await failure("record_trace", { out_dir, target, pid: 4 })).category).toBe("invalid_argument");
    const recorded = await ok("record_trace", { out_dir, target, environment: { TRACE: crashDump } });
    expect(recorded).toMatchObject({ complete: true, trace: expect.stringMatching(/app02\.run$/) });
    expect(fs.readFileSync(path.join(out_dir, "app02.log"), "utf8").trim().split("\r\n")).toEqual([
      "-noUI",
      "-out",
      recorded.trace,
      "-launch",
      "app.exe",
      "two words",
      "-out",
      "&",
      'a "b"',
    ]);

    const opened = await ok("open_trace", { path: recorded.trace });
    expect(opened).toMatchObject({ kind: "trace", lifetime: ["10:0", "10:9"], stop: { position: "10:0" } });
    const stop = async (tool, given) => (await ok(tool, given)).stop;
    expect(await stop("goto_position", { position: "10:7" })).toMatchObject({ position: "10:7" });
    // From there, the stand-in runs until it is interrupted.
    expect(await stop("go", { timeout_ms: 200 })).toMatchObject({ reason: "break_in", position: "10:8" });
    expect(await stop("step_back")).toMatchObject({ reason: "step", position: "10:7" });
    expect(await stop("step_over_back")).toMatchObject({ position: "10:6" });
    await ok("set_breakpoint", { expression: "crash+0x1220" });
    expect(await stop("reverse_go")).toMatchObject({ reason: "breakpoint", position: "10:5" });

    expect(await ok("ttd_calls", { function: "crash!start", limit: 1 })).toMatchObject({
      results: [
        { start: "10:2", return_value: "-1", parameters: [{ name: "count", value: "7" }, { value: "2.5" }] },
      ],
      next_offset: 1,
    });
    expect((await ok("ttd_memory", { address: "0x1000", size: 4 })).results).toMatchObject([{ size: 4 }]);
    expect((await ok("ttd_events", { kind: "thread_created" })).results).toMatchObject([
      { thread_id: 0x18c },
    ]);
    expect(await ok("index_trace")).toMatchObject({ output: "Indexed 2/2 keyframes" });
  });

  test.runIf(hasDbgeng)("open_dump gives extensions, which can be stopped", async () => {
    const { ok, call, untilRunning } = await start({ replays: false });
    const { session_id } = await ok("open_dump", { path: crashDump, dbgeng: true });
    await ok("execute", { command: `.load Z:${build("x64/mingw/extension.dll").replaceAll("/", "\\")}` });
    const sleeping = call("execute", { command: "!idle" });
    await untilRunning(session_id, "execute");
    await ok("interrupt");
    expect((await sleeping).text).toMatch(/interrupted|cancelled/);
    expect((await ok("execute", { command: "!endless" })).truncated).toBe(true);
    expect((await ok("execute", { command: "!where" })).output).toContain("thread 18c");
  });
});
