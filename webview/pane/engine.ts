import type { FromPane, PaneCall } from "../../extension/src/panes/messages";
import type { Results } from "../../extension/src/protocol";

type Result = Results[PaneCall["method"]];

export class EngineFailed extends Error {}

/** The session, as a page sees it. */
export class Engine {
  private readonly waiting: ((result: Result | undefined) => void)[] = [];

  constructor(private readonly post: (message: FromPane) => void) {}

  async ask<C extends PaneCall>(call: C): Promise<Results[C["method"]]> {
    this.post({ type: "call", call });
    const result = await new Promise<Result | undefined>((answer) => this.waiting.push(answer));
    if (!result) throw new EngineFailed("The debugger failed to read this. The dump's editor says more.");
    return result as Results[C["method"]];
  }

  receive(result: Result | undefined): void {
    this.waiting.shift()?.(result);
  }
}
