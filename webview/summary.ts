import type { Summary } from "../extension/src/protocol";
import { byId, element } from "./dom";

export function showSummary(summary: Summary): void {
  const { exception, process, processId } = summary;
  const headline = exception?.name ?? "No exception recorded";
  byId("headline").textContent = process === null ? headline : `${headline} in ${process}`;
  byId("code").textContent = exception?.code ?? "";
  byId("description").textContent =
    exception?.description ?? "The dump shows what each thread was doing when it was captured.";

  const facts = {
    Dump: summary.kind,
    Architecture: summary.architecture,
    System: summary.system,
    "Process ID": processId,
    Threads: summary.threadCount,
    "Faulting thread": exception?.thread ?? null,
    Modules: summary.moduleCount,
    Captured: summary.capturedAt,
  };
  byId("facts").replaceChildren(
    ...Object.entries(facts)
      .filter(([, value]) => value !== null && value !== "")
      .map(([name, value]) => element("div", element("dt", name), element("dd", String(value)))),
  );
  byId("problems").replaceChildren(...summary.problems.map((problem) => element("li", problem)));

  byId("summary").classList.toggle("crashed", exception !== null);
  byId("summary").hidden = byId("toolbar").hidden = false;
}
