import fs from "node:fs";
import type { Files } from "wdbg-wasm";

export const files: Files = {
  open(path) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    const handle = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    const stats = fs.fstatSync(handle);
    if (!stats.isFile()) {
      fs.closeSync(handle);
      // The engine shows a code that it does not know as it is.
      throw Object.assign(new Error(), { code: stats.isDirectory() ? "EISDIR" : "not a regular file" });
    }
    return { handle, size: stats.size };
  },
  read: (handle, offset, into) => fs.readSync(handle, into, 0, into.length, offset),
  close: (handle) => fs.closeSync(handle),
  list(folder) {
    try {
      return fs.readdirSync(folder);
    } catch {
      return [];
    }
  },
};
