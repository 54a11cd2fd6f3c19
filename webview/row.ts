/** One line of output as an element, and the mapping between its columns and its nodes. */

import type { Line, Link, Span } from "../extension/src/protocol";
import { element } from "./dom";

const links = new WeakMap<EventTarget, Link>();

export function createRow(line: Line): HTMLElement {
  // The line end lets an empty row be selected.
  const row = element("div", ...line.spans.map(createSpan), "\n");
  row.className = `row ${line.kind}`;
  return row;
}

export function linkAt(target: EventTarget | null): Link | undefined {
  return target ? links.get(target) : undefined;
}

/** How many of a row's characters come before a point in the page. */
export function columnAt(row: HTMLElement, node: Node, offset: number): number {
  const before = new Range();
  before.selectNodeContents(row);
  if (before.comparePoint(node, offset) <= 0) before.setEnd(node, offset);
  return before.toString().length;
}

export function rangeOf(row: HTMLElement, start: number, end: number): Range {
  const range = new Range();
  const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  for (let column = 0; column < end && texts.nextNode();) {
    const text = texts.currentNode as Text;
    if (column <= start) range.setStart(text, Math.min(start - column, text.length));
    range.setEnd(text, Math.min(end - column, text.length));
    column += text.length;
  }
  return range;
}

function createSpan({ text, link }: Span): Node | string {
  if (!link) return text;
  // It has no href, so neither the browser nor VS Code can take it for an address.
  const anchor = element("a", text);
  anchor.role = "link";
  anchor.tabIndex = 0;
  anchor.className = link.kind;
  anchor.title = link.kind === "command" ? link.command : `Open ${link.path} at line ${link.line}`;
  links.set(anchor, link);
  return anchor;
}
