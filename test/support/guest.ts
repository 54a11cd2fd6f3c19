import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import { onTestFinished } from "vitest";
import { wdbg } from "./files";

/** `test/kernel/README.md` says what each does. */
export const requests = {
  compute: 1,
  loadDriver: 2,
  unloadDriver: 3,
  print: 4,
  allocatePool: 5,
  usePorts: 6,
  break: 7,
  bugCheck: 8,
  fault: 9,
  enterUserMode: 10,
  startSecureCalls: 11,
  startSecureCallsOnBoth: 12,
  reset: 13,
};

/** The test kernel, idling in QEMU until the test ends. Its suite needs "guest". */
export async function startGuest() {
  const script = path.join(import.meta.dirname, "../kernel/guest/run");
  const child = spawn("python3", [script], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill());
  const lines = readline.createInterface(child.stdout)[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  const { address, folder } = await next();
  const symbols = JSON.parse(fs.readFileSync(path.join(folder, "symbols.json"), "utf8"));

  function monitor(command) {
    child.stdin.write(`${command}\n`);
    return next();
  }

  return {
    /** Of the GDB stub, which serves one debugger at a time. */
    address,
    /** With the images and their PDBs. */
    folder,
    /** As `0x…`, by names such as `nt!Request` and `SECURE_ROOT`. */
    symbols,
    monitor,
    /** Without a debugger. It is taken at the next tick. */
    request: (name: keyof typeof requests) => monitor(`o /b 0x81 ${requests[name]}`),
  };
}

/** The guest as a KD target. Gives WinDbg's connection string for it. */
export async function serveOverKd({ address }, listen = "127.0.0.1:0") {
  const child = spawn(wdbg, ["kd-serve", "--offline", "--gdb", address, "--listen", listen]);
  onTestFinished(() => void child.kill("SIGKILL"));
  for await (const line of readline.createInterface(child.stdout)) {
    const [, connection] = /windbg -k (\S+)/.exec(line) ?? [];
    if (connection) return connection;
  }
  throw new Error("kd-serve ended.");
}
