import type { FromWebview, Status } from "../extension/src/messages";
import { CompletionList } from "./completions";
import { byId, consume, isComposing } from "./dom";
import { History } from "./history";

const MAX_LENGTH = 2048;
const DISABLED = { failed: "No dump is loaded", ended: "The session has ended" };

/** The prompt and its input. Typed and linked commands both go through `run`. */
export class CommandLine {
  readonly input = byId("command", HTMLInputElement);
  readonly history = new History();
  readonly completions: CompletionList;
  private phase: Status["phase"] = "loading";
  private targetIsRunning = false;

  constructor(
    private readonly post: (message: FromWebview) => void,
    private readonly onRun: () => void,
  ) {
    this.completions = new CompletionList(this.input, post, (text) => this.hint(text));
    this.input.addEventListener("keydown", (event) => this.onKey(event));
    this.input.addEventListener("paste", (event) => this.onPaste(event));
    this.input.addEventListener("input", () => this.hint(""));
    byId("cancel").addEventListener("click", () => this.cancel());
  }

  get busy(): boolean {
    return this.phase === "busy";
  }

  setStatus(status: Status): void {
    const wasDisabled = this.input.disabled;
    if (this.busy && status.phase !== "busy") this.hint("");
    this.phase = document.body.dataset.phase = status.phase;
    this.targetIsRunning = status.phase === "busy" && status.targetIsRunning === true;
    this.input.disabled = status.phase !== "ready" && status.phase !== "busy";
    byId("output").ariaBusy = String(this.busy);
    if (status.phase === "ready") {
      byId("prompt").textContent = status.prompt;
      this.input.placeholder = "Type a WinDbg command, or .help. Tab completes";
    } else if (status.phase === "busy") {
      byId("progress").textContent = status.message;
      byId("cancel-label").textContent = this.targetIsRunning ? "Break" : "Cancel";
      this.input.placeholder = "";
    } else {
      this.input.placeholder = status.phase === "loading" ? status.message : DISABLED[status.phase];
    }
    if (wasDisabled && document.hasFocus()) this.input.focus();
  }

  /** Whether the command was accepted. If not, the hint says why. */
  run(line: string): boolean {
    if (this.targetIsRunning) this.hint("The target is running. Press Esc to break in, and then Enter.");
    else if (this.busy) this.hint("A command is still running. Wait for it, or press Esc to cancel it.");
    if (this.phase !== "ready") return false;
    const { length } = Array.from(line);
    if (length > MAX_LENGTH) {
      this.hint(
        `This command has ${length.toLocaleString("en")} characters. The limit is ${MAX_LENGTH.toLocaleString("en")}.`,
      );
      return false;
    }
    this.history.add(line);
    this.completions.close();
    this.hint("");
    this.setStatus({ phase: "busy", message: "Running…" });
    this.post({ type: "run", line });
    // A command from the modules view leaves the focus there.
    if (document.hasFocus()) this.input.focus();
    this.onRun();
    return true;
  }

  /** Takes a key that was pressed elsewhere. */
  type(text: string): void {
    if (text === "\n") this.enter();
    else if (text === "\b") this.input.value = this.input.value.replace(/.$/u, "");
    else this.input.value += text;
  }

  cancel(): void {
    byId("progress").textContent = this.targetIsRunning ? "Breaking in…" : "Cancelling…";
    this.post({ type: "cancel" });
    this.input.focus();
  }

  /** Shows a sentence above the input until the user next types or runs something. */
  hint(text: string): void {
    byId("hint").textContent = text;
  }

  private enter(): void {
    if (this.run(this.input.value)) this.input.value = "";
  }

  private onKey(event: KeyboardEvent): void {
    if (isComposing(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (this.phase === "ready" && this.completions.handle(event)) {
      consume(event);
    } else if (event.key === "Enter") {
      consume(event);
      this.enter();
    } else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
      consume(event);
      const { value } = this.input;
      this.input.value = this.history.recall(event.key === "ArrowUp" ? 1 : -1, value) ?? value;
    }
  }

  /** The browser would run pasted lines together into one wrong command, so they become a chain. */
  private onPaste(event: ClipboardEvent): void {
    const lines = event.clipboardData?.getData("text/plain").split(/[\r\n]+/) ?? [];
    if (lines.length < 2) return;
    event.preventDefault();
    this.completions.close();
    const chain = lines
      .map((line) => line.trim())
      .filter(Boolean)
      .join("; ");
    const { selectionStart, selectionEnd } = this.input;
    this.input.setRangeText(chain, selectionStart ?? 0, selectionEnd ?? 0, "end");
  }
}
