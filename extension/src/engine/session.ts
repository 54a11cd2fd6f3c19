import path from "node:path";
import type {
  Call,
  CompleteParams,
  Completions,
  Debugged,
  DebugParams,
  Executed,
  ExecuteParams,
  Line,
  Opened,
  OpenParams,
  OpenSourceParams,
  Results,
  SourceOpened,
  State,
  ToolParams,
  ToolResult,
} from "../protocol";
import { EngineDied, type Listener, Refusal, type Transport } from "./transport";

export type Target = Omit<OpenParams, "restore" | "revision" | "setAside">;

/** How long a cancelled request may run on before its engine is ended. */
export const CANCEL_GRACE_MS = 3000;

/** All that a session still serves once its user has left. */
const FOR_TOOLS: readonly Call["method"][] = ["open", "tool"];

const TOO_BUSY_FOR_TOOLS: ToolResult = {
  text: "The target is running, and can be looked at only while it is stopped. Ask the user to pause it.",
  isError: true,
};

/**
 * One open target, for any number of callers: their requests run in turn, and each hears its own output.
 * A dump's outlives its engine, which is restarted where it left off if it dies. One with a connection never does.
 */
export class Session {
  private transport: Transport;
  private latest?: State;
  private readonly watchers = new Set<(state: State) => void>();
  private readonly runWatchers = new Set<(isRunning: boolean) => void>();
  private targetIsRunning = false;
  private readonly setAside: string[] = [];
  private queue: Promise<unknown> = Promise.resolve();
  private running?: { method: Call["method"]; cancel(): void };
  private lastId = 0;
  private dismissed = false;
  private disposed = false;

  constructor(
    readonly target: Target,
    private readonly startEngine: () => Transport,
  ) {
    this.transport = startEngine();
  }

  /** Absent until the dump is open. */
  get state(): State | undefined {
    return this.latest;
  }

  get isRunning(): boolean {
    return this.targetIsRunning;
  }

  /** For a session with a connection: resolves once its sidecar is gone, to why unless it was disposed. */
  get ended(): Promise<Error | undefined> | undefined {
    return this.transport.ended?.then((death) => (this.disposed ? undefined : death));
  }

  /** Tells when the target is set running and when it stops, whichever caller did that. */
  onDidRun(watcher: (isRunning: boolean) => void): { dispose(): void } {
    this.runWatchers.add(watcher);
    return { dispose: () => void this.runWatchers.delete(watcher) };
  }

  /** Cancels the request in progress, whoever made it. That breaks into a running target. */
  interrupt(): void {
    this.running?.cancel();
  }

  /** Tells of each new revision, whichever caller brought it about. */
  onDidChange(watcher: (state: State) => void): { dispose(): void } {
    this.watchers.add(watcher);
    return { dispose: () => void this.watchers.delete(watcher) };
  }

  /** Rejects with a message fit to show. */
  open(listener: Listener): Promise<Opened> {
    return this.inTurn(() => this.load(listener));
  }

  /** A command's errors are output. This rejects only if the session cannot go on. */
  execute(params: ExecuteParams, listener: Listener, signal?: AbortSignal): Promise<Executed> {
    // To the user, a tool's call that holds up their command is what runs.
    const cancelTool = () => {
      if (this.running?.method === "tool") this.running.cancel();
    };
    signal?.addEventListener("abort", cancelTool);
    return this.inTurn(async () => {
      signal?.removeEventListener("abort", cancelTool);
      try {
        return await this.call({ method: "execute", params }, listener, signal);
      } catch (error) {
        const { state } = await this.recover(error, listener);
        return { state, cancelled: signal?.aborted ?? false };
      }
    });
  }

  complete(
    params: CompleteParams,
    listener: Listener,
    signal?: AbortSignal,
  ): Promise<Completions | undefined> {
    return this.attempt({ method: "complete", params }, listener, signal);
  }

  openSource(
    params: OpenSourceParams,
    listener: Listener,
    signal?: AbortSignal,
  ): Promise<SourceOpened | undefined> {
    return this.attempt({ method: "openSource", params }, listener, signal);
  }

  /** Like `attempt`, but it does not wait for a running target. */
  debug(params: DebugParams, listener: Listener, signal?: AbortSignal): Promise<Debugged | undefined> {
    return this.inTurnOrMeanwhile(
      () => this.callOrRecover({ method: "debug", params }, listener, signal),
      () => this.send({ method: "errand", params }, listener),
    );
  }

  /**
   * Like `attempt`, but a call that is cancelled before its turn rejects without running. One that runs on after a
   * cancel costs the engine only if `isExpendable`, since a user's aliases and edits would go with it.
   */
  tool(
    params: ToolParams,
    listener: Listener,
    signal: AbortSignal,
    isExpendable: () => boolean,
  ): Promise<ToolResult | undefined> {
    const cancel = () => (isExpendable() ? this.running?.cancel() : this.transport.cancel());
    const serve = async () => {
      signal.throwIfAborted();
      signal.addEventListener("abort", cancel);
      try {
        return await this.call({ method: "tool", params }, listener).finally(() =>
          signal.removeEventListener("abort", cancel),
        );
      } catch (error) {
        await this.recover(error, listener);
        return undefined;
      }
    };
    return this.inTurnOrMeanwhile(serve, () => Promise.resolve(TOO_BUSY_FOR_TOOLS));
  }

