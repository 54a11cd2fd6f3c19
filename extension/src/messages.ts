/** What the extension host and the webview say to each other. */

import type { CompleteParams, Completions, Line, Link, Report, Summary } from "./protocol";

export type SourceLink = Extract<Link, { kind: "source" }>;

/** What the buttons in the summary open. */
export type View = "memory" | "disassembly" | "modules" | "debug" | "stacks";

export interface WindowSettings {
  scrollback: number;
  historySize: number;
}

export type Status =
  /** A session has `ended` if its target or its sidecar is gone. Its output stays. */
  | { phase: "loading" | "failed" | "ended"; message: string }
  | { phase: "busy"; message: string; targetIsRunning?: boolean }
  | { phase: "ready"; prompt: string };

/** A process runs forwards, and a trace both ways. */
export type Motion = "process" | "trace";

export type ToWebview =
  | { type: "settings"; settings: WindowSettings }
  | { type: "summary"; summary: Summary; motion?: Motion }
  /** It comes after the summary, if at all. */
  | { type: "report"; report: Report }
  | { type: "status"; status: Status }
  | { type: "output"; lines: Line[] }
  /** Earlier output, for a page that has just loaded. It is not answered. */
  | { type: "restore"; lines: readonly Line[] }
  /** A command from outside the page, to run like a link's. */
  | { type: "submit"; line: string }
  /** Keys that were meant for the command line while VS Code had moved the keyboard. `\b` is Backspace. */
  | { type: "typed"; text: string }
  /** The answer to a "complete", unless a later one or a command has overtaken it. */
  | { type: "completions"; asked: CompleteParams; completions: Completions }
  | { type: "hint"; text: string }
  | { type: "clear" };

export type FromWebview =
  /** The page is new and empty. That happens again when its tab moves to another window. */
  | { type: "loaded" }
  /** The answer to each "output", which paces the engine. */
  | { type: "shown" }
  | { type: "run"; line: string }
  | { type: "complete"; asked: CompleteParams }
  | { type: "cancel" }
  | { type: "clear" }
  | { type: "openView"; view: View }
  | { type: "openSource"; link: SourceLink };
