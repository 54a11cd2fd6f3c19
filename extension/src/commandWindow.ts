import { setImmediate as nextTurn } from "node:timers/promises";
import type { Session } from "./engine/session";
import type { Attached, Occupant } from "./engine/sharedSession";
import type { Listener } from "./engine/transport";
import type { FromWebview, Motion, SourceLink, Status, ToWebview, View, WindowSettings } from "./messages";
import type { CompleteParams, Line, Report, Results, SourceOpened, Summary } from "./protocol";
import { Scrollback } from "./scrollback";

const OPENING = "Opening the dump…";
const RUNNING = "Running…";
const TARGET_RUNS: Status = { phase: "busy", message: "The target is running…", targetIsRunning: true };
/** A full scrollback in one message would hold up the extension host. */
const LINES_PER_RESTORE = 2000;

/** The editor tab that a command window lives in. */
export interface Tab {
  post(message: ToWebview): void;
  /** The text comes with a file that only the sidecar's machine has. */
  showSource(file: string, line: number, text?: string): void;
  openView(view: View): void;
  close(): void;
  /** Asked before each command, so that going offline also holds for a dump that is already open. */
  mayDownload(): boolean;
}

/** The host's half of a command window: runs its commands, and keeps what it shows in case it reloads. */
export class CommandWindow implements Occupant {
  private session?: Session;
  private summary?: Summary;
  private report?: Report;
  private motion?: Motion;
  /** That of its own commands. Run and Debug may be running the target meanwhile. */
  private status: Status;
  /** Each line as JSON. As objects, a flood of them would stall the host in garbage collection. */
  private readonly scrollback: Scrollback<string>;
  private prompt = "";
  private lastWork = Promise.resolve();
  private running?: AbortController;
  private completing?: AbortController;
  private readonly ended = new AbortController();
  private isClosed = false;
  private hasPage = true;
  /** For a page that is on its way. */
  private submitted?: string;
  private readonly awaitingShown: (() => void)[] = [];
  /** While a page that has just loaded catches up with the scrollback. */
  private restoring?: { nextLine: number; waiting: (() => void)[] };

  constructor(
    private settings: WindowSettings,
    private readonly tab: Tab,
    private readonly opening = OPENING,
  ) {
    this.status = { phase: "loading", message: opening };
    this.scrollback = new Scrollback(settings.scrollback);
  }

  get hasDump(): boolean {
    return this.status.phase === "ready" || this.status.phase === "busy";
  }

  /** Why it has no session, if it never got one. */
  get failure(): string | undefined {
    return this.status.phase === "failed" ? this.status.message : undefined;
  }

  /** `attach` gets a signal that tells when the window has no more use for its session. */
  async open(attach: (ended: AbortSignal) => Promise<Attached>): Promise<void> {
    try {
      const { session, summary, state } = await attach(this.ended.signal);
      this.session = session;
      this.setPrompt(state.prompt);
      session.onDidChange((changed) => {
        this.setPrompt(changed.prompt);
        if (changed.summary) this.showSummary(changed.summary);
      });
      session.onDidRun(() => this.setStatus(this.status));
      void session.ended?.then((death) => death && this.fail(death));
      const { connection } = session.target;
      this.motion =
        connection && (connection.kind !== "dbgeng" ? "process" : state.canRun ? "trace" : undefined);
      this.showSummary(summary);
      // As in WinDbg's own window, p and t step by source line.
      await this.run(this.motion ? ["l+t"] : summary.exception ? [".ecxr", "kn"] : ["kn"]);
    } catch (error) {
      this.fail(error);
    }
  }

  receive(message: FromWebview): void {
    switch (message.type) {
      case "loaded":
        this.showEverything();
        break;
      case "shown":
        this.awaitingShown.shift()?.();
        break;
      case "run":
        if (this.status.phase === "ready") void this.run([message.line]);
        break;
      case "complete":
        if (this.status.phase === "ready") void this.complete(message.asked);
        break;
      case "cancel":
        // It may be Run and Debug that has set the target running.
        if (this.session?.isRunning) this.session.interrupt();
        else this.running?.abort();
        break;
      case "clear":
        this.clear();
        break;
      case "openSource":
        void this.openSource(message.link);
        break;
      case "openView":
        this.tab.openView(message.view);
        break;
    }
  }

  /** Runs a line as if the user had followed a link to it. */
  submit(line: string): void {
    if (this.hasPage) this.tab.post({ type: "submit", line });
    else this.submitted = line;
  }

  /** Takes keys that were meant for the command line. */
  type(text: string): void {
    this.tab.post({ type: "typed", text });
  }

  /** Its tab has closed, but the session goes on. Output is kept for the next page that loads. */
  losePage(): void {
    this.hasPage = false;
    for (const shown of this.awaitingShown.splice(0)) shown();
  }

  /** Asks for something that may download, with the progress and the Cancel button of a command. */
  async study<M extends "report" | "parallelStacks">(method: M): Promise<Results[M]> {
    let result: unknown;
    await this.work(async (session, signal) => {
      const params = { download: this.tab.mayDownload() };
      result = await session.attempt({ method, params }, this.listener, signal);
    });
    return (result ?? { problem: "The debugger failed. The dump's editor says more." }) as Results[M];
  }

  showReport(report: Report): void {
    this.report = report;
    this.tab.post({ type: "report", report });
  }

  hint(text: string): void {
    this.tab.post({ type: "hint", text });
  }

  configure(settings: WindowSettings): void {
    this.settings = settings;
    this.scrollback.setLimit(settings.scrollback);
    this.tab.post({ type: "settings", settings });
  }

