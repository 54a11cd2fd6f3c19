import { byId, consume, isComposing } from "./dom";
import { type Match, Matches } from "./matches";
import type { Output } from "./output";
import { rangeOf } from "./row";

/** The find bar. VS Code's own searches only the page, which holds a fraction of the output. */
export class Find {
  private readonly bar = byId("find");
  private readonly input = byId("find-text", HTMLInputElement);
  private matches?: Matches;
  private index = 0;
  private current?: Match;

  constructor(
    private readonly output: Output,
    private readonly onClose: () => void,
  ) {
    output.onRender = () => this.highlight();
    this.input.addEventListener("input", () => this.search());
    this.bar.addEventListener("keydown", (event) => this.onKey(event));
    byId("find-next").addEventListener("click", () => this.step(1));
    byId("find-previous").addEventListener("click", () => this.step(-1));
    byId("find-close").addEventListener("click", () => this.close());
  }

  get isOpen(): boolean {
    return !this.bar.hidden;
  }

  open(): void {
    const selected = this.output.selectedText();
    if (selected && !selected.includes("\n")) this.input.value = selected;
    this.bar.hidden = false;
    this.input.focus();
    this.input.select();
    this.search();
  }

  close(): void {
    this.bar.hidden = true;
    this.matches = this.current = undefined;
    this.highlight();
    this.onClose();
  }

  step(by: 1 | -1): void {
    const total = this.matches?.total;
    if (!total) return;
    this.select((this.index + by + total) % total);
    this.reveal();
  }

  /** Counts again after the output has changed, without scrolling. */
  refresh(): void {
    if (!this.isOpen) return;
    const { value } = this.input;
    this.matches = value === "" ? undefined : new Matches(value, this.output.scrollback);
    this.select(this.matches?.nearest(this.current?.number ?? this.output.firstVisible) ?? 0);
  }

  private search(): void {
    this.refresh();
    this.reveal();
  }

  private select(index: number): void {
    this.index = index;
    this.current = this.matches?.at(index);
    const total = this.matches?.total;
    const place = total
      ? `${(index + 1).toLocaleString("en")} of ${total.toLocaleString("en")}`
      : "No results";
    byId("find-count").textContent = place;
    this.bar.classList.toggle("missing", total === 0);
    this.highlight();
  }

  private reveal(): void {
    if (!this.current) return;
    this.output.reveal(this.current.number);
    const box = this.rangesOf([this.current])[0]?.getBoundingClientRect();
    const { viewport } = this.output;
    if (box && (box.left < 0 || box.right > viewport.clientWidth)) {
      viewport.scrollLeft += box.left - viewport.clientWidth / 2;
    }
  }

  private highlight(): void {
    const all = [...this.output.rows.keys()].flatMap((number) => this.matches?.inLine(number) ?? []);
    const highlight = new Highlight();
    for (const range of this.rangesOf(all)) highlight.add(range);
    CSS.highlights.set("match", highlight);
    CSS.highlights.set("current-match", new Highlight(...this.rangesOf(this.current ? [this.current] : [])));
  }

  private rangesOf(matches: Match[]): Range[] {
    return matches.flatMap(({ number, start, end }) => {
      const row = this.output.rows.get(number);
      return row ? [rangeOf(row, start, end)] : [];
    });
  }

  private onKey(event: KeyboardEvent): void {
    if (isComposing(event)) return;
    if (event.key === "Escape") this.close();
    else if (event.key === "Enter" && event.target === this.input) this.step(event.shiftKey ? -1 : 1);
    else return;
    consume(event);
  }
}
