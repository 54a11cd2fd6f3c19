/** The worker thread: runs the engine, and does its I/O. A trap in the engine ends the thread. */

import fs from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { Engine } from "wdbg-wasm";
import type { Request } from "../protocol";
import { type FromWorker, Signals } from "./signals";

const signals = new Signals(workerData as SharedArrayBuffer);
const paths = new Map<number, string>();
let dump: string | undefined;
let reading: string | undefined;

const engine = new Engine({
  open(path) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    const handle = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    const stats = fs.fstatSync(handle);
    if (!stats.isFile()) {
      fs.closeSync(handle);
      // The engine shows a code that it does not know as it is.
      throw Object.assign(new Error(), { code: stats.isDirectory() ? "EISDIR" : "not a regular file" });
    }
    paths.set(handle, path);
    return { handle, size: stats.size };
  },
  read(handle, offset, into) {
    const path = paths.get(handle);
    if (path !== undefined && path !== dump && path !== reading) {
      reading = path;
      post({ reading });
    }
    return fs.readSync(handle, into, 0, into.length, offset);
  },
  close(handle) {
    paths.delete(handle);
    fs.closeSync(handle);
  },
  list(folder) {
    try {
      return fs.readdirSync(folder);
    } catch {
      return [];
    }
  },
  cancelled: () => signals.cancelled,
  notify(message) {
    post(message);
    if (message.method === "output") signals.produce(message.params.lines.length);
  },
});

parentPort?.on("message", (request: Request) => {
  if (request.method === "open") dump = request.params.path;
  reading = undefined;
  post(engine.handle(request));
});

function post(message: FromWorker): void {
  parentPort?.postMessage(message);
}
