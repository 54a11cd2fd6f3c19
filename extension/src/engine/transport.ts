import type { Notification, Request, Response } from "../protocol";

/** Hears what the engine says during one request. A pending promise makes the engine hold back output. */
export type Listener = (notification: Notification) => Promise<void> | void;

/** A running engine that serves one request at a time, and any errands beside it. */
export interface Transport {
  /** For an engine in a process of its own, which can end between requests. Its message is whole sentences. */
  readonly ended?: Promise<EngineDied>;
  /** Rejects with `EngineDied` if the engine ends before it answers. */
  request(request: Request, listener: Listener): Promise<Response>;
  /** Asks the engine to stop the request in progress. */
  cancel(): void;
  /** Ends the engine, whatever it is doing. */
  kill(cause?: string): void;
}

export class EngineDied extends Error {
  constructor(
    message: string,
    /** The symbol or image file that the fatal request read last, if it read any. */
    readonly suspect?: string,
  ) {
    super(message);
  }
}

/** An error whose message is in our own words, with no path in it, so that a language model may read it too. */
export class Refusal extends Error {}
