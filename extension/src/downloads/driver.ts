import type { Downloader } from "wdbg-wasm";
import type { Task } from "../protocol";
import { Disk } from "./disk";
import { causeOf, perform, type Secrets } from "./tasks";

/** How often the downloader sees the time pass, and progress is shown. */
const TICK_MS = 100;

interface Waiter {
  resolve: (result: string | undefined) => void;
  reject: (trap: unknown) => void;
  onProgress: (text: string) => void;
  shown?: string;
}

/** Runs one downloader until it traps: performs its tasks, hands it their events and polls it. */
export class Driver {
  trapped = false;
  private readonly downloader: Downloader;
  private readonly disk = new Disk();
  private readonly tasks = new Map<number, AbortController>();
  private readonly waiters = new Map<number, Waiter>();
  private ticker?: NodeJS.Timeout;
  private nextPoll?: NodeJS.Immediate;

  constructor(
    wasm: { Downloader: typeof Downloader },
    private readonly secrets: Secrets,
  ) {
    this.downloader = new wasm.Downloader(
      Object.assign(this.disk, {
        start: (id: number, task: Task) => void this.run(id, task),
        abort: (id: number) => this.tasks.get(id)?.abort(),
      }),
    );
  }

  async fetch(
    batch: string,
    onProgress: Waiter["onProgress"],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    let ticket: number;
    const cancel = () =>
      this.step(() => {
        this.downloader.cancel(ticket);
        this.settle(ticket, undefined);
      });
    signal.addEventListener("abort", cancel);
    try {
      return await new Promise((resolve, reject) => {
        this.step(() => {
          ticket = this.downloader.add(batch);
          this.waiters.set(ticket, { resolve, reject, onProgress });
          this.ticker ??= setInterval(() => this.step(() => this.showProgress()), TICK_MS);
        }, reject);
      });
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  forget(): void {
    this.step(() => this.downloader.forget());
  }

  /** The only way into the downloader: does something to it, and then lets it move on. */
  private step(action?: () => void, onTrap?: Waiter["reject"]): void {
    if (this.trapped) return;
    try {
      action?.();
      clearImmediate(this.nextPoll);
      if (this.downloader.poll()) this.nextPoll = setImmediate(() => this.step());
      for (const ticket of this.waiters.keys()) {
        const result = this.downloader.take(ticket);
        if (result !== undefined) this.settle(ticket, result);
      }
    } catch (trap) {
      this.trapped = true;
      clearInterval(this.ticker);
      onTrap?.(trap);
      for (const { reject } of this.waiters.values()) reject(trap);
      for (const task of this.tasks.values()) task.abort();
      this.disk.closeAll();
    }
  }

  private settle(ticket: number, result: string | undefined): void {
    this.waiters.get(ticket)?.resolve(result);
    this.waiters.delete(ticket);
    if (this.waiters.size > 0) return;
    clearInterval(this.ticker);
    this.ticker = undefined;
  }

  private showProgress(): void {
    for (const [ticket, waiter] of this.waiters) {
      const text = this.downloader.progress(ticket);
      if (text !== undefined && text !== waiter.shown) waiter.onProgress((waiter.shown = text));
    }
  }

  /** Each piece is written before the next is read, so a slow disk slows the transfer and fills no memory. */
  private async run(id: number, task: Task): Promise<void> {
    const stop = new AbortController();
    this.tasks.set(id, stop);
    try {
      for await (const event of perform(task, this.secrets, stop.signal)) {
        this.step(() => {
          if (event instanceof Uint8Array) this.downloader.data(id, event);
          else this.downloader.head(id, event.status, event.headers);
        });
      }
      this.tasks.delete(id);
      this.step(() => this.downloader.end(id));
    } catch (error) {
      this.tasks.delete(id);
      this.step(() => this.downloader.fail(id, causeOf(error)));
    }
  }
}
