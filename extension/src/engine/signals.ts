import type { Notification, Response } from "../protocol";

/** What the worker posts. `reading` names each symbol or image file as a request turns to it. */
export type FromWorker = Notification | Response | { reading: string };

const CANCELLED = 0;
const BACKLOG = 1;

/** The engine can print far faster than a window can show, so it pauses this many lines ahead. */
export const BACKLOG_LIMIT = 8192;
const CANCEL_POLL_MS = 50;

/** Memory shared with the worker, which cannot receive messages while the engine runs. */
export class Signals {
  private readonly slots: Int32Array;

  constructor(readonly buffer = new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT)) {
    this.slots = new Int32Array(buffer);
  }

  get cancelled(): boolean {
    return Atomics.load(this.slots, CANCELLED) !== 0;
  }

  set cancelled(value: boolean) {
    Atomics.store(this.slots, CANCELLED, Number(value));
  }

  /** Counts lines as sent, and blocks until the reader is close enough behind. */
  produce(lines: number): void {
    let backlog = Atomics.add(this.slots, BACKLOG, lines) + lines;
    while (backlog > BACKLOG_LIMIT && !this.cancelled) {
      Atomics.wait(this.slots, BACKLOG, backlog, CANCEL_POLL_MS);
      backlog = Atomics.load(this.slots, BACKLOG);
    }
  }

  consume(lines: number): void {
    Atomics.sub(this.slots, BACKLOG, lines);
    Atomics.notify(this.slots, BACKLOG);
  }
}
