/** What the extension host and the page of a memory or disassembly window say to each other. */

import type { Address, Call, MemoryFormat, Results } from "../protocol";

export type Format = MemoryFormat | "code";

/** Somewhere that the user has gone. */
export interface Place {
  format: Format;
  expression: string;
  /** What the expression last came to. */
  target?: Address;
  /** The first row in view. */
  top?: Address;
}

/** All that a page needs in order to carry on after a reload. */
export interface Trail {
  back: Place[];
  here: Place;
  forward: Place[];
}

export type PaneCall = Extract<Call, { method: "resolve" | "findMemory" | "memory" | "code" }>;

export type ToPane =
  | { type: "restore"; trail: Trail }
  /** Answers come in the order of their calls. There is no result if the debugger failed. */
  | { type: "answer"; result: Results[PaneCall["method"]] | undefined }
  | { type: "changed" };

export type FromPane =
  { type: "loaded" } | { type: "call"; call: PaneCall } | { type: "save"; trail: Trail } | { type: "detach" };

/** Where each kind of window starts. */
export const STACK_POINTER = "@$csp";
export const CURRENT_INSTRUCTION = "@$scopeip";
