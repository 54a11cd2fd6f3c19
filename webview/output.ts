import type { Line } from "../extension/src/protocol";
import { plainText, Scrollback } from "../extension/src/scrollback";
import { byId } from "./dom";
import { Layout, wraps } from "./layout";
import { columnAt, createRow } from "./row";

/** Rows kept on each side of the visible ones, so that scrolling and Tab find them ready. */
const OVERSCAN = 40;

/**
 * The scrollback on screen. Only lines near the viewport have rows, and margins stand in for the rest.
 * The first line, the last and both ends of the selection keep theirs too, so the browser's own selection
 * can span any distance; the text between its ends comes from the scrollback.
 */
export class Output {
  readonly scrollback = new Scrollback(Infinity);
  readonly viewport = byId("output");
  /** Called after rows have come or gone. */
  onRender?: () => void;

  private readonly container = byId("rows");
  /** The rows in the page by line number, in order. */
  private mounted = new Map<number, HTMLElement>();
  private readonly layout = new Layout();
  /** As wide as a hundred characters. */
  private readonly ruler = byId("ruler");
  private rowHeight = 1;
  private widest = 0;
  /** Whether the view keeps to the newest line. */
  private following = true;
  private lastScrollTop = 0;
  private renderDue = false;
  /** Waits for the next layout, since a tab that opens in the background cannot scroll yet. */
  private revealDue = false;

