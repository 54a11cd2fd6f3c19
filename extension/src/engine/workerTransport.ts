import { Worker } from "node:worker_threads";
import type { Request, Response } from "../protocol";
import { type FromWorker, Signals } from "./signals";
import { EngineDied, type Listener, type Transport } from "./transport";

interface Pending {
  listener: Listener;
  resolve: (response: Response) => void;
  reject: (death: EngineDied) => void;
  suspect?: string;
}

/** The engine as wasm, in a worker thread. */
export class WorkerTransport implements Transport {
  private readonly signals = new Signals();
  private readonly worker: Worker;
  private pending?: Pending;
  private causeOfDeath?: string;

  constructor(script: string) {
    this.worker = new Worker(script, { workerData: this.signals.buffer })
      .on("message", (message: FromWorker) => void this.receive(message))
      .on("error", (error) => (this.causeOfDeath ??= `failed (${String(error)})`))
      // Node delivers a worker's last messages before "exit", but not always before "error".
      .on("exit", () => {
        this.causeOfDeath ??= "ended unexpectedly";
        this.pending?.reject(new EngineDied(this.causeOfDeath, this.pending.suspect));
      });
  }

  request(request: Request, listener: Listener): Promise<Response> {
    if (this.causeOfDeath) return Promise.reject(new EngineDied(this.causeOfDeath));
    return new Promise((resolve, reject) => {
      this.pending = { listener, resolve, reject };
      this.signals.cancelled = false;
      this.worker.postMessage(request);
    });
  }

  cancel(): void {
    this.signals.cancelled = true;
  }

  kill(): void {
    this.causeOfDeath ??= "did not stop when asked";
    void this.worker.terminate();
  }

  private async receive(message: FromWorker): Promise<void> {
    if (!this.pending) return;
    if ("reading" in message) {
      this.pending.suspect = message.reading;
    } else if ("id" in message) {
      this.pending.resolve(message);
      this.pending = undefined;
    } else {
      await this.pending.listener(message);
      if (message.method === "output") this.signals.consume(message.params.lines.length);
    }
  }
}
