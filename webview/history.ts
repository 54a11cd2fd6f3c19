/** The commands that Up and Down recall, with the unfinished line kept after the newest. */
export class History {
  private readonly lines: string[] = [];
  private limit = 0;
  /** How many steps back the input is; 0 is the unfinished line. */
  private depth = 0;
  private unfinished = "";

  setLimit(limit: number): void {
    this.limit = limit;
    this.lines.splice(0, this.lines.length - limit);
    this.depth = 0;
  }

  add(line: string): void {
    if (line.trim() !== "" && line !== this.lines.at(-1)) this.lines.push(line);
    this.setLimit(this.limit);
  }

  /** The text to show in place of `current`, one step back (1) or forward (-1), if there is such a step. */
  recall(step: 1 | -1, current: string): string | undefined {
    const depth = this.depth + step;
    if (depth < 0 || depth > this.lines.length) return undefined;
    if (this.depth === 0) this.unfinished = current;
    this.depth = depth;
    return depth === 0 ? this.unfinished : this.lines.at(-depth);
  }
}
