/** The real webview in a real browser, with the test in the extension host's place. */

import { build } from "esbuild";
import { once } from "node:events";
import { createServer } from "node:http";
import path from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { page as markup } from "../../extension/src/page";
import { webviewBundles } from "../../scripts/extension";
import { launchBrowser } from "./prerequisites";

export const line = (text, kind = "text") => ({ kind, spans: [{ text }] });
export const numbered = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => line(`line ${from + index}`));
export const commandLink = (text, command) => ({ text, link: { kind: "command", command } });

/** Starts a server and a browser for the enclosing suite, and returns a function that opens the page. */
export function useWebview() {
  const openPage = usePage(markup, "webview");
  return async function open({ lines = [], ready = true, scrollback = 200_000, historySize = 500 } = {}) {
    const page = await openPage((page) =>
      page.addInitScript(`
        window.posted = [];
        window.acquireVsCodeApi = () => ({ postMessage: (message) => posted.push(message) });`),
    );
    const view = driver(page);
    await view.send({ type: "settings", settings: { scrollback, historySize } });
    if (ready) await view.finish();
    await view.print(lines);
    return view;
  };
}

/** The same for any page and its bundle. `prepare` stands in for VS Code before the page loads. */
export function usePage(markup, bundle) {
  let browser, server;

  beforeAll(async () => {
    const { outputFiles } = await build({ ...webviewBundles, write: false });
    const html = markup({ script: `${bundle}.js`, style: `${bundle}.css`, styleSource: "'self'" });
    server = createServer((request, response) => {
      const file = outputFiles.find((file) => request.url === `/${path.basename(file.path)}`);
      const type = file?.path.endsWith(".css") ? "text/css" : file ? "text/javascript" : "text/html";
      response.writeHead(200, { "content-type": type }).end(file?.text ?? html);
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    browser = await launchBrowser();
  });

  afterAll(async () => {
    await browser?.close();
    server?.close();
  });

  return async function open(prepare) {
    const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    onTestFinished(async () => {
      await page.close();
      if (errors.length > 0) throw errors[0];
    });
    await prepare(page);
    await page.goto(`http://127.0.0.1:${server.address().port}/`);
    return page;
  };
}

function driver(page) {
  const view = {
    page,
    input: page.getByRole("combobox", { name: "Command" }),
    hint: page.locator("#hint"),
    row: (text) => page.locator(".row").filter({ hasText: new RegExp(`^${text}\n$`) }),
    settle: () =>
      page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))),
    async send(message) {
      await page.evaluate(
        (json) => window.dispatchEvent(new MessageEvent("message", { data: JSON.parse(json) })),
        JSON.stringify(message),
      );
      await view.settle();
    },
    print: (lines) => view.send({ type: "output", lines }),
    finish: (prompt = "0:000>") => view.send({ type: "status", status: { phase: "ready", prompt } }),
    posted: (type) => page.evaluate((type) => window.posted.filter((message) => message.type === type), type),
    ran: async () => (await view.posted("run")).map((message) => message.line),
    async run(text) {
      await view.input.fill(text);
      await view.input.press("Enter");
      await view.finish();
    },
    async scrollTo(fraction) {
      await page
        .locator("#output")
        .evaluate((output, at) => (output.scrollTop = at * output.scrollHeight), fraction);
      await view.settle();
    },
    /** The text of the rows that a user can see. */
    visible: () =>
      page.locator("#output").evaluate((output) => {
        const { top, bottom } = output.getBoundingClientRect();
        return [...output.querySelectorAll(".row")]
          .filter(
            (row) => row.getBoundingClientRect().bottom > top && row.getBoundingClientRect().top < bottom,
          )
          .map((row) => row.textContent.slice(0, -1));
      }),
    clipboard: async () =>
      (await page.evaluate(() => navigator.clipboard.readText())).replaceAll("\r\n", "\n"),
    async copy() {
      await page.evaluate(() => navigator.clipboard.writeText("nothing was copied"));
      await page.keyboard.press("ControlOrMeta+c");
      return view.clipboard();
    },
  };
  return view;
}
