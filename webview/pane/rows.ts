import type { Address, Cell, Destination, Row } from "../../extension/src/protocol";
import { byId, element } from "../dom";

const MARK_TITLES = { hole: "Not in the dump", edited: "Edited in this session", note: "" };

/** The rows in view. There are never any others. */
export class RowList {
  readonly viewport = byId("viewport");
  private readonly list = byId("rows");
  private readonly destinations = new WeakMap<EventTarget, Destination>();

  get rowHeight(): number {
    return parseFloat(getComputedStyle(this.list).lineHeight);
  }

  capacity(): number {
    return Math.ceil(this.viewport.clientHeight / this.rowHeight);
  }

  /** Whether a full row of bytes would be cut off. */
  isNarrow(): boolean {
    return this.viewport.offsetWidth < byId("ruler").offsetWidth;
  }

  /** How many rows are wholly in view. Headings take the place of some. */
  pageSize(): number {
    const bottom = this.viewport.getBoundingClientRect().top + this.viewport.clientHeight;
    const rows = [...this.list.querySelectorAll(".row")];
    const firstHidden = rows.findIndex((row) => row.getBoundingClientRect().bottom > bottom);
    return Math.max(1, firstHidden < 0 ? this.capacity() : firstHidden);
  }

  destinationOf(target: EventTarget | null): Destination | undefined {
    return target ? this.destinations.get(target) : undefined;
  }

  show(rows: Row[], target: Address | undefined): void {
    if (this.list.contains(document.activeElement)) this.viewport.focus();
    this.list.replaceChildren(...rows.flatMap((row) => this.lines(row, row.address === target)));
  }

  private lines(row: Row, isTarget: boolean): HTMLElement[] {
    const signs = (row.isCurrent ? ">" : " ") + (row.isEdited ? "*" : " ");
    const line = styled("row", "div", styled("signs", "span", signs), styled("address", "span", row.label));
    line.append(...row.cells.map((cell) => this.cell(cell)));
    line.classList.toggle("target", isTarget);
    if (row.isCurrent) line.ariaCurrent = "location";
    return row.heading === null ? [line] : [styled("heading", "div", row.heading), line];
  }

  private cell({ text, mark, link }: Cell): HTMLElement | string {
    if (!mark && !link) return text;
    const cell = styled(mark ?? "", link ? "a" : "span", text);
    if (mark) cell.title = MARK_TITLES[mark];
    if (link) {
      Object.assign(cell, { role: "link", tabIndex: 0 });
      cell.title ||= link.isCode ? "Show the code there" : "Show the memory there";
      this.destinations.set(cell, link);
    }
    return cell;
  }
}

function styled(className: string, ...content: Parameters<typeof element>): HTMLElement {
  return Object.assign(element(...content), { className });
}