  fail(error: unknown): void {
    const message = error instanceof Error ? error.message : String(error);
    if (this.motion) this.end(message);
    else {
      this.ended.abort();
      this.setStatus({ phase: "failed", message });
    }
  }

  /** Lets go of the session, and keeps the output. */
  end(message: string): void {
    this.ended.abort();
    this.setStatus({ phase: "ended", message });
  }

  dispose(): void {
    this.isClosed = true;
    this.ended.abort();
    for (const shown of this.awaitingShown.splice(0)) shown();
  }

  private run(lines: string[]): Promise<void> {
    return this.work(async (session, signal) => {
      for (const line of lines) {
        const params = { line, download: this.tab.mayDownload() };
        await session.execute(params, this.listener, signal);
        if (signal.aborted) break;
      }
    });
  }

  /** Does something that the user can cancel, after whatever is running. */
  private work(job: (session: Session, signal: AbortSignal) => Promise<void>): Promise<void> {
    const start = async () => {
      if (!this.session || this.ended.signal.aborted) return;
      this.completing?.abort();
      this.running = new AbortController();
      this.setStatus({ phase: "busy", message: RUNNING });
      try {
        await job(this.session, this.running.signal);
        this.setStatus({ phase: "ready", prompt: this.prompt });
      } catch (error) {
        this.fail(error);
      }
    };
    return (this.lastWork = this.status.phase === "busy" ? this.lastWork.then(start) : start());
  }

  private async complete(asked: CompleteParams): Promise<void> {
    this.completing?.abort();
    const { signal } = (this.completing = new AbortController());
    try {
      const completions = await this.session?.complete(asked, this.listener, signal);
      if (completions && !signal.aborted) this.tab.post({ type: "completions", asked, completions });
    } catch (error) {
      this.fail(error);
    }
  }

  /** Shows in this window what the engine says during a request. */
  readonly listener: Listener = async (notification) => {
    switch (notification.method) {
      case "output":
        this.scrollback.append(notification.params.lines.map((line) => JSON.stringify(line)));
        await this.show(notification.params.lines);
        break;
      case "progress":
        this.showProgress(notification.params.message);
        break;
      case "action":
        if (notification.params.kind === "clear") this.clear();
        else if (notification.params.kind === "quit") this.tab.close();
        else this.tab.showSource(notification.params.path, notification.params.line);
        break;
      case "source":
        this.tab.showSource(notification.params.path, notification.params.line, notification.params.text);
        break;
      case "running":
      case "debug":
      case "stopped":
        // The session and the debug adapter pass these on.
        break;
    }
  };

  // The message stays in the page, because a notification would turn parts of a path into command links.
  private async openSource({ path, line }: SourceLink): Promise<void> {
    let opened: SourceOpened | undefined;
    await this.work(async (session, signal) => {
      opened = await session.openSource(
        { path, line, download: this.tab.mayDownload() },
        this.listener,
        signal,
      );
    });
    if (opened?.problem) this.hint(opened.problem);
  }

  /** An empty message takes back the one before. */
  private showProgress(message: string): void {
    const { phase } = this.status;
    if (phase === "loading") this.setStatus({ phase, message: message || this.opening });
    else if (phase === "busy") this.setStatus({ phase, message: message || RUNNING });
  }

  private show(lines: Line[]): Promise<void> {
    // A tool may still be using the session, and must not wait for a page that is gone.
    if (this.ended.signal.aborted || !this.hasPage) return Promise.resolve();
    if (!this.restoring) this.tab.post({ type: "output", lines });
    return new Promise((shown) => (this.restoring?.waiting ?? this.awaitingShown).push(shown));
  }

  private showSummary(summary: Summary): void {
    this.summary = summary;
    this.tab.post({ type: "summary", summary, motion: this.motion });
  }

  private showEverything(): void {
    this.hasPage = true;
    // What went to an earlier page will never be answered.
    for (const shown of this.awaitingShown.splice(0)) shown();
    this.tab.post({ type: "settings", settings: this.settings });
    if (this.summary) this.showSummary(this.summary);
    if (this.report) this.showReport(this.report);
    this.tab.post({ type: "clear" });
    if (this.restoring) this.restoring.nextLine = 0;
    else void this.restore();
  }

  private async restore(): Promise<void> {
    const { scrollback } = this;
    const progress = (this.restoring = { nextLine: 0, waiting: new Array<() => void>() });
    while (!this.isClosed) {
      const from = Math.max(progress.nextLine - scrollback.start, 0);
      const lines = scrollback.lines
        .slice(from, from + LINES_PER_RESTORE)
        .map((it) => JSON.parse(it) as Line);
      this.tab.post({ type: "restore", lines });
      progress.nextLine = scrollback.start + from + lines.length;
      if (progress.nextLine === scrollback.end) break;
      await nextTurn();
    }
    this.restoring = undefined;
    for (const shown of progress.waiting) shown();
    if (this.isClosed) return;
    this.setStatus(this.status);
    if (this.submitted !== undefined) this.submit(this.submitted);
    this.submitted = undefined;
  }

  private clear(): void {
    this.scrollback.clear();
    this.tab.post({ type: "clear" });
  }

  /** The debug view can change the thread too. */
  private setPrompt(prompt: string): void {
    if (prompt === this.prompt) return;
    this.prompt = prompt;
    if (this.status.phase === "ready") this.setStatus({ phase: "ready", prompt });
  }

  private setStatus(status: Status): void {
    // The first word on how a session has ended is the cause, and the rest its effects.
    if (this.status.phase !== "ended" && this.status.phase !== "failed") this.status = status;
    const isRunning = this.session?.isRunning && this.hasDump;
    this.tab.post({ type: "status", status: isRunning ? TARGET_RUNS : this.status });
  }
}
