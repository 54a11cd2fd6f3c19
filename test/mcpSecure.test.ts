import "./support/environment";
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { crashDump, folderWith, wdbg } from "./support/files";
import { startGuest } from "./support/guest";
import { isAlive, startServer } from "./support/mcp";
import { suiteWith } from "./support/prerequisites";

const VM = "0c4f7a52-9d1e-4b36-8a70-5e2d91c3b6f4";
const ENTRY = "securekernel!IumInvokeSecureService";
const ADD = "securekernel!SkAdd";
const SECRET = "securekernel!SkSecret";
/** `sub rsp`, with which both functions start. */
const PROLOGUE = "4883ec";
const hex = (text) => Buffer.from(text).toString("hex");
const word = (value) => `0x${BigInt(value).toString(16).padStart(16, "0")}`;

async function start() {
  const guest = await startGuest();
  await guest.request("startSecureCalls");
  const scratch = folderWith();
  const trigger = path.join(scratch, "trigger");
  const link = `--link "${path.join(scratch, "link")}"`;
  const plain = {
    vm_id: VM,
    control_transport: `"${wdbg}" sk-provider control --gdb ${guest.address} --entry ${guest.symbols[ENTRY]} ${link}`,
    live_transport: `"${wdbg}" sk-provider memory ${link}`,
  };
  const meddle = `python3 "${path.join(import.meta.dirname, "kernel/guest/meddle")}"`;
  const folder = folderWith({
    "plain.json": JSON.stringify(plain),
    "writable.json": JSON.stringify({ ...plain, allow_memory_writes: true }),
    "garbling.json": JSON.stringify({
      ...plain,
      control_transport: `${meddle} garbles-pause "${trigger}" ${plain.control_transport}`,
    }),
    "stubborn.json": JSON.stringify({
      ...plain,
      control_transport: `${meddle} refuses-writes "${trigger}" ${plain.control_transport}`,
    }),
  });
  const server = await startServer("--offline", "-y", guest.folder, "--sk-profiles", folder);
  const refusal = async (name, args = {}) => (await server.failure(name, args)).message;
  const isRunning = async () => (await guest.monitor("info status")).includes("running");
  return { ...server, guest, plain, folder, trigger, refusal, isRunning };
}

function childrenOf(pid) {
  const tasks = fs.readdirSync(`/proc/${pid}/task`);
  return tasks.flatMap(
    (it) => fs.readFileSync(`/proc/${pid}/task/${it}/children`, "utf8").match(/\d+/g) ?? [],
  );
}

test("no Secure Kernel is opened unless the server was given profiles", async () => {
  const { failure, open } = await startServer("--offline");
  expect((await failure("open_sk_debugger", { profile: "any" })).message).toContain("--sk-profiles");
  await open(crashDump);
  expect((await failure("sk_live_registers")).message).toContain("no live Secure Kernel");
  expect((await failure("sk_call_trace")).message).toContain("needs a live x64 kernel");
});

