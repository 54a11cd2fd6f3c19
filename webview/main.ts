import type { FromWebview, Status, ToWebview } from "../extension/src/messages";
import { CommandLine } from "./commandLine";
import { byId } from "./dom";
import { Find } from "./find";
import { bindKeys } from "./keys";
import { Output } from "./output";
import { linkAt } from "./row";
import { showSteps } from "./steps";
import { showReport, showState, showSummary } from "./summary";
import { showViewButtons } from "./views";

const vscode = acquireVsCodeApi();
const post = (message: FromWebview) => vscode.postMessage(message);

const output = new Output();
const commandLine = new CommandLine(post, () => output.follow());
const find = new Find(output, () => commandLine.input.focus());
/** Whether to show the running command's output from its start, where the crash is, instead of its end. */
let readFromStart = false;
/** With a target that runs, the news is at the end. */
let hasMotion = false;

bindKeys({ commandLine, output, find });

window.addEventListener("message", ({ data }: MessageEvent<ToWebview>) => receive(data));
window.addEventListener("focus", () => {
  if (document.activeElement === document.body) commandLine.input.focus();
});

output.viewport.addEventListener("click", ({ target }) => {
  // A drag that selects part of a link ends in a click on it.
  if (getSelection()?.isCollapsed) activate(target);
});
output.viewport.addEventListener("keydown", (event) => {
  if (event.key === "Enter") activate(event.target);
});

document.addEventListener("copy", (event) => {
  const text = output.selectedText();
  if (!text) return;
  event.preventDefault();
  event.clipboardData?.setData("text/plain", text);
});

byId("open-find").addEventListener("click", () => find.open());
byId("copy").addEventListener("click", () => void copyAll());
byId("clear").addEventListener("click", () => post({ type: "clear" }));

post({ type: "loaded" });

function receive(message: ToWebview): void {
  switch (message.type) {
    case "settings":
      output.setLimit(message.settings.scrollback);
      commandLine.history.setLimit(message.settings.historySize);
      find.refresh();
      break;
    case "summary":
      hasMotion = message.motion !== undefined;
      showSummary(message.summary, message.motion);
      showViewButtons(message.motion, (view) => post({ type: "openView", view }));
      showSteps(message.motion, submit);
      break;
    case "report":
      showReport(message.report);
      break;
    case "status":
      showStatus(message.status);
      break;
    case "output":
      output.append(message.lines);
      post({ type: "shown" });
      break;
    case "restore":
      output.append(message.lines);
      readFromStart = true;
      break;
    case "submit":
      submit(message.line);
      break;
    case "typed":
      commandLine.type(message.text);
      break;
    case "completions":
      commandLine.completions.receive(message.asked, message.completions);
      break;
    case "hint":
      commandLine.hint(message.text);
      break;
    case "clear":
      output.clear();
      find.refresh();
      break;
  }
}

function submit(line: string): void {
  if (commandLine.run(line)) readFromStart = true;
}

function showStatus(status: Status): void {
  if (hasMotion) showState(status);
  commandLine.setStatus(status);
  if (status.phase === "failed") {
    byId("failure-message").textContent = status.message;
    byId("failure").hidden = false;
  } else if (status.phase === "ready") {
    find.refresh();
    if (readFromStart && !hasMotion) output.revealLastCommand();
    readFromStart = false;
  }
}

function activate(target: EventTarget | null): void {
  const link = linkAt(target);
  if (link?.kind === "command") commandLine.run(link.command);
  else if (link) post({ type: "openSource", link });
}

async function copyAll(): Promise<void> {
  try {
    await navigator.clipboard.writeText(output.allText());
    commandLine.hint("Copied all output.");
  } catch {
    commandLine.hint(
      "The clipboard refused the text, so nothing was copied. Select it and copy with the keyboard.",
    );
  }
}
