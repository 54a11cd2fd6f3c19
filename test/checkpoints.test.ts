/** Hyper-V checkpoints of the test guest, in the editor's engine and through the MCP tools. */

import "./support/environment";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { beforeAll, expect, test } from "vitest";
import { crashDump, folderWith } from "./support/files";
import { startServer } from "./support/mcp";
import { suiteWith } from "./support/prerequisites";
import { openSession } from "./support/session";

suiteWith(["guest"], "a checkpoint", () => {
  let built, symbols, vmrs, image;
  const hex = (name) => `0x${BigInt(symbols[name]).toString(16).padStart(16, "0")}`;

  beforeAll(() => {
    built = folderWith();
    execFileSync("python3", [path.join(import.meta.dirname, "kernel/checkpoint/take"), built]);
    symbols = JSON.parse(fs.readFileSync(path.join(built, "symbols.json"), "utf8"));
    image = path.join(built, "securekernel.exe");
    // No symbols lie beside this copy.
    vmrs = path.join(
      folderWith({ "idle.vmrs": fs.readFileSync(path.join(built, "idle.vmrs")) }),
      "idle.vmrs",
    );
  }, 120_000);

  test("opens in wasm, and switches to VTL1", async () => {
    const { summary, run } = await openSession(path.join(built, "idle.vmrs"));
    expect(summary).toMatchObject({ kind: "Hyper-V checkpoint", threadCount: 2, problems: [] });
    expect((await run("!process 0 0")).text).toContain("service.exe");
    expect((await run(".vtl 1; k")).text).toContain("securekernel!SkiDispatchLoop");
  });

  test("has its Secure Kernel read by the tools", async () => {
    const { ok, failure } = await startServer();
    const opened = await ok("open_sk_capture", { vmrs, image, symbols: true, cross_check: true, vp: 0 });
    expect(opened).toMatchObject({ kind: "sk_capture", report: expect.stringContaining("This is VTL1") });
    expect(await ok("sk_modules")).toMatchObject({
      head: hex("securekernel!SkLoadedModuleList"),
      block: hex("securekernel!KdDebuggerDataBlock"),
      modules: [
        { name: "securekernel.exe", base: hex("SECURE_BASE") },
        { name: "skci.dll", base: hex("SKCI_BASE") },
      ],
    });

    const address = hex("securekernel!SkSecret");
    const read = await ok("sk_read_memory", { address, size: 9 });
    expect(read).toMatchObject({
      data: Buffer.from("only VTL1").toString("hex"),
      symbol: "securekernel!SkSecret",
    });
    expect((await ok("execute", { command: `!db ${read.gpa} L9` })).output).toContain("only VTL1");
    const unmapped = await failure("sk_read_memory", { address: hex("nt!Request"), size: 4 });
    expect(unmapped.message).toContain("Nothing is mapped");

    expect(await ok("sk_symbol", { name: "SkSecret" })).toMatchObject({ address, displacement: 0 });
    const within = await ok("sk_symbol", { address: "skci!SkciValidateImage+2" });
    expect(within).toMatchObject({ symbol: "skci!SkciValidateImage", displacement: 2 });
    expect((await failure("sk_symbol", { name: "SkNothing" })).message).toContain("SkNothing");
    expect((await failure("sk_symbol", { address: "0x1000" })).message).toContain("in no module");
    expect((await failure("sk_symbol")).message).toContain("either");
    expect((await ok("backtrace")).frames[1].symbol).toBe("securekernel!SkiDispatchLoop");
    expect((await failure("pool_census")).message).toContain("This is the Secure Kernel");
  });

  test("needs no image, and takes symbols from a path", async () => {
    const { ok, failure } = await startServer();
    await ok("open_sk_capture", { vmrs });
    expect((await ok("sk_modules")).modules).toHaveLength(2);
    expect((await failure("sk_symbol", { name: "SkAdd" })).message).toContain("set_symbol_path");
    const { report } = await ok("open_sk_capture", { vmrs, symbol_path: built, kit: "C:\\Kits" });
    expect(report).toContain("no SDK is used");
    expect((await ok("sk_symbol", { name: "SkAdd" })).address).toBe(hex("securekernel!SkAdd"));
  });

  test("that cannot be opened as asked leaves a reason and no session", async () => {
    const { failure, liveIds } = await startServer();
    for (const [args, reason] of [
      [{}, "Give `vmrs`"],
      [{ vm: "Lab", snapshot: "One" }, "Get-VMSnapshot"],
      [{ bin: "a.bin", vsv: "a.vsv" }, "old form"],
      [{ vmrs: path.join(built, "plain.vmrs") }, "(VBS) was off"],
      [{ vmrs: crashDump }, "Only a Hyper-V checkpoint"],
      [{ vmrs, image: path.join(built, "skci.dll") }, "is not the guest's kernel: it has timestamp"],
      [{ vmrs, image: vmrs }, "no PE image"],
      [{ vmrs, vp: 1 }, "Processor 1 has no registers"],
    ]) {
      expect((await failure("open_sk_capture", args)).message).toContain(reason);
    }
    expect(await liveIds()).toEqual([]);
  });

  test("opens at VTL0 as a dump, where the readers say how to reach VTL1", async () => {
    const { ok, open, failure } = await startServer();
    await open(vmrs);
    expect((await failure("sk_modules")).message).toContain(".vtl 1");
    await ok("execute", { command: ".vtl 1" });
    expect((await ok("sk_modules")).modules[0].name).toBe("securekernel.exe");
    await open(crashDump);
    expect((await failure("sk_modules")).message).toContain("open_sk_capture");
  });
});
