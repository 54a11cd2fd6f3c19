import type { Line } from "../extension/src/protocol";
import { plainText, type Scrollback } from "../extension/src/scrollback";

/** Where each line starts, in rows. Notices and errors are prose and wrap; all else keeps its columns. */
export class Layout {
  private columns = Infinity;
  /** The number of the line that `tops` begins with. */
  private first = 0;
  /** Has one more entry than there are lines. */
  private tops = [0];

  /** Takes in the lines that came and went. A new width lays all of them out again. */
  update(scrollback: Scrollback, columns: number): void {
    if (columns === this.columns) this.tops.splice(0, scrollback.start - this.first);
    if (columns !== this.columns || this.tops.length === 0) this.tops = [0];
    this.columns = columns;
    this.first = scrollback.start;
    let top = this.tops.at(-1) ?? 0;
    for (const line of scrollback.lines.slice(this.tops.length - 1)) {
      this.tops.push((top += wraps(line) ? wrappedRows(plainText(line), columns) : 1));
    }
  }

  /** A dropped line is at row 0. */
  rowOf(number: number): number {
    const [origin = 0] = this.tops;
    return (this.tops[Math.min(number - this.first, this.tops.length - 1)] ?? origin) - origin;
  }

  lineAt(row: number): number {
    let [low, high] = [this.first, this.first + this.tops.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.rowOf(middle) <= row) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}

export function wraps({ kind }: Line): boolean {
  return kind === "notice" || kind === "error";
}

/** Errs on the high side: the browser breaks at hyphens too, and few letters outside Latin are twice as wide. */
function wrappedRows(text: string, columns: number): number {
  let [rows, used] = [1, 0];
  for (const word of text.split(" ")) {
    const width = word.replace(/[^\t -\u024f]/gu, "xx").replaceAll("\t", "x".repeat(8)).length;
    if (used > 0 && width > 0 && used + width > columns) [rows, used] = [rows + 1, 0];
    const overflow = Math.max(Math.ceil(width / columns) - 1, 0);
    rows += overflow;
    used += width - overflow * columns + 1;
  }
  return rows;
}
