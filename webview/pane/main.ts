/** The page of a memory or disassembly window. */

import type { FromPane, ToPane, Trail } from "../../extension/src/panes/messages";
import { byId } from "../dom";
import { bindControls, expression, format } from "./controls";
import { Engine } from "./engine";
import { Navigation, type Screen } from "./navigation";
import { RowList } from "./rows";
import { Scrollbar } from "./scrollbar";

const vscode = acquireVsCodeApi();
const post = (message: FromPane) => vscode.postMessage(message);

const engine = new Engine(post);
const list = new RowList();
const scrollbar = new Scrollbar((position) => navigation?.scrollTo(position));
let navigation: Navigation | undefined;

const screen: Screen = {
  capacity: () => list.capacity(),
  isNarrow: () => list.isNarrow(),
  showProblem: (text) => (byId("problem").textContent = text),
  showBusy: (isBusy) => (document.body.dataset.phase = isBusy ? "busy" : "ready"),

  showTrail({ back, here, forward }) {
    expression.value = here.expression;
    format.value = here.format;
    byId("back").ariaDisabled = String(back.length === 0);
    byId("forward").ariaDisabled = String(forward.length === 0);
  },

  showRows({ rows, position, place, isHole }, trail) {
    if (!isHole && byId("hole").contains(document.activeElement)) list.viewport.focus();
    list.show(rows, trail.here.target);
    scrollbar.show(position, rows[0]?.label ?? "");
    byId("place").textContent = byId("place").title = place && `Top row: ${place}`;
    byId("hole").hidden = !isHole;
    byId("legend-current").hidden = !rows.some((row) => row.isCurrent);
    byId("legend-hole").hidden = !rows.some((row) => row.cells.some((cell) => cell.mark === "hole"));
    byId("legend-edited").hidden = !rows.some((row) => row.isEdited);
    post({ type: "save", trail });
  },
};

window.addEventListener("message", ({ data }: MessageEvent<ToPane>) => {
  if (data.type === "restore") navigation ??= start(data.trail);
  else if (data.type === "answer") engine.receive(data.result);
  else navigation?.refresh();
});
window.addEventListener("focus", focusRows);
byId("detach").addEventListener("click", () => post({ type: "detach" }));

post({ type: "loaded" });

function start(trail: Trail): Navigation {
  const started = new Navigation(trail, engine, screen);
  bindControls(started, list);
  new ResizeObserver(() => started.resize()).observe(list.viewport);
  if (document.hasFocus()) focusRows();
  return started;
}

function focusRows(): void {
  if (document.activeElement === document.body) list.viewport.focus();
}
