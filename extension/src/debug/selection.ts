import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Dump, Panel } from "../dumps";
import { catchStrayKeys } from "./strayKeys";

/** Within a thread, a caller's id is higher than its callee's. */
export interface Place {
  threadId: number;
  frameId: number;
}

interface Cause {
  hasStop: boolean;
  isFromConsole: boolean;
}

interface Engine {
  select(frameId: number): void;
  isBusy(): boolean;
}

/** Each step is drawn, so a frame that is further away is not followed. */
const STEP_LIMIT = 100;
const PATIENCE_MS = 10_000;
/** In a stack without source, VS Code selects a thread and never a frame. */
const FRAME_PATIENCE_MS = 1000;
/** VS Code draws a stack a moment after it has selected the top frame. */
const REDRAW_MS = 400;
/** A webview gets the keyboard a moment after its tab is active. */
const HANDOVER_MS = 500;
const TICK_MS = 20;

/** Keeps the frame that VS Code has selected and the one that commands act on the same. */
export class Selection {
  private readonly subscription: vscode.Disposable;
  private readonly panel: Panel;
  private following = Promise.resolve();
  /** While there are any, it is not the user who moves VS Code's selection. */
  private unfinished = 0;
  private strayKeys?: vscode.Disposable;
  private handover?: NodeJS.Timeout;
  private moves = 0;
  /** How often the target has been set running, now and when the place that is being followed was given. */
  private runs = { now: 0, then: 0 };
  private hasStarted = false;
  private isDisposed = false;

  constructor(
    private readonly dump: Dump,
    private readonly view: vscode.DebugSession,
    private readonly engine: Engine,
  ) {
    this.panel = dump.panel;
    this.subscription = vscode.debug.onDidChangeActiveStackItem(() => {
      this.moves++;
      const shown = this.shown();
      if (shown && this.unfinished === 0) engine.select(shown.frameId);
    });
  }

  /** Goes to a place, after `announce` has sent the events, of which a stop takes VS Code to its thread. */
  follow(place: Place, announce: () => void, { hasStop, isFromConsole }: Cause): Promise<void> {
    this.unfinished++;
    const runs = this.runs.now;
    const go = async () => {
      if (this.isDisposed) return;
      this.runs.then = runs;
      const returnsToWindow = this.panel.active && this.hasStarted && !isFromConsole;
      this.hasStarted = true;
      if (returnsToWindow || isFromConsole) this.guardSource(returnsToWindow);
      const added = await this.stepAside();
      const moves = this.moves;
      announce();
      if (hasStop) {
        await this.until(
          () => this.moves > moves && vscode.debug.activeStackItem?.threadId === place.threadId,
        );
        await this.until(() => this.shown() !== undefined, FRAME_PATIENCE_MS);
        if (this.shown()?.frameId !== place.frameId) await this.until(() => false, REDRAW_MS);
      }
      await this.walkTo(place);
      if (added?.tabs.length === 0) await vscode.window.tabGroups.close(added);
      // VS Code gives the keyboard to the source, and the user was typing commands.
      if (isFromConsole) await run("workbench.panel.repl.view.focus");
      else if (returnsToWindow) {
        this.panel.reveal();
        await this.until(() => this.panel.active, FRAME_PATIENCE_MS);
      }
    };
    // A window that closes meanwhile leaves nothing to follow.
    const finished = this.following.then(go).catch(() => undefined);
    return (this.following = finished.then(() => {
      if (--this.unfinished > 0) return;
      clearTimeout(this.handover);
      this.handover = setTimeout(() => void this.strayKeys?.dispose(), isFromConsole ? 0 : HANDOVER_MS);
    }));
  }

  /** The target has left every place that is still to be reached. `announce` follows their events. */
  leave(announce: () => void): void {
    this.runs.now++;
    if (this.unfinished === 0) announce();
    else this.following = this.following.then(announce);
  }

  dispose(): void {
    this.isDisposed = true;
    this.subscription.dispose();
    this.strayKeys?.dispose();
  }

  /** Each move puts the keyboard in the source, where the user's next command would be an edit. */
  private guardSource(isForWindow: boolean): void {
    clearTimeout(this.handover);
    this.strayKeys?.dispose();
    this.strayKeys = catchStrayKeys((text) => {
      if (isForWindow) this.dump.window.type(text);
    });
  }

  /** VS Code opens source in the active group, where it would hide the command window. Returns any new group. */
  private async stepAside(): Promise<vscode.TabGroup | undefined> {
    if (!this.panel.active) return undefined;
    const isAlone = vscode.window.tabGroups.all.length === 1;
    await run(isAlone ? "workbench.action.newGroupRight" : "workbench.action.focusNextGroup");
    return isAlone ? vscode.window.tabGroups.all[1] : undefined;
  }

  /** VS Code has no call that selects a frame, only commands that go up or down by one. */
  private async walkTo({ threadId, frameId }: Place): Promise<void> {
    for (
      let from = this.shown();
      from?.threadId === threadId && from.frameId !== frameId;
      from = this.shown()
    ) {
      const start = from.frameId;
      if (Math.abs(frameId - start) > STEP_LIMIT) return;
      const step = Math.sign(frameId - start);
      await run(`workbench.action.debug.callStack${step > 0 ? "Down" : "Up"}`);
      await this.until(() => this.shown()?.frameId !== start);
      if (this.shown()?.frameId !== start + step) return;
    }
  }

  /** Time in which VS Code waits for the engine does not count. */
  private async until(holds: () => boolean, patience = PATIENCE_MS): Promise<void> {
    for (
      let waited = 0;
      !this.isDisposed && this.runs.then === this.runs.now && waited < patience;
      waited += this.engine.isBusy() ? 0 : TICK_MS
    ) {
      if (holds() && !this.engine.isBusy()) return;
      await pause(TICK_MS);
    }
  }

  private shown(): Place | undefined {
    const item = vscode.debug.activeStackItem;
    return item instanceof vscode.DebugStackFrame && item.session.id === this.view.id ? item : undefined;
  }
}

function run(command: string): Thenable<unknown> {
  return vscode.commands.executeCommand(command);
}
