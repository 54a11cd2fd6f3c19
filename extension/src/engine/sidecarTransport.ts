import { setImmediate } from "node:timers/promises";
import {
  type Answers,
  type Aside,
  type Connection,
  type Failure,
  type Hello,
  type Notification,
  type Process,
  PROTOCOL_VERSION,
  type Question,
  type Request,
  type Response,
} from "../protocol";
import { type Command, SidecarProcess } from "../sidecar/process";
import { WorkspaceFiles } from "../sidecar/workspaceFiles";
import { EngineDied, type Listener, Refusal, type Transport } from "./transport";

export interface SidecarOptions extends Omit<Hello, "protocol"> {
  command: Command;
  /** What to try if it does not start, cannot reach a process, or cannot open a file in WinDbg's engine. */
  advice?: Partial<Record<Trouble, string>>;
  confirm(question: string): Promise<boolean>;
  /** Rejects with what to do. */
  token(endpoint: string): Promise<string>;
}

type Trouble = "start" | "process" | "dbgeng";

type Reply = { id: number } & ({ result: unknown } | { error: Failure });

interface Pending {
  method: string;
  listener?: Listener;
  resolve(reply: Reply): void;
  reject(death: EngineDied): void;
}

const MACHINE_FATE = "The machine may be stopped, or stop at a breakpoint, until a debugger attaches again.";

/** What becomes of a target whose sidecar is killed. */
const FATES: Partial<Record<Connection["kind"], string>> = {
  launch: "The program that it launched ends with it.",
  attach: "The process goes on, but on Windows may crash at a breakpoint that was left in it.",
  gdb: "The stub may still have its breakpoints.",
  kernel: MACHINE_FATE,
  kernelProfile: MACHINE_FATE,
};

/** The connections that need a sidecar of a certain system. */
const TROUBLES: Partial<Record<Connection["kind"], Trouble>> = {
  launch: "process",
  attach: "process",
  dbgeng: "dbgeng",
};

/** Time for ssh to connect, or for Wine to make its folders. */
const GREETING_PATIENCE_MS = 120_000;
/** A session counts its requests from one. */
const OWN_ID = 0;

/** The engine as a native program, on this machine or another. */
export class SidecarTransport implements Transport {
  readonly ended: Promise<EngineDied>;
  private readonly process: SidecarProcess;
  private readonly greeted: Promise<unknown>;
  /** The request whose turn it is, and any errands. */
  private readonly pending = new Map<number, Pending>();
  private files = new WorkspaceFiles([]);
  private hasAnswered = false;
  private fate?: string;
  private death?: EngineDied;

  constructor(private readonly options: SidecarOptions) {
    this.process = new SidecarProcess(options.command, (message) => this.receive(message as Reply));
    this.ended = this.process.ended.then((how) => {
      const message = [`The sidecar ${how}`, this.fate].filter(Boolean).join("\n");
      this.death = new EngineDied(this.hasAnswered ? message : this.advise(message, "start"));
      for (const pending of this.pending.values()) pending.reject(this.death);
      return this.death;
    });
    const { isRemote, proxyVariables } = options;
    const deadline = setTimeout(() => this.process.close("did not answer"), GREETING_PATIENCE_MS);
    this.greeted = this.ask("initialize", { protocol: PROTOCOL_VERSION, isRemote, proxyVariables });
    void this.greeted.catch(() => this.process.close()).finally(() => clearTimeout(deadline));
  }

  async request(request: Request, listener: Listener): Promise<Response> {
    if (request.method === "open") this.files = new WorkspaceFiles(request.params.workspaceFolders ?? []);
    const response = (await this.send(request, listener, this.greeted)) as Response;
    const kind = request.method === "open" ? request.params.connection?.kind : undefined;
    if (kind && "error" in response) {
      const trouble = TROUBLES[kind];
      if (trouble) response.error.message = this.advise(response.error.message, trouble);
    } else if (kind) this.fate = FATES[kind];
    return response;
  }

  /** Those of the sidecar's machine. */
  async processes(): Promise<Process[]> {
    await this.greeted;
    return (await this.ask("processes")) as Process[];
  }

  cancel(): void {
    const [id] = this.turn ?? [];
    // It must not overtake a request that still waits for the greeting.
    if (id !== undefined) this.greeted.then(() => this.tell({ method: "cancel", params: { id } }), ignore);
  }

  kill(): void {
    this.process.close();
  }

  private get turn(): [number, Pending] | undefined {
    const requests = [...this.pending].filter(([id]) => id !== OWN_ID);
    return requests.find(([, { method }]) => method !== "errand") ?? requests[0];
  }

  private async ask(method: string, params?: Hello): Promise<unknown> {
    const reply = await this.send({ id: OWN_ID, method, ...(params && { params }) });
    if ("error" in reply)
      throw new Refusal(
        method === "processes" ? this.advise(reply.error.message, "process") : reply.error.message,
      );
    return reply.result;
  }

  private advise(message: string, trouble: Trouble): string {
    return [message, this.options.advice?.[trouble]].filter(Boolean).join("\n");
  }

  private send(request: { id: number; method: string }, listener?: Listener, after?: Promise<unknown>) {
    return new Promise<Reply>((resolve, reject) => {
      if (this.death) throw this.death;
      this.pending.set(request.id, { method: request.method, listener, resolve, reject });
      Promise.resolve(after).then(() => this.process.send(request), reject);
    });
  }

  private tell(aside: Aside): void {
    this.process.send(aside);
  }

  private receive(message: Reply | Notification | (Question & { id: number })): void {
    this.hasAnswered = true;
    if (!("method" in message)) {
      this.pending.get(message.id)?.resolve(message);
      this.pending.delete(message.id);
    } else if ("id" in message) {
      const { id } = message;
      this.answer(message).then(
        (result) => this.process.send({ id, result }),
        (error: unknown) => this.process.send({ id, error: { code: 1, message: (error as Error).message } }),
      );
    } else {
      void this.show(message);
    }
  }

  private async show(notification: Notification): Promise<void> {
    await this.turn?.[1].listener?.(notification);
    if (notification.method !== "output") return;
    // The engine must wait for a turn of the loop, or a cancel would.
    await setImmediate();
    this.tell({ method: "shown", params: { lines: notification.params.lines.length } });
  }

  private async answer(question: Question): Promise<Answers[Question["method"]]> {
    switch (question.method) {
      case "confirm":
        return this.options.confirm(question.params.question);
      case "token":
        return this.options.token(question.params.endpoint);
      case "listFiles":
        return this.files.list();
      case "readFile":
        return this.files.read(question.params.path);
    }
  }
}

function ignore(): void {
  // The request's own caller hears of it.
}
