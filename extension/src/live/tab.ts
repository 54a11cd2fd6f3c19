import * as vscode from "vscode";
import type { CommandWindow } from "../commandWindow";
import type { Panel } from "../dumps";
import type { ToWebview } from "../messages";

const VIEW_TYPE = "windbg.commandWindow";

/** The tab of a live session's command window. The user can close it and open it again, and the session goes on. */
export class LiveTab implements Panel {
  private readonly disposed = new vscode.EventEmitter<void>();
  /** Fires when the session ends. The tab stays, for its output. */
  readonly onDidDispose = this.disposed.event;
  private readonly viewStateChanged = new vscode.EventEmitter<unknown>();
  readonly onDidChangeViewState = this.viewStateChanged.event;
  private panel?: vscode.WebviewPanel;

  constructor(
    private readonly title: string,
    private readonly window: () => CommandWindow,
    private readonly load: (panel: vscode.WebviewPanel) => void,
  ) {}

  get active(): boolean {
    return this.panel?.active ?? false;
  }

  get column(): vscode.ViewColumn | undefined {
    return this.panel?.viewColumn;
  }

  reveal(viewColumn?: vscode.ViewColumn, preserveFocus = false): void {
    if (this.panel) {
      this.panel.reveal(viewColumn, preserveFocus);
      return;
    }
    const place = { viewColumn: viewColumn ?? vscode.ViewColumn.Beside, preserveFocus };
    this.panel = vscode.window.createWebviewPanel(VIEW_TYPE, this.title, place, {
      retainContextWhenHidden: true,
    });
    this.panel.onDidChangeViewState((change) => this.viewStateChanged.fire(change));
    this.panel.onDidDispose(() => {
      this.panel = undefined;
      this.window().losePage();
    });
    this.load(this.panel);
  }

  post(message: ToWebview): void {
    void this.panel?.webview.postMessage(message);
  }

  announceEnd(): void {
    this.disposed.fire();
    this.disposed.dispose();
  }

  close(): void {
    this.panel?.dispose();
  }
}
