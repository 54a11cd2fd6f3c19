/** The windows and views beside a dump, in a real VS Code. */

import path from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { fixture, folderWith } from "./support/files";
import { suiteWith } from "./support/prerequisites";
import { startVsCode } from "./support/vscode";

suiteWith(["browser", "vscode"], "the windows beside a dump", () => {
  let vscode;

  beforeAll(async () => {
    const names = ["crash.dmp", "crash.exe", "crash.pdb"];
    const folder = folderWith({
      ...Object.fromEntries(names.map((name) => [`jukebox/${name}`, fixture(`x64-crash/${name}`)])),
      "jukebox/host.dmp": fixture("x64-exports/host.dmp"),
      ...Object.fromEntries(
        names.map((name) => [
          `jukebox/inbox/x86/${name.replace("crash.dmp", "a.dmp")}`,
          fixture(`x86-crash/${name}`),
        ]),
      ),
      "jukebox/inbox/x86/B.MDMP": fixture("x86-crash/crash.dmp"),
      "jukebox/inbox/empty.dmp": "",
      "jukebox/inbox/plugin.dmp": fixture("x64-exports/host.dmp"),
    });
    vscode = await startVsCode(path.join(folder, "jukebox"), {
      "workbench.colorTheme": "Default Dark Modern",
      "security.workspace.trust.banner": "never",
    });
  });

  afterEach(() => vscode.runCommand("View: Close All Editors"));
  afterAll(() => vscode?.stop());

  async function open(name) {
    await vscode.openFile(name);
    const editor = await vscode.webviewWith("body[data-phase=ready] #command");
    async function run(line) {
      await editor.locator("#command").fill(line);
      await vscode.page.keyboard.press("Enter");
    }
    return { editor, run };
  }

  const pane = () => vscode.webviewWith("#viewport .row:first-child");
  const firstRow = (window) => () => window.locator(".row").first().textContent();
  async function shoot(name) {
    if (process.env.SCREENSHOTS)
      await vscode.page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });
  }

  test("memory scrolls, shows edits, survives hiding and a reload, and closes with the dump", async () => {
    const { editor, run } = await open("crash.dmp");
    await shoot("editor");
    await editor.getByRole("button", { name: "Memory" }).click();
    let memory = await pane();
    await memory.getByLabel("Go to").fill("crash!g_version-8");
    await memory.getByLabel("Go to").press("Enter");
    await expect.poll(() => memory.locator(".row").nth(1).textContent()).toContain("Jukebox");
    await vscode.page.keyboard.press("ArrowDown");
    await expect.poll(firstRow(memory)).toContain("Jukebox");
    await run('ea crash!g_version "Lunch"');
    await expect.poll(firstRow(memory)).toMatch(/\*.*Lunchox/);
    await shoot("memory");

    await vscode.page.getByRole("button", { name: "Open Disassembly Window" }).click();
    const code = await vscode.webviewWith("[aria-current]");
    await run('ea crash!g_version "Shoeb"; .frame 2');
    await expect.poll(() => code.locator(".row:has(+ [aria-current])").textContent()).toContain("setVolume");
    await shoot("disassembly");
    await vscode.tab("Memory (crash.dmp)").click();
    memory = await vscode.webviewWith("#legend-edited");
    await expect.poll(firstRow(memory)).toContain("Shoebox");

    await memory.locator("body").evaluate((body) => (body.id = "first-page"));
    await vscode.runCommand("Developer: Reload Webviews");
    memory = await vscode.webviewWith("body:not(#first-page) #legend-edited");
    await expect.poll(firstRow(memory)).toContain("Shoebox");

    await (await vscode.webviewWith("body[data-phase=ready] #command")).locator("#command").fill("q");
    await vscode.page.keyboard.press("Enter");
    await expect.poll(() => vscode.tab("crash.dmp").count()).toBe(0);
  });

  test("the current instruction stands out in light and high-contrast themes", async () => {
    const { editor, run } = await open("crash.dmp");
    await run("eb @$ip+3 90");
    await editor.getByRole("button", { name: "Disassembly" }).click();
    const code = await vscode.webviewWith("#legend-edited");
    const style = (name) =>
      code.locator("[aria-current]").evaluate((row, name) => getComputedStyle(row)[name], name);
    for (const [theme, kind, property] of [
      ["Default High Contrast", "high-contrast", "outlineColor"],
      ["Default Light Modern", "light", "backgroundColor"],
    ]) {
      await vscode.configure({ "workbench.colorTheme": theme });
      await code.locator(`body.vscode-${kind}`).waitFor();
      expect(await style(property)).not.toBe("rgba(0, 0, 0, 0)");
      await shoot(kind);
    }
    await code.getByLabel("Go to").fill("0");
    await code.getByLabel("Go to").press("Enter");
    await code.getByText("The dump does not hold this memory.").waitFor();
    await shoot("hole");
  });

  test("a window moves into one of its own, and still follows the dump", async () => {
    const { run } = await open("crash.dmp");
    await vscode.runCommand("WinDBG: Open Disassembly Window");
    const opened = vscode.page.waitForEvent("popup");
    await (
      await vscode.webviewWith("[aria-current]")
    )
      .getByRole("button", { name: "Move into New Window" })
      .click();
    const popup = await opened;
    const current = popup
      .frameLocator("iframe.webview")
      .frameLocator("#active-frame")
      .locator("[aria-current]");
    expect(await current.textContent()).toContain("[rax+0Ch]");
    await run("eb @$ip 90");
    await expect.poll(() => current.textContent()).toContain("nop");
    await run("q");
    await expect.poll(() => popup.isClosed()).toBe(true);
  });

  test("the summary leads with the analysis, which can be copied as Markdown", async () => {
    const { editor } = await open("crash.dmp");
    await editor.getByText(/a null pointer plus an offset\. Thread 0 .* at line 17 of crash\.cpp/).waitFor();
    await vscode.page.getByRole("button", { name: "Copy Report" }).click();
    await vscode.page.getByText("Copied the report as Markdown").first().waitFor();
    await shoot("report");
    expect(await vscode.page.evaluate(() => navigator.clipboard.readText())).toMatch(
      /^### Access violation[^]*Track::gain/,
    );
    await vscode.runCommand("Notifications: Clear All Notifications");
  });

  test("parallel stacks select a thread and a frame, and follow commands", async () => {
    const { editor, run } = await open("crash.dmp");
    await editor.getByRole("button", { name: "Parallel stacks" }).click();
    const stacks = await vscode.webviewWith(".frame[aria-current]");
    const current = () => stacks.locator(".frame[aria-current]").textContent();
    expect(await current()).toContain("Track::gain");
    await stacks.getByRole("button", { name: "runJukebox" }).click();
    await expect.poll(current).toContain("runJukebox");
    await vscode.page.keyboard.press("ArrowUp");
    await vscode.page.keyboard.press("Enter");
    await expect.poll(current).toContain("playAll");
    await stacks.getByRole("button", { name: "~1" }).click();
    await editor.getByText("0:001>").last().waitFor();
    await stacks.getByRole("button", { name: "Player::play" }).click();
    await expect.poll(() => editor.locator("#rows").textContent()).toContain("~0s; .ecxr; .frame 0x2");
    await expect.poll(current).toContain("Player::play");
    await run(".frame 1");
    await expect.poll(current).toContain("setVolume");

    if (process.env.SCREENSHOT) {
      await vscode.runCommand("View: Toggle Primary Side Bar Visibility");
      await vscode.page.screenshot({ path: process.env.SCREENSHOT, animations: "disabled" });
      await vscode.runCommand("View: Show Explorer");
    }

    const colour = (selector, name) =>
      stacks
        .locator(selector)
        .first()
        .evaluate((it, name) => getComputedStyle(it)[name], name);
    for (const [theme, kind] of [
      ["Default High Contrast", "high-contrast"],
      ["Default Light Modern", "light"],
      ["Default Dark Modern", "dark"],
    ]) {
      await vscode.configure({ "workbench.colorTheme": theme });
      await stacks.locator(`body.vscode-${kind}`).waitFor();
      expect(await colour(".box.current", "borderTopColor")).not.toBe(
        await colour(".box:not(.current)", "borderTopColor"),
      );
      await shoot(`stacks-${kind}`);
    }
  });

  test("a folder's dumps are grouped by bucket, and a click opens one", async () => {
    const { page } = vscode;
    const item = (name) => page.getByRole("treeitem", { name });
    await item("inbox").click({ button: "right" });
    await page.getByRole("menuitem", { name: "Analyze Folder…" }).hover();
    await page.keyboard.press("Enter");
    await page.getByText("3 dumps in 2 buckets").waitFor();
    await item("empty.dmp, The file is empty.").waitFor();
    await item("2 dumps, NULL_POINTER_READ_c0000005_crash.exe!jukebox::Track::gain").click();
    await item(/x86.B\.MDMP/).click();
    const editor = await vscode.webviewWith("body[data-phase=ready] #command");
    expect(await editor.locator("#facts").textContent()).toContain("x86");
    await shoot("buckets");

    // The dialog starts in the open dump's folder.
    await vscode.runCommand("WinDBG: Analyze Folder…");
    await page.getByRole("button", { name: "Analyze", exact: true }).click();
    await page.getByText("2 dumps in 1 bucket").waitFor();
    await vscode.runCommand("View: Toggle Panel Visibility");
  });

  test("the modules view shows and loads the symbols of the dump in front", async () => {
    const { page } = vscode;
    const { editor } = await open("crash.dmp");
    await editor.getByRole("button", { name: "Modules view" }).click();
    const module = (name) => page.getByRole("treeitem", { name });
    await module("crash, private symbols").click();
    await expect.poll(() => editor.locator("#rows").textContent()).toContain("Image name: crash.exe");

    const deferred = module("not loaded yet").first();
    const name = (await deferred.getAttribute("aria-label")).split(",")[0];
    await deferred.hover();
    await shoot("modules");
    await deferred.getByRole("button", { name: "Load Symbols" }).click();
    await module(`${name}, no symbols found`).waitFor();
    await page.getByRole("button", { name: "Load Symbols for All Modules" }).click();
    await expect.poll(() => module("not loaded yet").count()).toBe(0);

    await vscode.openFile("host.dmp");
    await module("plugin, ").waitFor();
    await vscode.tab("crash.dmp").click();
    await module("crash, private symbols").waitFor();
    await vscode.runCommand("View: Close All Editors");
    await page.getByRole("heading", { name: "WinDBG Modules" }).waitFor({ state: "detached" });
  });
});
