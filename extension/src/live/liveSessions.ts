import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Dump, Dumps } from "../dumps";
import type { Sessions } from "../engine/sessions";
import { createWindow, showWindow } from "../windowPanel";
import { LiveTab } from "./tab";
import { targetOf } from "./target";

interface Started {
  dump: Dump;
  /** Resolves once the sidecar has let go of the target, and is gone. */
  release: () => Promise<void>;
}

/** The sessions that launch configurations start, each with a command window. */
export class LiveSessions {
  private readonly byView = new WeakMap<vscode.DebugSession, Dump>();
  /** Those whose sessions are over. The next session takes their place. */
  private readonly leftovers: LiveTab[] = [];

  constructor(
    private readonly dist: vscode.Uri,
    private readonly sessions: Sessions,
    private readonly dumps: Dumps,
  ) {}

  shownIn(view: vscode.DebugSession | undefined): Dump | undefined {
    return view && this.byView.get(view);
  }

  /** Resolves at the target's first stop. Rejects with a message fit to show. */
  async start(view: vscode.DebugSession): Promise<Started> {
    const target = targetOf(view.configuration);
    const uri = vscode.Uri.from({ scheme: "wdbg-live", path: randomUUID() });
    const tab: LiveTab = new LiveTab(
      `WinDBG: ${view.name}`,
      () => window,
      (panel) => showWindow(this.dist, this.sessions, window, panel),
    );
    const window = createWindow(
      uri,
      { post: (message) => tab.post(message), close: () => void vscode.debug.stopDebugging(view) },
      "Starting…",
    );
    window.losePage();

    const opening: { dump?: Dump } = {};
    const options = {
      location: vscode.ProgressLocation.Notification,
      title: "Starting to debug…",
      cancellable: true,
    };
    const opened = window.open(async (ended) => {
      const attached = await this.sessions.connect(target, window, ended);
      const name = (attached.summary.isKernel ? null : attached.summary.process) ?? view.name;
      opening.dump = { uri, name, session: attached.session, window, panel: tab };
      return attached;
    });
    await withProgressIfSlow(options, opened, () => window.fail("Debugging was cancelled."));
    const { dump } = opening;
    if (!dump?.window.hasDump) throw new Error(window.failure ?? "The sidecar ended as it started.");

    this.byView.set(view, dump);
    this.dumps.add(dump);
    this.dumps.activate(dump);
    this.sessions.focus(window);
    if (view.configuration.showCommandWindow !== false) tab.reveal(this.leftovers.at(-1)?.column, true);
    for (const leftover of this.leftovers.splice(0)) leftover.close();

    const release = async () => {
      window.end(dump.session.state?.ending ?? "Debugging has stopped.");
      tab.announceEnd();
      this.leftovers.push(tab);
      await dump.session.ended;
    };
    return { dump, release };
  }
}

const SLOW_MS = 2000;

async function withProgressIfSlow(
  options: vscode.ProgressOptions,
  work: Promise<void>,
  cancel: () => void,
): Promise<void> {
  const start = Date.now();
  const timer = setTimeout(() => {
    void vscode.window.withProgress(options, (progress, token) => {
      token.onCancellationRequested(cancel);
      // A kernel that will never answer looks like one that is still starting, but for the time.
      const show = () => progress.report({ message: `${Math.round((Date.now() - start) / 1000)} s` });
      const clock = setInterval(show, 1000);
      return work.finally(() => clearInterval(clock));
    });
  }, SLOW_MS);
  await work.finally(() => clearTimeout(timer));
}
