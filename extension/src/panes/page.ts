import { type Assets, iconButton, securePage } from "../page";
import type { Format } from "./messages";

const FORMATS: Record<Format, string> = {
  bytes: "Bytes",
  words: "Words",
  dwords: "Dwords",
  qwords: "Qwords",
  pointers: "Pointers and symbols",
  signed: "Signed 32-bit",
  unsigned: "Unsigned 32-bit",
  floats: "Floats",
  doubles: "Doubles",
  bits: "Bits",
  ascii: "ASCII text",
  utf16: "UTF-16 text",
  code: "Disassembly",
};

const ICONS = {
  back: "M13.5 8h-11M7 3.5L2.5 8L7 12.5",
  forward: "M2.5 8h11M9 3.5L13.5 8L9 12.5",
  previous: "M3 2.5h10M8 14V5.5M4.5 9L8 5.5L11.5 9",
  next: "M3 13.5h10M8 2v8.5M4.5 7L8 10.5L11.5 7",
  current: "M2.5 4.5h7L13.5 8l-4 3.5h-7z",
  detach: "M6.5 3.5h-4v10h10v-4M9.5 2.5h4v4M13.5 2.5l-6 6",
};

/** The markup of a memory or disassembly window. Like the editor's, it holds nothing from a dump. */
export function panePage(assets: Assets): string {
  const options = Object.entries(FORMATS).map(
    ([format, label]) => `<option value="${format}">${label}</option>`,
  );
  return securePage(
    assets,
    "WinDBG Memory",
    `
  <header>
    <div id="address-bar">
      ${iconButton("back", "Go Back (Alt+Left)", ICONS.back)}
      ${iconButton("forward", "Go Forward (Alt+Right)", ICONS.forward)}
      <label for="expression">Go to</label>
      <input id="expression" placeholder="Address, symbol or expression" aria-describedby="problem"
        maxlength="2048" spellcheck="false" autocomplete="off" autocapitalize="off">
    </div>
    <div>
      <select id="format" aria-label="Format" title="Format">${options.join("")}</select>
      ${iconButton("previous", "Previous Captured Memory (Shift+Page Up)", ICONS.previous)}
      ${iconButton("next", "Next Captured Memory (Shift+Page Down)", ICONS.next)}
      ${iconButton("current", "Show Current Instruction", ICONS.current)}
      ${iconButton("detach", "Move into New Window", ICONS.detach)}
    </div>
  </header>
  <p id="problem" role="alert"></p>
  <main>
    <div id="viewport" role="region" aria-label="Contents" tabindex="0"><div id="ruler"></div><div id="rows"></div></div>
    <div id="scrollbar" role="scrollbar" aria-label="Address space" aria-controls="viewport" aria-valuenow="0">
      <div id="thumb"></div>
    </div>
    <section id="hole" hidden>
      <p>The dump does not hold this memory.</p>
      <button id="hole-previous">Previous captured</button>
      <button id="hole-next">Next captured</button>
    </section>
  </main>
  <footer>
    <span id="place" role="status"></span>
    <span id="waiting">Waiting for the debugger…</span>
    <span id="legend-current" hidden><code>&gt;</code> current</span>
    <span id="legend-hole" hidden><code class="hole">??</code> not in the dump</span>
    <span id="legend-edited" hidden><code class="edited">*</code> edited</span>
  </footer>`,
  );
}
