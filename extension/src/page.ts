import { randomUUID } from "node:crypto";

export interface Assets {
  script: string;
  style: string;
  /** The Content Security Policy source that `style` is served from. */
  styleSource: string;
}

/** The editor's markup. It holds nothing from a dump: that arrives in messages, and is set as text. */
export function page(assets: Assets): string {
  return securePage(
    assets,
    "WinDBG Dump Analyzer",
    `
  <header id="summary" hidden>
    ${icon(ICONS.crash, "crash")}${icon(ICONS.info, "info")}
    <div>
      <h1><span id="headline"></span> <code id="code"></code> <span id="state" role="status"></span></h1>
      <p id="description"></p>
      <dl id="facts"></dl>
      <ul id="problems" aria-label="Problems with this dump"></ul>
    </div>
    <nav id="views" aria-label="Other views of this dump"></nav>
  </header>
  <section id="failure" role="alert" hidden>
    ${icon(ICONS.crash, "crash")}
    <div>
      <h1>This file cannot be analyzed</h1>
      <p id="failure-message"></p>
      <p id="retry">To try again, close this tab and open the file once more.</p>
    </div>
  </section>
  <nav id="toolbar" aria-label="Next steps" hidden>
    <div id="steps"></div>
    ${iconButton("open-find", "Find", ICONS.find)}
    ${iconButton("copy", "Copy All Output", ICONS.copy)}
    ${iconButton("clear", "Clear Output", ICONS.clear)}
  </nav>
  <main>
    <div id="find" role="search" hidden>
      <input id="find-text" aria-label="Find" placeholder="Find" spellcheck="false" autocomplete="off">
      <span id="find-count" role="status"></span>
      ${iconButton("find-previous", "Previous Match (Shift+Enter)", ICONS.up)}
      ${iconButton("find-next", "Next Match (Enter)", ICONS.down)}
      ${iconButton("find-close", "Close (Escape)", ICONS.close)}
    </div>
    <div id="output" role="region" aria-label="Command output" tabindex="0">
      <div id="ruler"></div><div id="rows"></div>
    </div>
  </main>
  <footer>
    <p id="hint" role="status"></p>
    <div id="command-line">
      <label id="prompt" for="command"></label>
      <input id="command" aria-label="Command" spellcheck="false" autocomplete="off" autocapitalize="off"
        placeholder="Opening the dump…" disabled>
      <div id="activity"><span id="progress"></span><button id="cancel"><span id="cancel-label">Cancel</span> <kbd>Esc</kbd></button></div>
    </div>
  </footer>`,
  );
}

/** A page that can load nothing but its own script and style. */
export function securePage({ script, style, styleSource }: Assets, title: string, body: string): string {
  const nonce = randomUUID();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${styleSource}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy" content="${policy}">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <link rel="stylesheet" href="${style}">
  <title>${title}</title>
</head>
<body data-phase="loading">${body}
  <script nonce="${nonce}" src="${script}"></script>
</body>
</html>`;
}

const RING = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13z";
const ICONS = {
  crash: `${RING}M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6`,
  info: `${RING}M8 7.5V11M8 5v.3`,
  find: "M9.5 2a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM6.3 9.7L2 14",
  copy: "M5.5 4.5h8v10h-8zM10.5 1.5h-8v10",
  clear: "M2 3.5h12M2 7.5h12M2 11.5h5M10 10l4 4m0-4l-4 4",
  up: "M8 13.5v-11M3.5 7L8 2.5L12.5 7",
  down: "M8 2.5v11M3.5 9L8 13.5L12.5 9",
  close: "M3.5 3.5l9 9m0-9l-9 9",
};

export function icon(path: string, kind = ""): string {
  return `<svg class="icon ${kind}" viewBox="0 0 16 16" aria-hidden="true"><path d="${path}"/></svg>`;
}

export function iconButton(id: string, label: string, path: string): string {
  return `<button id="${id}" class="action" title="${label}" aria-label="${label}">${icon(path)}</button>`;
}
