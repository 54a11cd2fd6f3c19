import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Dump } from "../dumps";
import { EngineDied, type Listener } from "../engine/transport";
import type { DebugParams, Debugged, LineKind } from "../protocol";
import { isOffline } from "../settings";
import { type Place, Selection } from "./selection";

type Request = DebugParams["request"];
type Message = Debugged["messages"][number];

const CATEGORIES: Record<LineKind, string> = {
  text: "stdout",
  echo: "console",
  notice: "console",
  error: "stderr",
};

/** How long a target may take to break in and be let go. After that, its sidecar is told to end. */
const FAREWELL_MS = 1500;

/** The Debug Console never says that it is behind, so an endless command is slowed to what it can draw. */
const PAUSE_PER_LINE_MS = 0.2;

/** Carries VS Code's requests to the debug adapter in a session's engine. */
export class Adapter extends vscode.Disposable implements vscode.DebugAdapter {
  private readonly sent = new vscode.EventEmitter<vscode.DebugProtocolMessage>();
  readonly onDidSendMessage = this.sent.event;
  private readonly unanswered = new Map<Request, AbortController>();
  private readonly selection: Selection;
  private readonly subscriptions: vscode.Disposable;
  private lastSeq = 0;
  private readonly foreignRevisions = new Set<number>();
  private isConfigured = false;
  private hasEnded = false;

  constructor(
    private readonly dump: Dump,
    view: vscode.DebugSession,
    /** Ends the target if the debug session started it. One that an editor opened goes on. */
    private readonly release: () => Promise<void> | void,
  ) {
    super(() => void this.end());
    this.selection = new Selection(dump, view, {
      select: (frameId) => void this.tell("selectFrame", { frameId }),
      isBusy: () => this.unanswered.size > 0,
    });
    this.subscriptions = vscode.Disposable.from(
      this.selection,
      // The session tells of a revision just before it answers the request that made it.
      dump.session.onDidChange(({ revision }) => {
        this.foreignRevisions.add(revision);
        setImmediate(() => {
          if (this.foreignRevisions.delete(revision) && this.isConfigured) void this.tell("refresh");
        });
      }),
      dump.session.onDidRun((isRunning) => {
        if (isRunning) this.selection.leave(() => this.announceRun());
      }),
      dump.panel.onDidDispose(() => this.terminate()),
    );
    void dump.session.ended?.then((death) => this.terminate(death));
  }

  handleMessage(message: vscode.DebugProtocolMessage): void {
    const request = message as Request;
    if (request.command === "cancel") {
      const { requestId } = request.arguments as { requestId?: number };
      for (const [{ seq }, cancellation] of this.unanswered) if (seq === requestId) cancellation.abort();
      this.respond(request, { success: true });
    } else if (request.command === "pause" && this.dump.session.state?.canRun) {
      this.dump.session.interrupt();
      this.respond(request, { success: true });
    } else if (request.command === "disconnect") {
      void this.disconnect(request);
    } else {
      this.isConfigured ||= request.command === "configurationDone";
      void this.answer(request);
    }
  }

  private async end(): Promise<void> {
    if (this.hasEnded) return;
    this.hasEnded = true;
    for (const cancellation of this.unanswered.values()) cancellation.abort();
    this.subscriptions.dispose();
    await this.release();
  }

  private async disconnect(request: Request): Promise<void> {
    if (this.dump.session.state?.canRun) {
      this.isConfigured = false;
      this.dump.session.interrupt();
      await Promise.race([this.ask(request), pause(FAREWELL_MS)]);
    }
    await this.end();
    this.respond(request, { success: true });
  }

  private async answer(request: Request): Promise<void> {
    const progress = { isAnswered: false };
    const deliver = (messages: Message[]) => {
      for (const response of messages.filter(({ type }) => type === "response")) {
        suitVsCode(request.command, response.body);
        this.send(response);
        progress.isAnswered = true;
      }
      this.announce(messages, request.command === "evaluate");
    };
    deliver(await this.ask(request, deliver));
    if (progress.isAnswered) return;
    this.respond(request, { success: false, message: "The debugger was stopped before it answered." });
  }

