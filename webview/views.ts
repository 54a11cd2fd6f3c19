import type { Motion, View } from "../extension/src/messages";
import { byId, element } from "./dom";

const BUTTONS: [View, label: string, title: string][] = [
  ["debug", "Run and Debug", "Show the threads, source and variables in VS Code's debug views"],
  ["stacks", "Parallel stacks", "Draw all threads as a tree, merging those that share frames"],
  ["memory", "Memory", "Browse memory in a window beside this one"],
  ["disassembly", "Disassembly", "Show the current instruction in a window beside this one"],
  ["modules", "Modules view", "List the modules and their symbols in the side bar"],
];

/** The summary's buttons for the other views. A process is in Run and Debug from the start. */
export function showViewButtons(motion: Motion | undefined, open: (view: View) => void): void {
  const buttons = BUTTONS.filter(([view]) => view !== "debug" || motion !== "process").map(
    ([view, label, title]) => Object.assign(element("button", label), { title, onclick: () => open(view) }),
  );
  byId("views").replaceChildren("Open", ...buttons);
}
