import * as vscode from "vscode";
import type { CommandWindow } from "./commandWindow";
import type { Session } from "./engine/session";

/** What others need of a command window's tab. */
export interface Panel extends Pick<vscode.WebviewPanel, "active" | "reveal" | "onDidDispose"> {
  readonly onDidChangeViewState: vscode.Event<unknown>;
}

/** A dump, a trace or a live process that has opened. It lasts until its panel is disposed. */
export interface Dump {
  readonly uri: vscode.Uri;
  readonly name: string;
  readonly session: Session;
  readonly window: CommandWindow;
  readonly panel: Panel;
}

/** The open dumps, for the commands and views outside their editors. */
export class Dumps {
  /** In order of use, the latest last. */
  private dumps: Dump[] = [];
  private readonly activeChanged = new vscode.EventEmitter<Dump | undefined>();
  readonly onDidChangeActive = this.activeChanged.event;

  /** The one that was used last. */
  get active(): Dump | undefined {
    return this.dumps.at(-1);
  }

  /** The dump that a command is for. An editor's title bar passes its file, and the palette nothing. */
  find(file?: unknown): Dump | undefined {
    if (!(file instanceof vscode.Uri) || file.scheme === "webview-panel") return this.active;
    return this.dumps.findLast(({ uri }) => uri.toString() === file.toString());
  }

  inPanel(panel: Panel): Dump | undefined {
    return this.dumps.find((dump) => dump.panel === panel);
  }

  add(dump: Dump): void {
    const { panel } = dump;
    panel.onDidChangeViewState(() => {
      if (panel.active) this.activate(dump);
    });
    panel.onDidDispose(() => this.reorder(this.dumps.filter((it) => it !== dump)));
    this.reorder(panel.active ? [...this.dumps, dump] : [dump, ...this.dumps]);
  }

  activate(dump: Dump): void {
    if (this.dumps.includes(dump)) this.reorder([...this.dumps.filter((it) => it !== dump), dump]);
  }

  private reorder(dumps: Dump[]): void {
    const before = this.active;
    this.dumps = dumps;
    if (this.active === before) return;
    void vscode.commands.executeCommand("setContext", "windbg.dumpIsOpen", dumps.length > 0);
    this.activeChanged.fire(this.active);
  }
}

/** Shows a dump's editor, and runs a line there as if the user had followed a link to it. */
export function runIn({ panel, window }: Dump, line: string, { preserveFocus = false } = {}): void {
  panel.reveal(undefined, preserveFocus);
  window.submit(line);
}
