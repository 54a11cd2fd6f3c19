import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Dump } from "../dumps";
import type { Listener } from "../engine/transport";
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

/** The Debug Console never says that it is behind, so an endless command is slowed to what it can draw. */
const PAUSE_PER_LINE_MS = 0.2;

/** Carries VS Code's requests to the debug adapter in a dump's engine. */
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
    onEnd: () => void,
  ) {
    super(onEnd);
    this.selection = new Selection(dump.panel, view, {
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
      dump.panel.onDidDispose(() => this.terminate()),
    );
  }

  handleMessage(message: vscode.DebugProtocolMessage): void {
    const request = message as Request;
    if (request.command === "cancel") {
      const { requestId } = request.arguments as { requestId?: number };
      for (const [{ seq }, cancellation] of this.unanswered) if (seq === requestId) cancellation.abort();
      this.respond(request, { success: true });
    } else if (request.command === "disconnect") {
      this.dispose();
      this.respond(request, { success: true });
    } else {
      this.isConfigured ||= request.command === "configurationDone";
      void this.answer(request);
    }
  }

  /** The dump's session goes on. */
  override dispose(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    for (const cancellation of this.unanswered.values()) cancellation.abort();
    this.subscriptions.dispose();
    super.dispose();
  }

  private async answer(request: Request): Promise<void> {
    const [response, ...events] = await this.ask(request);
    if (response) suitVsCode(request.command, response.body);
    if (response) this.send(response);
    else this.respond(request, { success: false, message: "The debugger was stopped before it answered." });
    await this.announce(events, request.command === "evaluate");
  }

  /** A request that VS Code did not make, and whose response it must not get. */
  private async tell(command: string, args?: object): Promise<void> {
    const [, ...events] = await this.ask({ seq: 0, command, arguments: args });
    await this.announce(events, false);
  }

  private async ask(request: Request): Promise<Message[]> {
    if (this.hasEnded) return [];
    const cancellation = new AbortController();
    this.unanswered.set(request, cancellation);
    try {
      const { session } = this.dump;
      const params = { request, download: !isOffline() };
      const answer = await session.attempt({ method: "debug", params }, this.listener, cancellation.signal);
      // A restart is a revision too, and to refresh after it would only repeat the fatal request.
      this.foreignRevisions.delete((answer ? answer.state : session.state)?.revision ?? 0);
      return answer?.messages ?? [];
    } catch {
      this.terminate();
      return [];
    } finally {
      this.unanswered.delete(request);
    }
  }

  private async announce(events: Message[], isFromConsole: boolean): Promise<void> {
    const place = events.find(({ event }) => event === "frameSelected")?.body as Place | undefined;
    const send = () => events.forEach((event) => this.send(event));
    const hasStop = events.some(({ event }) => event === "stopped");
    if (place) await this.selection.follow(place, send, { hasStop, isFromConsole });
    else send();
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
    } else if (method === "action" && params.kind === "openSource") {
      await this.dump.window.listener(notification);
    }
  };

  private terminate(): void {
    if (!this.hasEnded) this.send({ type: "event", event: "terminated" });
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