  /** A request that VS Code did not make, and whose response it must not get. */
  private async tell(command: string, args?: object): Promise<void> {
    const deliver = (messages: Message[]) => this.announce(messages, false);
    deliver(await this.ask({ seq: 0, command, arguments: args }, deliver));
  }

  /** `deliver` gets the messages that precede a run. */
  private async ask(request: Request, deliver?: (messages: Message[]) => void): Promise<Message[]> {
    if (this.hasEnded) return [];
    const cancellation = new AbortController();
    this.unanswered.set(request, cancellation);
    const { session, window } = this.dump;
    const listener: Listener = async (notification) => {
      if (notification.method === "debug") deliver?.(notification.params.messages);
      // The command window is the record of all that a target does.
      const isRecorded =
        notification.method === "output" && session.state?.canRun && request.command !== "evaluate";
      await Promise.all([this.listener(notification), isRecorded && window.listener(notification)]);
    };
    try {
      const params = { request, download: !isOffline() };
      // A disconnect has broken in, and waits for the stop.
      const answer = await (request.command === "disconnect"
        ? session.attempt({ method: "debug", params }, listener, cancellation.signal)
        : session.debug(params, listener, cancellation.signal));
      // A restart is a revision too, and to refresh after it would only repeat the fatal request.
      this.foreignRevisions.delete((answer ? answer.state : session.state)?.revision ?? 0);
      return answer?.messages ?? [];
    } catch (error) {
      this.terminate(error instanceof EngineDied ? error : undefined);
      return [];
    } finally {
      this.unanswered.delete(request);
    }
  }

  private announce(messages: Message[], isFromConsole: boolean): void {
    const events = messages.filter(({ type }) => type === "event");
    const place = events.find(({ event }) => event === "frameSelected")?.body as Place | undefined;
    const send = () => events.forEach((event) => this.send(event));
    const hasStop = events.some(({ event }) => event === "stopped");
    if (place) void this.selection.follow(place, send, { hasStop, isFromConsole });
    else send();
  }

  private announceRun(): void {
    const threadId = vscode.debug.activeStackItem?.threadId ?? 0;
    this.send({ type: "event", event: "continued", body: { threadId, allThreadsContinued: true } });
  }

  private readonly listener: Listener = async (notification) => {
    const { method, params } = notification;
    if (method === "output") {
      for (const { kind, spans } of params.lines) {
        const output = `${spans.map((span) => span.text).join("")}\n`;
        this.send({ type: "event", event: "output", body: { category: CATEGORIES[kind], output } });
      }
      await pause(params.lines.length * PAUSE_PER_LINE_MS);
    } else if (method === "progress") {
      // Unlike a notification, the status bar runs no command that its text names.
      vscode.window.setStatusBarMessage(params.message, 2000);
    } else if (method === "action" && params.kind === "clear") {
      await vscode.commands.executeCommand("workbench.debug.panel.action.clearReplAction");
    } else if (method === "source" || (method === "action" && params.kind === "openSource")) {
      await this.dump.window.listener(notification);
    }
  };

  private terminate(death?: Error): void {
    if (this.hasEnded) return;
    if (death && this.dump.session.target.connection) {
      this.dump.window.fail(death);
      this.send({
        type: "event",
        event: "output",
        body: { category: "stderr", output: `${death.message}\n` },
      });
      // What the sidecar said stays out of a notification, which would make links of it.
      void vscode.window.showErrorMessage("Debugging has stopped: the sidecar ended unexpectedly.");
    }
    this.send({ type: "event", event: "terminated" });
    this.dispose();
  }

  private respond({ seq, command }: Request, outcome: { success: boolean; message?: string }): void {
    this.send({ type: "response", ...{ request_seq: seq, command, body: {} }, ...outcome });
  }

  private send(message: Message): void {
    this.sent.fire({ ...message, seq: ++this.lastSeq });
  }
}

function suitVsCode(command: string, body: unknown): void {
  if (command === "initialize") {
    // It would read a stack in two parts half a second apart, and redraw it under a walk. It pages anyway.
    delete (body as { supportsDelayedStackTraceLoading?: boolean }).supportsDelayedStackTraceLoading;
  } else if (command === "completions") {
    // It needs no start, and hides an item whose start counts from one as the protocol says.
    for (const target of (body as { targets?: { start?: number }[] }).targets ?? []) delete target.start;
  }
}