  /** Cancels and refuses the user's requests, and lets those of tools finish. */
  dismissUser(): void {
    this.dismissed = true;
    this.watchers.clear();
    if (this.running && !FOR_TOOLS.includes(this.running.method)) this.running.cancel();
  }

  dispose(): void {
    this.disposed = true;
    this.watchers.clear();
    this.transport.kill();
  }

  /** Resolves to nothing if the engine died of it. This rejects only if the session cannot go on. */
  attempt<C extends Call>(
    call: C,
    listener: Listener,
    signal?: AbortSignal,
  ): Promise<Results[C["method"]] | undefined> {
    return this.inTurn(() => this.callOrRecover(call, listener, signal));
  }

  private async callOrRecover<C extends Call>(
    call: C,
    listener: Listener,
    signal?: AbortSignal,
  ): Promise<Results[C["method"]] | undefined> {
    try {
      return await this.call(call, listener, signal);
    } catch (error) {
      await this.recover(error, listener);
      return undefined;
    }
  }

  /** A request ahead of it may set the target running, and its turn might then never come. */
  private inTurnOrMeanwhile<T>(job: () => Promise<T>, meanwhile: () => Promise<T>): Promise<T> {
    if (this.isRunning) return meanwhile();
    return new Promise((resolve, reject) => {
      const overtake = () => {
        this.runWatchers.delete(overtake);
        resolve(meanwhile());
      };
      this.runWatchers.add(overtake);
      void this.inTurn(async () => {
        if (this.runWatchers.delete(overtake)) await job().then(resolve, reject);
      });
    });
  }

  private inTurn<T>(job: () => Promise<T>): Promise<T> {
    const result = this.queue.then(job);
    this.queue = result.catch(() => undefined);
    return result;
  }

  private async load(listener: Listener): Promise<Opened> {
    const { checkpoint = null, revision = 0 } = this.latest ?? {};
    const params = { ...this.target, restore: checkpoint, revision, setAside: this.setAside };
    try {
      return await this.call({ method: "open", params }, listener);
    } catch (error) {
      if (!this.mayRestartAfter(error)) throw error;
      // Only setting another file aside can make the next attempt end differently.
      if (error.suspect === undefined || this.setAside.includes(error.suspect)) {
        throw new Error(`The debugger ${error.message} on this dump. Please report this as a bug.`, {
          cause: error,
        });
      }
      await this.restart(error, listener);
      return this.load(listener);
    }
  }

  private mayRestartAfter(error: unknown): error is EngineDied {
    return error instanceof EngineDied && !this.disposed && !this.target.connection;
  }

  private async recover(error: unknown, listener: Listener): Promise<Opened> {
    if (!this.mayRestartAfter(error)) throw error;
    await this.restart(error, listener);
    return this.load(listener);
  }

  private async restart({ message, suspect }: EngineDied, listener: Listener): Promise<void> {
    this.transport = this.startEngine();
    const lines: Line[] = [
      { kind: "error", spans: [{ text: `*** The debugger ${message} and was restarted.` }] },
      { kind: "notice", spans: [{ text: "*** Any edits, breakpoints, aliases and open log are lost." }] },
    ];
    if (suspect !== undefined) {
      this.setAside.push(suspect);
      const text = `*** ${path.basename(suspect)} was read last, so it is set aside until you reopen the dump.`;
      lines.push({ kind: "notice", spans: [{ text }] });
    }
    await listener({ jsonrpc: "2.0", method: "output", params: { lines } });
  }

  private adopt(state: State): void {
    const isNew = state.revision !== this.latest?.revision;
    this.latest = state;
    if (isNew) for (const watcher of [...this.watchers]) watcher(state);
  }

  private async call<C extends Call>(
    call: C,
    listener: Listener,
    signal?: AbortSignal,
  ): Promise<Results[C["method"]]> {
    if (this.dismissed && !FOR_TOOLS.includes(call.method)) throw new Error("The dump was closed.");
    const { transport } = this;
    let deadline: NodeJS.Timeout | undefined;
    const cancel = () => {
      transport.cancel();
      // A target that is slow to break in would be lost with its engine.
      if (!this.target.connection) deadline ??= setTimeout(() => transport.kill(), CANCEL_GRACE_MS);
    };
    const hear: Listener = (notification) => {
      if (notification.method === "running") this.setRunning(notification.params.isRunning);
      return listener(notification);
    };
    this.running = { method: call.method, cancel };
    try {
      const answer = this.send(call, hear);
      if (signal?.aborted) cancel();
      signal?.addEventListener("abort", cancel);
      const result = await answer;
      const { state } = result as { state?: State };
      if (state) this.adopt(state);
      return result;
    } finally {
      signal?.removeEventListener("abort", cancel);
      clearTimeout(deadline);
      this.running = undefined;
      this.setRunning(false);
    }
  }

  private async send<C extends Call>(call: C, listener: Listener): Promise<Results[C["method"]]> {
    const response = await this.transport.request({ jsonrpc: "2.0", id: ++this.lastId, ...call }, listener);
    if ("error" in response) throw new Refusal(response.error.message);
    return response.result as Results[C["method"]];
  }

  private setRunning(isRunning: boolean): void {
    if (isRunning === this.targetIsRunning) return;
    this.targetIsRunning = isRunning;
    for (const watcher of [...this.runWatchers]) watcher(isRunning);
  }
}
