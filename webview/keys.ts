import type { CommandLine } from "./commandLine";
import { consume, isComposing } from "./dom";
import type { Find } from "./find";
import type { Output } from "./output";

interface Parts {
  commandLine: CommandLine;
  output: Output;
  find: Find;
}

const onMac = navigator.userAgent.includes("Macintosh");

/** The keys that work wherever the focus is. */
export function bindKeys(parts: Parts): void {
  document.addEventListener("keydown", (event) => {
    if (isComposing(event)) return;
    const action = actionFor(event, parts);
    if (action) {
      consume(event);
      action();
    } else if (isTyping(event)) {
      parts.commandLine.input.focus();
    }
  });
}

function actionFor(event: KeyboardEvent, { commandLine, output, find }: Parts): (() => void) | undefined {
  const { key, target } = event;
  const isShortcut = (letter: string) =>
    (onMac ? event.metaKey : event.ctrlKey) &&
    !event.shiftKey &&
    !event.altKey &&
    key.toLowerCase() === letter;
  const isBreak = key === "Cancel" || (key === "Pause" && event.ctrlKey);
  const inCommandLine = target === commandLine.input && !event.ctrlKey && !event.metaKey;

  if ((key === "Escape" || isBreak) && commandLine.busy) return () => commandLine.cancel();
  if (key === "Escape" && find.isOpen) return () => find.close();
  if (key === "F3" && find.isOpen) return () => find.step(event.shiftKey ? -1 : 1);
  if (isShortcut("f")) return () => find.open();
  if (isShortcut("a") && !(target instanceof HTMLInputElement && target.value))
    return () => output.selectAll();
  if (key === "PageUp" && inCommandLine) return () => output.scrollPages(-1);
  if (key === "PageDown" && inCommandLine) return () => output.scrollPages(1);
  return undefined;
}

/** Text typed outside any input is meant for the command line. Space still scrolls, or presses a button. */
function isTyping({ key, ctrlKey, metaKey, target }: KeyboardEvent): boolean {
  return /^\S$/u.test(key) && !ctrlKey && !metaKey && !(target instanceof HTMLInputElement);
}
