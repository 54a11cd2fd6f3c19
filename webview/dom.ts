/** An element of the page's fixed markup. */
export function byId<T extends HTMLElement>(id: string, type: new () => T): T;
export function byId(id: string): HTMLElement;
export function byId(id: string, type = HTMLElement): HTMLElement {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`The page has no #${id}.`);
  return found;
}

/** A new element. Strings among its children are text, never markup. */
export function element(tag: keyof HTMLElementTagNameMap, ...children: (Node | string)[]): HTMLElement {
  const created = document.createElement(tag);
  created.append(...children);
  return created;
}

/** Whether a key belongs to an input method. Safari ends the composition first, and leaves only the code. */
export function isComposing(event: KeyboardEvent): boolean {
  // eslint-disable-next-line @typescript-eslint/no-deprecated
  return event.isComposing || event.keyCode === 229;
}

/** Keeps a key that the page has handled from the browser, and from VS Code's own key bindings. */
export function consume(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}
