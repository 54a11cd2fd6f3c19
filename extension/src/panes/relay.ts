import type { Session } from "../engine/session";
import type { Listener } from "../engine/transport";
import type { FromPane, PaneCall, ToPane, Trail } from "./messages";

/** The tab that a memory or disassembly window lives in. */
export interface PaneTab {
  post(message: ToPane): void;
  setTitle(title: string): void;
  detach(): void;
}

/** The host's half of a window: passes its calls to the session, and keeps its trail in case it reloads. */
export class Relay {
  private readonly watching: { dispose(): void };
  /** Aborted when the page that asked is gone. */
  private page = new AbortController();

  constructor(
    private trail: Trail,
    private readonly session: Session,
    private readonly listener: Listener,
    private readonly tab: PaneTab,
  ) {
    this.watching = session.onDidChange(() => tab.post({ type: "changed" }));
    this.save(trail);
  }

  receive(message: FromPane): void {
    switch (message.type) {
      case "loaded":
        this.page.abort();
        this.page = new AbortController();
        this.tab.post({ type: "restore", trail: this.trail });
        break;
      case "call":
        void this.answer(message.call);
        break;
      case "save":
        this.save(message.trail);
        break;
      case "detach":
        this.tab.detach();
        break;
    }
  }

  dispose(): void {
    this.page.abort();
    this.watching.dispose();
  }

  private async answer(call: PaneCall): Promise<void> {
    const { signal } = this.page;
    const result = await this.session.attempt(call, this.listener, signal).catch(() => undefined);
    if (!signal.aborted) this.tab.post({ type: "answer", result });
  }

  private save(trail: Trail): void {
    this.trail = trail;
    this.tab.setTitle(trail.here.format === "code" ? "Disassembly" : "Memory");
  }
}