  constructor() {
    this.viewport.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => this.renderSoon()).observe(this.viewport);
    // VS Code applies a new theme or font by restyling the root element.
    new MutationObserver(() => this.renderSoon()).observe(document.documentElement, { attributes: true });
  }

  get rows(): ReadonlyMap<number, HTMLElement> {
    return this.mounted;
  }

  append(lines: readonly Line[]): void {
    for (const line of lines) {
      if (!wraps(line)) this.widest = Math.max(this.widest, plainText(line).length);
    }
    this.scrollback.append(lines);
    this.renderSoon();
  }

  setLimit(limit: number): void {
    this.scrollback.setLimit(limit);
    this.renderSoon();
  }

  clear(): void {
    this.scrollback.clear();
    this.widest = 0;
    this.follow();
  }

  follow(): void {
    this.render();
    this.following = true;
    this.viewport.scrollLeft = 0;
    this.render();
  }

  /** Scrolls back, if need be, to where the last command's output begins. */
  revealLastCommand(): void {
    this.revealDue = true;
    this.render();
  }

  /** Brings a line to the middle of the view, unless it is well inside it. */
  reveal(number: number): void {
    this.render();
    const top = this.topOf(number);
    const { scrollTop, clientHeight } = this.viewport;
    const margin = 2 * this.rowHeight;
    const inside = top >= scrollTop + margin && top <= scrollTop + clientHeight - margin;
    if (!inside) this.scrollTo(top - clientHeight / 2);
  }

  scrollPages(pages: number): void {
    this.scrollTo(this.viewport.scrollTop + pages * (this.viewport.clientHeight - this.rowHeight));
  }

  get firstVisible(): number {
    return this.layout.lineAt(this.viewport.scrollTop / this.rowHeight);
  }

  selectAll(): void {
    this.viewport.focus();
    getSelection()?.selectAllChildren(this.container);
  }

  allText(): string {
    return this.scrollback.lines.map(plainText).join("\n");
  }

  /** The selected output, or nothing if the selection is elsewhere. */
  selectedText(): string | undefined {
    const ends = this.selectionEnds();
    if (!ends) return undefined;
    const [from, to] = ends;
    const texts: string[] = [];
    for (let number = from.number; number <= to.number; number++) {
      const line = this.scrollback.at(number);
      const start = number === from.number ? from.column : 0;
      if (line) texts.push(plainText(line).slice(start, number === to.number ? to.column : undefined));
    }
    return texts.join("\n");
  }

  private selectionEnds(): [Position, Position] | undefined {
    const selection = getSelection();
    if (!selection?.rangeCount) return undefined;
    const range = selection.getRangeAt(0);
    const selected = [...this.mounted].filter(([, row]) => range.intersectsNode(row));
    const [first, last] = [selected.at(0), selected.at(-1)];
    if (!first || !last) return undefined;
    return [
      { number: first[0], column: columnAt(first[1], range.startContainer, range.startOffset) },
      { number: last[0], column: columnAt(last[1], range.endContainer, range.endOffset) },
    ];
  }

  private topOf(number: number): number {
    return this.layout.rowOf(number) * this.rowHeight;
  }

  private scrollTo(top: number): void {
    this.viewport.scrollTop = top;
    this.render();
  }

  private renderSoon(): void {
    if (this.renderDue) return;
    this.renderDue = true;
    requestAnimationFrame(() => {
      this.renderDue = false;
      this.render();
    });
  }

  private render(): void {
    // A hidden tab has no layout, and would read as scrolled to the top.
    if (this.viewport.clientHeight === 0) return;
    this.layOut();
    this.mount(this.wantedLines());
    this.onRender?.();
  }

  /** Sizes the container, and keeps the view on the newest line or on the lines being read. */
  private layOut(): void {
    const { viewport, container, scrollback } = this;
    const { scrollTop } = viewport;
    if (scrollTop !== this.lastScrollTop) {
      this.following = viewport.scrollHeight - viewport.clientHeight - scrollTop < this.rowHeight / 2;
    }
    const anchor = this.firstVisible;
    const anchorTop = this.topOf(anchor);
    const style = getComputedStyle(container);
    const width = viewport.clientWidth - 2 * parseFloat(style.paddingLeft);
    const columns = Math.max(Math.floor((100 * width) / this.ruler.offsetWidth) - 1, 20);
    this.layout.update(scrollback, columns);
    container.style.setProperty("--wrap-width", `${columns + 0.5}ch`);
    // Whole pixels, or rounding would add up over the lines that have no row.
    this.rowHeight = Math.round(parseFloat(style.fontSize) * 1.4);
    container.style.setProperty("--row-height", `${this.rowHeight}px`);
    container.style.height = `${this.topOf(scrollback.end)}px`;
    container.style.minWidth = `${this.widest}ch`;

    if (this.following) viewport.scrollTop = viewport.scrollHeight;
    else if (anchor < scrollback.start) viewport.scrollTop = 0;
    else if (this.topOf(anchor) !== anchorTop)
      viewport.scrollTop = scrollTop + this.topOf(anchor) - anchorTop;

    const echo = this.revealDue ? scrollback.lines.findLastIndex((line) => line.kind === "echo") : -1;
    this.revealDue = false;
    if (echo >= 0 && this.topOf(scrollback.start + echo) < viewport.scrollTop) {
      viewport.scrollTop = this.topOf(scrollback.start + echo);
      this.following = false;
    }
    this.lastScrollTop = viewport.scrollTop;
  }

  private wantedLines(): Map<number, Line> {
    const first = this.firstVisible - OVERSCAN;
    const length = Math.ceil(this.viewport.clientHeight / this.rowHeight) + 2 * OVERSCAN;
    const focused = [...this.mounted].filter(([, row]) => row.contains(document.activeElement));
    const wanted = [
      ...Array.from({ length }, (_, index) => first + index),
      this.scrollback.start,
      this.scrollback.end - 1,
      ...(this.selectionEnds() ?? []).map(({ number }) => number),
      ...focused.map(([number]) => number),
    ];
    const lines = new Map<number, Line>();
    for (const number of wanted.sort((a, b) => a - b)) {
      const line = this.scrollback.at(number);
      if (line) lines.set(number, line);
    }
    return lines;
  }

  /** Rows that stay are never moved in the tree, since that would lose their selection and focus. */
  private mount(wanted: Map<number, Line>): void {
    const before = this.mounted;
    for (const [number, row] of before) if (!wanted.has(number)) row.remove();
    this.mounted = new Map();
    let previous: { number: number; row?: HTMLElement } = { number: this.scrollback.start - 1 };
    for (const [number, line] of wanted) {
      const row = before.get(number) ?? createRow(line);
      if (!row.isConnected) {
        this.container.insertBefore(row, previous.row ? previous.row.nextSibling : this.container.firstChild);
      }
      row.style.marginTop = `${this.topOf(number) - this.topOf(previous.number + 1)}px`;
      row.style.height = `${this.topOf(number + 1) - this.topOf(number)}px`;
      this.mounted.set(number, row);
      previous = { number, row };
    }
  }
}

interface Position {
  number: number;
  column: number;
}
