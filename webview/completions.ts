import type { FromWebview } from "../extension/src/messages";
import type { CompleteParams, Completion, Completions } from "../extension/src/protocol";
import { element } from "./dom";

const WORD_END = /[\p{L}\d_:!@$./-]$/u;

/** Tab in the command line, and the list that it opens. The focus stays in the input, as in any combo box. */
export class CompletionList {
  private readonly list = element("ul");
  private readonly count = element("span");
  private readonly popup = element(
    "div",
    this.list,
    element("p", this.count, element("span", "Tab or arrows choose, Enter accepts, Esc closes")),
  );
  private shown?: Completions;
  private selected = -1;
  /** Whether the awaited answer is to a Tab, which may change the line, or only narrows the list. */
  private awaited?: "tab" | "narrowing";

  constructor(
    private readonly input: HTMLInputElement,
    private readonly post: (message: FromWebview) => void,
    private readonly hint: (text: string) => void,
  ) {
    this.popup.id = "completion";
    this.count.role = "status";
    Object.assign(this.list, { id: "completions", role: "listbox", ariaLabel: "Completions", tabIndex: -1 });
    Object.assign(input, { role: "combobox", ariaAutoComplete: "list" });
    input.setAttribute("aria-controls", this.list.id);
    input.closest("footer")?.append(this.popup);
    this.close();

    input.addEventListener("input", () => {
      const { line, cursor } = this.current;
      if (this.shown && this.selected < 0 && WORD_END.test(line.slice(0, cursor))) this.ask("narrowing");
      else this.close();
    });
    input.addEventListener("blur", () => this.close());
    input.addEventListener("pointerdown", () => this.close());
    this.popup.addEventListener("mousedown", (event) => event.preventDefault());
  }

  /** Whether the key was for the list. An empty line leaves Tab, and a closed list Shift+Tab, to move the focus. */
  handle({ key, shiftKey }: KeyboardEvent): boolean {
    if (!this.shown) {
      if (key !== "Tab" || shiftKey || this.input.value.trim() === "") return false;
      this.ask("tab");
    } else if (key === "ArrowDown" || (key === "Tab" && !shiftKey)) {
      this.step(1);
    } else if (key === "ArrowUp" || key === "Tab") {
      this.step(-1);
    } else if (key === "Escape") {
      this.close();
    } else {
      // Enter runs the line as it stands, unless it is choosing an item.
      const isChoice = key === "Enter" && this.selected >= 0;
      if (["Enter", "ArrowLeft", "ArrowRight", "Home", "End"].includes(key)) this.close();
      return isChoice;
    }
    return true;
  }

  receive(asked: CompleteParams, completions: Completions): void {
    const { awaited, current } = this;
    if (!awaited || asked.line !== current.line || asked.cursor !== current.cursor) return;
    this.close();
    const { items, range, isPartial } = completions;
    if (items.length === 0) {
      if (awaited === "tab") this.hint("Nothing completes this. Shift+Tab leaves the command line.");
      return;
    }
    if (awaited === "tab" && !isPartial) {
      const shared = sharedStart(items);
      if (items.length === 1 || shared.length > range.end - range.start) this.replace(range, shared);
      if (items.length === 1) return;
    }
    this.open(completions);
  }

  close(): void {
    this.shown = this.awaited = undefined;
    this.selected = -1;
    this.popup.hidden = true;
    this.list.replaceChildren();
    this.input.ariaExpanded = "false";
    this.input.removeAttribute("aria-activedescendant");
  }

  private get current(): CompleteParams {
    return { line: this.input.value, cursor: this.input.selectionEnd ?? 0 };
  }

  private ask(purpose: "tab" | "narrowing"): void {
    this.awaited = purpose;
    this.post({ type: "complete", asked: this.current });
  }

  private open(completions: Completions): void {
    const { items, isPartial } = (this.shown = completions);
    const options = items.map(({ text, kind, detail }, index) => {
      const option = element(
        "li",
        element("code", text),
        " ",
        element("span", detail),
        " ",
        element("small", kind),
      );
      Object.assign(option, { id: `completion-${index}`, role: "option", title: detail });
      option.addEventListener("click", () => {
        this.select(index);
        this.close();
      });
      return option;
    });
    this.list.replaceChildren(...options);
    this.popup.hidden = false;
    this.list.scrollTop = 0;
    this.input.ariaExpanded = "true";
    this.count.textContent = isPartial
      ? `${items.length} of the matches. Type more to narrow them.`
      : `${items.length} ${items.length === 1 ? "match" : "matches"}`;
  }

  private step(by: 1 | -1): void {
    const count = this.list.children.length;
    this.select(this.selected < 0 && by < 0 ? count - 1 : (this.selected + by + count) % count);
  }

  /** The line always shows the selected item, so typing on accepts it. */
  private select(index: number): void {
    const [item, option] = [this.shown?.items[index], this.list.children[index]];
    if (!this.shown || !item || !option) return;
    this.list.children[this.selected]?.removeAttribute("aria-selected");
    this.selected = index;
    this.awaited = undefined;
    option.ariaSelected = "true";
    option.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", option.id);
    this.replace(this.shown.range, item.text);
  }

  private replace({ start }: Completions["range"], text: string): void {
    const { cursor } = this.current;
    this.input.setRangeText(text, Math.min(start, cursor), cursor, "end");
  }
}

function sharedStart(items: Completion[]): string {
  const first = items[0]?.text ?? "";
  let start = "";
  for (const character of first) {
    if (!items.every(({ text }) => text.startsWith(start + character))) break;
    start += character;
  }
  return start;
}
