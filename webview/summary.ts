import type { Motion, Status } from "../extension/src/messages";
import type { Report, Summary } from "../extension/src/protocol";
import { byId, element } from "./dom";

/** The analysis says more than the exception's record, whose description it replaces. */
export function showReport({ headline, place, evidence }: Report): void {
  const findings = evidence.flatMap(({ text, quote }) => [
    " ",
    ...prose(text),
    quote === null ? "" : ` "${quote}".`,
  ]);
  byId("description").replaceChildren(...prose(`${headline} ${place ?? ""}`), ...findings);
}

/** The analysis sets expressions in backticks, which addresses and C++ names have too, but not in such pairs. */
function prose(sentence: string): (Node | string)[] {
  return sentence
    .split(/(?<!\S)`([^`\s]+)`/)
    .map((part, index) => (index % 2 ? element("code", part) : part));
}

export function showSummary(summary: Summary, motion?: Motion): void {
  const facts = motion ? showRunnable(summary) : showDump(summary);
  byId("facts").replaceChildren(
    ...Object.entries(facts)
      .filter(([, value]) => value !== null && value !== "")
      .map(([name, value]) => element("div", element("dt", name), element("dd", String(value)))),
  );
  byId("problems").replaceChildren(...summary.problems.map((problem) => element("li", problem)));

  byId("summary").hidden = byId("toolbar").hidden = false;
}

/** Says beside the name of a process or a trace what it is doing. */
export function showState(status: Status): void {
  const isRunning = status.phase === "busy" && status.targetIsRunning;
  const state = status.phase === "ended" ? "Ended" : isRunning ? "Running" : "Paused";
  byId("state").textContent = byId("state").dataset.state = state;
  byId("description").textContent = status.phase === "ended" ? status.message : "";
}

type Facts = Record<string, string | number | null>;

/** Only what stays true while it runs. */
function showRunnable(summary: Summary): Facts {
  const { process, kind, processId, architecture, system } = summary;
  byId("headline").textContent = summary.isKernel ? kind : (process ?? kind);
  if (summary.isKernel)
    return { Architecture: architecture, System: system, Processors: summary.threadCount };
  return { "Process ID": processId, Architecture: architecture, System: system };
}

function showDump(summary: Summary): Facts {
  const { bugCheck, isKernel, exception, process, processId } = summary;
  const headline = exception?.name ?? "No exception recorded";
  byId("headline").textContent = process === null || isKernel ? headline : `${headline} in ${process}`;
  byId("code").textContent = exception?.code ?? "";
  byId("description").textContent =
    exception?.description ?? "The dump shows what each thread was doing when it was captured.";
  byId("summary").classList.toggle("crashed", exception !== null);
  return {
    Dump: summary.kind,
    Architecture: summary.architecture,
    System: summary.system,
    Process: isKernel ? process : null,
    "Process ID": processId,
    [isKernel ? "Processors" : "Threads"]: summary.threadCount,
    [isKernel ? "Stopped on processor" : "Faulting thread"]: exception?.thread ?? null,
    [isKernel ? "Drivers" : "Modules"]: summary.moduleCount,
    Arguments: bugCheck?.arguments.map(({ value }) => value).join(" ") ?? null,
    Captured: summary.capturedAt,
  };
}
