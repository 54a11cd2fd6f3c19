/** A real VS Code with the packaged extension installed, served on loopback and driven in a browser. */

import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { vi } from "vitest";
import { vsix } from "../../scripts/extension";
import { findCodeServer } from "../../scripts/tools";
import "./environment";
import { folderWith } from "./files";
import { launchBrowser } from "./prerequisites";

const QUIET = {
  "chat.disableAIFeatures": true,
  "extensions.ignoreRecommendations": true,
  "security.workspace.trust.startupPrompt": "never",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "telemetry.telemetryLevel": "off",
  "window.title": "${activeEditorShort}",
};

/** Each call gives an empty symbol cache, and leaves out Microsoft's server. */
function settingsFile(settings) {
  const isolated = { "windbg.symbols.useMicrosoftServer": false, "windbg.symbols.cacheFolder": folderWith() };
  return JSON.stringify({ ...QUIET, ...isolated, ...settings });
}

/** Opens a folder, by default in Restricted Mode. `extensions` are more VSIX files to install. */
export async function startVsCode(
  workspace,
  settings = {},
  { trusted = false, extensions = [], ours = vsix } = {},
) {
  const json = settingsFile(settings);
  // This is a remote workspace, which takes machine settings from a file of their own.
  const home = folderWith({ "data/User/settings.json": json, "data/Machine/settings.json": json });
  // code-server needs the Node that was installed beside it.
  const PATH = [path.dirname(findCodeServer()), process.env.PATH].join(path.delimiter);
  const env = { ...process.env, PATH, EXTENSIONS_GALLERY: "{}", VSCODE_IPC_HOOK_CLI: undefined };
  const folders = [
    `--config=${path.join(home, "config.yaml")}`,
    `--user-data-dir=${path.join(home, "data")}`,
    `--extensions-dir=${path.join(home, "extensions")}`,
  ];
  const installs = [ours, ...extensions].flatMap((file) => ["--install-extension", file]);
  execFileSync(findCodeServer(), [...folders, ...installs], { env });

  const options = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
  if (trusted) options.push("--disable-workspace-trust");
  const server = spawn(findCodeServer(), [...folders, ...options], {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  let browser;
  async function stop() {
    await browser?.close();
    if (server.exitCode !== null) return;
    // The launcher leaves its children behind, so the whole group is ended.
    process.kill(-server.pid, "SIGKILL");
    await once(server, "exit");
  }

  try {
    const port = await portOf(server);
    browser = await launchBrowser();
    const page = await browser.newPage({
      viewport: { width: 1280, height: 860 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
    page.setDefaultTimeout(60_000);
    await page.goto(`http://localhost:${port}/?folder=${encodeURIComponent(workspace)}`);
    /** Replaces the machine's settings. The window's title shows when they have been read. */
    async function configure(changed) {
      const mark = randomUUID();
      const file = path.join(home, "data", "Machine", "settings.json");
      fs.writeFileSync(
        `${file}.new`,
        settingsFile({
          ...settings,
          ...changed,
          "window.title": `\${activeEditorShort}\${separator}${mark}`,
        }),
      );
      // A half-written file would switch Microsoft's server back on.
      fs.renameSync(`${file}.new`, file);
      await page.waitForFunction((mark) => document.title.includes(mark), mark);
    }
    const vscode = { ...driver(page), configure, stop };
    await vscode.waitForExtension();
    return vscode;
  } catch (error) {
    await stop();
    throw error;
  }
}

async function portOf(server) {
  for await (const line of createInterface({ input: server.stdout })) {
    const port = /listening on http:\/\/127\.0\.0\.1:(\d+)/.exec(line)?.[1];
    if (port) {
      server.stdout.resume();
      return port;
    }
  }
  throw new Error("code-server ended before it was listening.");
}

function driver(page) {
  const quickInput = page.locator(".quick-input-widget input");
  const choice = (label) => page.locator(".quick-input-list .monaco-list-row", { hasText: label }).first();
  const editor = page.locator("iframe.webview:visible").contentFrame().frameLocator("#active-frame");

  async function search(command) {
    // The palette closes if a webview takes the focus back, which happens a moment after an earlier command.
    await vi.waitFor(
      async () => {
        if (!(await quickInput.isVisible())) await page.locator(".command-center-center").click();
        await quickInput.fill(`>${command}`, { timeout: 2000 });
      },
      { timeout: 60_000 },
    );
  }

  return {
    page,
    editor,
    quickInput,
    choice,
    input: editor.getByRole("combobox", { name: "Command" }),
    rows: () => editor.locator("#rows").textContent(),
    /** Waits until no command runs and the output has been drawn. */
    idle: () => editor.locator("body[data-phase=ready]").evaluate(() => new Promise(requestAnimationFrame)),
    openFile: (name) => page.getByRole("treeitem", { name, exact: true }).dblclick(),
    tab: (name) => page.getByRole("tab", { name }),

    /** The visible webview that has such an element, for when there are several. */
    webviewWith: (selector) =>
      vi.waitUntil(
        async () => {
          for (const outer of await page.locator("iframe.webview:visible").all()) {
            const named = page.frameLocator(`iframe[name="${await outer.getAttribute("name")}"]`);
            const webview = named.frameLocator("#active-frame");
            if (await webview.locator(selector).isVisible()) return webview;
          }
        },
        { timeout: 60_000 },
      ),

    async screenshot(file) {
      await page.setViewportSize({ width: 1280, height: 890 });
      await this.runCommand("View: Toggle Primary Side Bar Visibility");
      await editor.locator("#command").click();
      await page.screenshot({ path: file, animations: "disabled" });
      await this.runCommand("View: Show Explorer");
    },

    /** The palette may also close between the search and the click. */
    runCommand: (command) =>
      vi.waitFor(
        async () => {
          await search(command);
          await choice(command).click({ timeout: 15_000 });
        },
        { timeout: 60_000 },
      ),

    /** A file that is opened before extensions have loaded opens as text, so this waits for ours to act. */
    async waitForExtension() {
      const command = choice("WinDBG: Open Dump…");
      await vi.waitFor(
        async () => {
          await page.keyboard.press("Escape");
          await search("WinDBG: Open Dump");
          await command.click({ timeout: 2000 });
        },
        { timeout: 90_000 },
      );
      await page.locator(".quick-input-title", { hasText: "Open Dump" }).waitFor();
      await page.keyboard.press("Escape");
    },
  };
}
