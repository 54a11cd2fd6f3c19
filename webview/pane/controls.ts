/** What the buttons, the keys and the wheel do. */

import { CURRENT_INSTRUCTION, type Format } from "../../extension/src/panes/messages";
import { byId, consume, isComposing } from "../dom";
import type { Navigation } from "./navigation";
import type { RowList } from "./rows";

export const expression = byId("expression", HTMLInputElement);
export const format = byId("format", HTMLSelectElement);

export function bindControls(navigation: Navigation, rows: RowList): void {
  const focusRows = () => rows.viewport.focus();
  const clicks = {
    back: () => navigation.retrace("back"),
    forward: () => navigation.retrace("forward"),
    previous: () => navigation.skipTo("previous"),
    next: () => navigation.skipTo("next"),
    "hole-previous": () => navigation.skipTo("previous"),
    "hole-next": () => navigation.skipTo("next"),
    current: () => navigation.go(CURRENT_INSTRUCTION, focusRows, "code"),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
  format.addEventListener("change", () => navigation.setFormat(format.value as Format));

  rows.viewport.addEventListener("click", ({ target }) => {
    const destination = rows.destinationOf(target);
    // A drag that selects part of a link ends in a click on it.
    if (destination && getSelection()?.isCollapsed) navigation.follow(destination);
  });
  document.addEventListener("keydown", (event) => {
    const action = isComposing(event) ? undefined : actionFor(event, navigation, rows);
    if (!action) return;
    consume(event);
    action();
  });
  bindWheel(navigation, rows);
}

function actionFor(event: KeyboardEvent, navigation: Navigation, rows: RowList): (() => void) | undefined {
  const { key, target, altKey, ctrlKey, metaKey, shiftKey } = event;
  const chord = [ctrlKey && "Ctrl", metaKey && "Meta", altKey && "Alt", shiftKey && "Shift", key].filter(
    Boolean,
  );
  const destination = rows.destinationOf(target);
  const keys: Record<string, false | undefined | (() => void)> = {
    "Ctrl+g": () => expression.select(),
    ...(target !== format && {
      ArrowUp: () => navigation.scrollBy(-1),
      ArrowDown: () => navigation.scrollBy(1),
      PageUp: () => navigation.scrollBy(-rows.pageSize()),
      PageDown: () => navigation.scrollBy(rows.pageSize()),
      "Shift+PageUp": () => navigation.skipTo("previous"),
      "Shift+PageDown": () => navigation.skipTo("next"),
    }),
    ...(target === expression
      ? { Enter: () => navigation.go(expression.value, () => rows.viewport.focus()) }
      : {
          Enter: destination && (() => navigation.follow(destination)),
          Home: target !== format && (() => navigation.home()),
          Backspace: () => navigation.retrace("back"),
          "Alt+ArrowLeft": () => navigation.retrace("back"),
          "Alt+ArrowRight": () => navigation.retrace("forward"),
        }),
  };
  const action = keys[chord.join("+")];
  return action === false ? undefined : action;
}

function bindWheel(navigation: Navigation, rows: RowList): void {
  // A touchpad moves by less than a row at a time.
  let remainder = 0;
  const onWheel = (event: WheelEvent) => {
    if (event.ctrlKey || event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) return;
    consume(event);
    remainder += event.deltaY * ([1 / rows.rowHeight, 1][event.deltaMode] ?? rows.pageSize());
    const whole = Math.trunc(remainder);
    remainder -= whole;
    if (whole !== 0) navigation.scrollBy(whole);
  };
  document.addEventListener("wheel", onWheel, { passive: false });
}
