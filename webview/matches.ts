import type { Line } from "../extension/src/protocol";
import { plainText, type Scrollback } from "../extension/src/scrollback";

export interface Match {
  number: number;
  start: number;
  end: number;
}

/** Where a text occurs in the scrollback, in any letter case. It keeps a count per line, not each match. */
export class Matches {
  readonly total: number = 0;
  private readonly pattern: RegExp;
  /** Each line that matches, with how many matches come before it. */
  private readonly lines: { number: number; before: number }[] = [];

  constructor(
    text: string,
    private readonly scrollback: Scrollback,
  ) {
    this.pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
    for (const [index, line] of scrollback.lines.entries()) {
      const count = this.countIn(line);
      if (count > 0) this.lines.push({ number: scrollback.start + index, before: this.total });
      this.total += count;
    }
  }

  inLine(number: number): Match[] {
    const line = this.scrollback.at(number);
    const found = line ? [...plainText(line).matchAll(this.pattern)] : [];
    return found.map((match) => ({ number, start: match.index, end: match.index + match[0].length }));
  }

  at(index: number): Match | undefined {
    const line = this.lines.findLast(({ before }) => before <= index);
    return line && this.inLine(line.number)[index - line.before];
  }

  /** The index of the first match in or after a line; failing that, of the last match. */
  nearest(number: number): number {
    return this.lines.find((line) => line.number >= number)?.before ?? this.total - 1;
  }

  private countIn(line: Line): number {
    return plainText(line).match(this.pattern)?.length ?? 0;
  }
}