suiteWith(["guest"], "the Secure Kernel of the test guest", () => {
  test("is armed, stopped, read, stepped and resumed, each stop under its own epoch", async () => {
    const { ok, refusal, guest, plain, status, isRunning } = await start();
    const expected_cr3 = guest.symbols.SECURE_ROOT;
    const opened = await ok("open_sk_live_control", { profile: "plain", ...plain, expected_cr3 });
    expect(opened).toMatchObject({ kind: "secure_kernel", target_state: "running" });
    const providers = childrenOf((await status(opened.session_id)).engine_pid);
    expect(providers).toHaveLength(2);
    expect(await refusal("sk_live_registers")).toContain("is running");
    expect(await refusal("sk_live_arm", { address: ADD, bytes: "90" })).toContain("are 48");
    expect(await ok("sk_live_wait", { timeout_ms: 50 })).toMatchObject({ target_state: "running" });

    await ok("sk_live_arm", { address: ADD, bytes: PROLOGUE, slot: 2 });
    const { epoch, stop } = await ok("sk_live_wait");
    expect(stop).toMatchObject({ reason: "breakpoint", breakpoints: [2], location: { symbol: ADD } });
    const held = await ok("sk_live_registers");
    const rip = word(guest.symbols[ADD]);
    expect(held).toMatchObject({ epoch, registers: { rip, rcx: word(0x100), cr3: word(expected_cr3) } });
    const read = await ok("sk_live_read_memory", { address: SECRET, size: 9 });
    expect(read).toMatchObject({ epoch, data: hex("only VTL1") });
    expect(await guest.monitor(`xp /1bx ${read.gpa}`)).toContain("0x6f");
    expect(await refusal("sk_live_read_memory", { address: "securekernel-4", size: 8 })).toContain(
      "no memory",
    );
    expect(await refusal("sk_live_arm", { address: ADD, bytes: PROLOGUE })).toContain("is stopped");

    expect(await refusal("sk_live_step", { epoch, address: ENTRY })).toContain("not at `address`");
    const { bytes } = held.instruction;
    const stepped = await ok("sk_live_step", { epoch, address: rip, bytes, expected_rips: [`${ADD}+4`] });
    expect(stepped).toMatchObject({ as_expected: true, registers: { rip: word(BigInt(rip) + 4n) } });
    for (const [name, args] of [
      ["sk_live_step", {}],
      ["sk_live_continue", {}],
      ["sk_live_continue_to_breakpoints", { address: ENTRY, bytes: PROLOGUE }],
      ["sk_live_continue_to_software_breakpoints", { address: ENTRY, bytes: PROLOGUE }],
      ["sk_live_write_memory", { address: SECRET, bytes: "00", expected: "6f" }],
      ["sk_service_trace", {}],
    ]) {
      expect(await refusal(name, { epoch, ...args }), name).toContain("epoch is stale");
    }
    expect(await ok("sk_live_registers")).toMatchObject({
      epoch: stepped.epoch,
      registers: stepped.registers,
    });
    expect((await ok("breakpoints")).breakpoints).toMatchObject([{ id: 2, symbol: ADD }]);
    const astray = await ok("sk_live_step", { epoch: stepped.epoch, expected_rips: [ENTRY] });
    expect(astray.as_expected).toBe(false);

    const next = { epoch: astray.epoch, address: ADD, bytes: PROLOGUE };
    const other = { address: ENTRY, bytes: PROLOGUE };
    const tooMany = { ...next, additional_breakpoints: Array(4).fill(other) };
    expect(await refusal("sk_live_continue_to_breakpoints", tooMany)).toContain("room for 4");
    await ok("sk_live_continue_to_breakpoints", { ...next, additional_breakpoints: [other] });
    const second = await ok("sk_live_wait");
    expect(second.stop).toMatchObject({ breakpoints: [1], location: { symbol: ENTRY } });

    await ok("sk_live_continue", { epoch: second.epoch });
    const [waited, broken] = await Promise.all([ok("sk_live_wait"), ok("sk_live_break")]);
    expect(broken.stop.reason).toBe("break_in");
    expect([broken.epoch, undefined]).toContain(waited.epoch);
    expect(await isRunning()).toBe(false);
    expect(await ok("end_session")).toMatchObject({ released: true });
    expect(await isRunning()).toBe(true);
    expect(providers.filter(isAlive)).toEqual([]);

    await ok("open_sk_debugger", { profile: "plain" });
    expect((await ok("sk_live_registers")).epoch.split("-")[1]).not.toBe(epoch.split("-")[1]);
  });

  test("is the operator's to choose, and to allow writes to", async () => {
    const { ok, call, refusal, plain, folder, isRunning } = await start();
    const own = path.join(folderWith({ "own.json": JSON.stringify(plain) }), "own.json");
    for (const [args, cause] of [
      [{ profile: own }, '["garbling", "plain", "stubborn", "writable"]'],
      [{ profile: path.relative(folder, own) }, "no such profile"],
      [{ allow_memory_writes: true }, "unknown field"],
      [{ live_transport: "false" }, "`live_transport` is not the profile's"],
      [{ vm_id: VM.replace("0", "1") }, "`vm_id` is not the profile's"],
      [{ expected_cr3: "0x1000" }, "which was not asked for"],
      [{ arm_mode: "redirect" }, "not offered"],
    ]) {
      expect(await refusal("open_sk_debugger", { profile: "plain", ...args })).toContain(cause);
    }
    await expect.poll(isRunning).toBe(true);

    await ok("open_sk_debugger", {
      profile: path.join(folder, "plain.json"),
      vm_id: `{${VM.toUpperCase()}}`,
    });
    let { epoch } = await ok("sk_live_registers");
    const write = { address: SECRET, bytes: hex("ONLY"), expected: hex("only") };
    const software = { address: ADD, bytes: PROLOGUE };
    expect(await refusal("sk_live_write_memory", { epoch, ...write })).toContain("does not allow");
    expect(await refusal("sk_live_continue_to_software_breakpoints", { epoch, ...software })).toContain(
      "does not allow",
    );
    expect((await call("execute", { command: `eb ${SECRET} 0` })).text).toContain("does not allow");
    await ok("end_session");

    await ok("open_sk_debugger", { profile: "writable" });
    ({ epoch } = await ok("sk_live_registers"));
    expect(await ok("sk_live_write_memory", { epoch, ...write })).toMatchObject({ data: hex("ONLY") });
    expect(await refusal("sk_live_write_memory", { epoch, ...write })).toContain(`are ${hex("ONLY")}`);
    const unreached = { address: "securekernel!SkiSystemStartup" };
    unreached.bytes = (await ok("sk_live_read_memory", { ...unreached, size: 1 })).data;
    const additional_breakpoints = Array(5).fill(unreached);
    await ok("sk_live_continue_to_software_breakpoints", { epoch, ...software, additional_breakpoints });
    expect((await ok("sk_live_wait")).stop).toMatchObject({ breakpoints: [0], location: { symbol: ADD } });
    expect(await ok("end_session")).toMatchObject({ released: true });
  });

  test("takes the ordinary tools", async () => {
    const { ok } = await start();
    expect(await ok("open_sk_debugger", { profile: "plain" })).toMatchObject({ target_state: "stopped" });
    expect((await ok("modules")).modules.map((it) => it.name)).toEqual(["securekernel", "skci"]);
    await ok("set_breakpoint", { expression: "skci!SkciValidateImage" });
    expect((await ok("go")).stop.reason).toBe("breakpoint");
    const { frames } = await ok("backtrace");
    expect(frames.slice(0, 2).map((it) => it.symbol)).toEqual(["skci!SkciValidateImage", ENTRY]);
    expect((await ok("step_over")).stop).toMatchObject({ reason: "step", location: { displacement: "0x1" } });
  });

  test("records its services, until the trace is full or is stopped", async () => {
    const { ok, refusal } = await start();
    await ok("open_sk_debugger", { profile: "plain" });
    let { epoch } = await ok("sk_live_registers");
    expect(await refusal("sk_service_trace", { epoch, max_calls: 1025 })).toContain("1 to 1024");
    const limits = { per_buffer_bytes: 24, total_capture_bytes: 6 * 48 };
    const { trace_id, capacity } = await ok("sk_service_trace", { epoch, label: "six", ...limits });
    expect(capacity).toBe(6);
    ({ epoch } = await ok("sk_live_wait"));
    const { records, ...trace } = await ok("sk_service_trace_read", { trace_id });
    expect(trace).toMatchObject({ label: "six", full: true, armed: false });
    expect(records.map((it) => it.service).sort()).toEqual([1, 1, 2, 2, 3, 3]);
    const field = (bytes, offset) => Buffer.from(bytes, "hex").readBigUInt64LE(offset);
    const validation = records.find((it) => it.service === 2);
    expect(validation).toMatchObject({
      status: "0x00000000",
      caller: { symbol: "securekernel!SkiDispatchLoop" },
    });
    expect(field(validation.before, 8)).toBe(0x200n);
    expect(field(validation.before, 16)).not.toBe(field(validation.after, 16));
    expect(field(validation.after, 16)).toBe(BigInt.asUintN(64, ~0x200n));

    const second = await ok("sk_service_trace", { epoch, service: 3, max_calls: 1024 });
    expect(await refusal("sk_service_trace_read", { trace_id, stop: true })).toContain("not the id");
    const read = (stop) => ok("sk_service_trace_read", { trace_id: second.trace_id, stop });
    await expect.poll(async () => (await read(false)).records.length, { timeout: 30_000 }).toBeGreaterThan(1);
    const stopped = await read(true);
    expect(new Set(stopped.records.map((it) => it.service))).toEqual(new Set([3]));
    expect(await ok("sk_live_wait", { timeout_ms: 200 })).toMatchObject({ target_state: "running" });
    expect(await read(false)).toEqual({ ...stopped, armed: false });
  });

  test("is called from NT through the hypervisor, and both are traced", async () => {
    const { ok, guest } = await start();
    await ok("attach_kernel", { connection: `gdb:${guest.address}` });
    await ok("sk_call_trace", { max_calls: 4 });
    await ok("go");
    const calls = (await ok("sk_call_trace_read", { stop: true })).records;
    expect(calls.map((it) => [it.transition_kind, it.service]).sort()).toEqual([
      [2, 1],
      [2, 2],
      [2, 3],
      [4, 7],
    ]);
    expect(calls[0]).toMatchObject({
      processor: 0,
      call_context: 0,
      caller: { symbol: "nt!VslDoSecureWork" },
    });
    expect(calls[0].argument_block).toHaveLength(2 * 0x68);
    expect(calls[0].argument_block_pointer).toBe(word(guest.symbols["nt!VslCalls"]));

    const call_site = { address: "nt!HvCallVtlCall", vp: "@rcx", target_vtl: "@dl" };
    await ok("hv_transition_trace", { max_transitions: 4, call_site });
    await ok("go");
    const call = { kind: "call", vp: word(0), target_vtl: 1, source_vtl: null };
    const back = { kind: "return", target_vtl: null };
    const { records } = await ok("hv_transition_trace_read");
    expect(records).toMatchObject([call, back, call, back]);
    expect(records.map((it) => it.arguments[1])).toEqual([1, 0, 1, 0].map(word));
  });

  test("is offered to a kernel debugger", async () => {
    const { ok, refusal, guest, status, isRunning } = await start();
    const { connection, ...offered } = await ok("open_sk_kd", { profile: "plain" });
    const state = async () => (await status(offered.session_id)).target_state;
    expect([offered.target_state, await state(), await isRunning()]).toEqual(["stopped", "stopped", false]);
    expect(await refusal("registers")).toContain("belongs to the debugger");
    const commands = `bp ${ADD}; g; da ${SECRET}; q`;
    const flags = ["-k", connection, "--offline", "-y", guest.folder, "-c", commands];
    const { stdout } = await promisify(execFile)(wdbg, flags);
    expect(stdout).toMatch(/Breakpoint 0 hit[^]*only VTL1 sees this/);
    await expect.poll(state).toBe("running");
    expect(await ok("end_session")).toMatchObject({ released: true });
    expect(await isRunning()).toBe(true);

    const { session_id } = await ok("open_sk_kd", { profile: "plain", connect_timeout_ms: 1 });
    await expect.poll(async () => (await status(session_id)).target_state, { timeout: 30_000 }).toBe("gone");
    expect(await refusal("registers")).toContain("No debugger was connected in time");
    expect(await isRunning()).toBe(true);
  });

  test("leaves a trace its two debug registers", async () => {
    const { ok, refusal } = await start();
    await ok("open_sk_debugger", { profile: "plain" });
    const { epoch } = await ok("sk_live_registers");
    const address = "securekernel!SkiUnexpectedTrap";
    const one = { address, bytes: (await ok("sk_live_read_memory", { address, size: 1 })).data };
    const { trace_id } = await ok("sk_service_trace", { epoch, service: 99 });
    const three = { ...one, additional_breakpoints: [one, one] };
    expect(await refusal("sk_live_arm", three)).toContain("A trace has 2 of the 4");
    await ok("sk_live_arm", { ...one, additional_breakpoints: [one] });
    await ok("sk_live_continue", { epoch: (await ok("sk_live_break")).epoch });
    expect(await ok("sk_service_trace_read", { trace_id })).toMatchObject({ armed: true });
    await ok("sk_service_trace_read", { trace_id, stop: true });
    await ok("sk_live_arm", three);
  });

  test("says why a step has failed", async () => {
    const { ok, refusal, trigger } = await start();
    await ok("open_sk_debugger", { profile: "stubborn" });
    const step = async () => refusal("sk_live_step", { epoch: (await ok("sk_live_registers")).epoch });
    await ok("execute", { command: "~0f" });
    expect(await step()).toContain("frozen");
    await ok("execute", { command: "~0u" });
    fs.writeFileSync(trigger, "");
    expect(await step()).toMatch(/^The step has failed[^]*access is denied/);
  });

  test("may be held, if the reply to a pause is garbled", async () => {
    const { ok, trigger } = await start();
    await ok("open_sk_live_control", { profile: "garbling" });
    fs.writeFileSync(trigger, "");
    expect((await ok("sk_live_break")).stop.reason).toBe("lost");
    const still_armed = ["perhaps a hold on the processor"];
    expect(await ok("end_session")).toMatchObject({ released: false, still_armed });
  });

  test("may keep its breakpoints if the session's process dies, and so may NT", async () => {
    for (const [tool, risk] of [
      ["open_sk_debugger", "may still be armed"],
      ["attach_kernel", "until a debugger attaches again"],
    ]) {
      const { ok, refusal, status, guest } = await start();
      const target = tool === "attach_kernel" ? { connection: `gdb:${guest.address}` } : { profile: "plain" };
      const { session_id } = await ok(tool, target);
      process.kill((await status(session_id)).engine_pid, "SIGKILL");
      await expect.poll(async () => (await status(session_id)).live).toBe(false);
      expect(await refusal("registers", { session_id })).toContain(risk);
    }
  });

  test("says what is still armed when it cannot be left", async () => {
    const { ok, call, guest, trigger } = await start();
    await ok("open_sk_live_control", { profile: "stubborn" });
    const address = "securekernel!SkiUnexpectedTrap";
    const { epoch } = await ok("sk_live_break");
    const { data: bytes } = await ok("sk_live_read_memory", { address, size: 1 });
    await ok("sk_live_continue_to_breakpoints", { epoch, address, bytes });
    await ok("sk_live_wait", { timeout_ms: 100 });
    fs.writeFileSync(trigger, "");
    const { data, text } = await call("end_session");
    const armed = [`dr0 at ${guest.symbols[address]}`, "the hold on the processor"];
    expect(data).toMatchObject({ released: false, worker_terminated: false, still_armed: armed });
    expect(text).toContain(`Still armed: ${armed.join("; ")}.`);
  });
});
