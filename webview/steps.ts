import type { Motion } from "../extension/src/messages";
import { byId, element } from "./dom";

const FORWARDS = { Go: "g", "Step over": "p", "Step into": "t", "Step out": "gu" };
const COMMANDS: Record<Motion | "dump", Record<string, string>> = {
  dump: { Analyze: "!analyze -v", "All stacks": "~*k", Modules: "lm", Help: ".help" },
  process: { ...FORWARDS, Help: ".help" },
  trace: { ...FORWARDS, "Go back": "g-", "Step back": "p-", Help: ".help" },
};

/** The toolbar's buttons, each of which runs the command printed on it. */
export function showSteps(motion: Motion | undefined, run: (command: string) => void): void {
  const buttons = Object.entries(COMMANDS[motion ?? "dump"]).map(([label, command]) =>
    Object.assign(element("button", `${label} `, element("code", command)), { onclick: () => run(command) }),
  );
  byId("steps").replaceChildren(...buttons);
}
