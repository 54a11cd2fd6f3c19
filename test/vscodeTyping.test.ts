/** Help while typing, from the packaged extension in a real VS Code, in Restricted Mode. */

import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { fixture, folderWith } from "./support/files";
import { suiteWith } from "./support/prerequisites";
import { startVsCode } from "./support/vscode";

const SCRIPT = [
  "$$ A first look at a crash 😀",
  ".ecxr; knL 5",
  "* Each thread's stack",
  "~*k",
  ".relaod",
  "dd /c 2 crash!g_version+@rax L0n8",
  "",
].join("\r\n");

suiteWith(["browser", "vscode"], "typing in VS Code", () => {
  let vscode, page;

  beforeAll(async () => {
    const folder = folderWith({
      ...Object.fromEntries(
        ["crash.dmp", "crash.exe", "crash.pdb"].map((it) => [it, fixture(`x64-crash/${it}`)]),
      ),
      "triage.WDS": Buffer.from(`\ufeff${SCRIPT}`, "utf16le"),
      "notes.windbg": `\ufeff${SCRIPT}`,
    });
    vscode = await startVsCode(folder, { "security.workspace.trust.banner": "never" });
    ({ page } = vscode);
  });

  afterEach(() => vscode.runCommand("View: Revert and Close Editor"));
  afterAll(() => vscode?.stop());

  const word = (text) => page.locator(".view-line span span", { hasText: text }).first();
  const poll = (read) => expect.poll(read, { timeout: 30_000 });

  test("Tab completes a command, a module and a symbol", async () => {
    await vscode.openFile("crash.dmp");
    await vscode.idle();
    for (const [keys, line] of [
      [".lastev", ".lastevent"],
      ["; u cra", ".lastevent; u crash"],
      ["!juk", ".lastevent; u crash!jukebox::"],
    ]) {
      await vscode.input.pressSequentially(keys);
      await vscode.input.press("Tab");
      await poll(() => vscode.input.inputValue()).toBe(line);
    }
    await vscode.editor.getByRole("option", { name: "Mixer::setVolume" }).click();
    await vscode.input.press("Enter");
    await poll(() => vscode.rows()).toContain("crash!jukebox::Mixer::setVolume [");
  });

  test("a script is coloured by kind of word", async () => {
    await vscode.openFile("notes.windbg");
    const colour = (text) => word(text).evaluate((span) => getComputedStyle(span).color);
    const kinds = [/A.first.look/, ".ecxr", "@rax", "crash!g_version", ".relaod"];
    await poll(async () => new Set(await Promise.all(kinds.map(colour))).size).toBe(kinds.length);
    expect(await colour("knL")).toBe(await colour(".ecxr"));
    expect(await colour(/Each.thread/)).toBe(await colour(/A.first.look/));
  });

  test("a script gets diagnostics, hover and completion", async () => {
    await vscode.openFile("triage.WDS");
    const mistakes = () => page.locator(".squiggly-error").count();
    await poll(mistakes).toBe(1);

    await word(".ecxr").hover();
    await page.locator(".monaco-hover", { hasText: "saved with the exception" }).waitFor();

    await page.keyboard.press("ControlOrMeta+Home");
    for (const key of [...Array(4).fill("ArrowDown"), "Shift+End"]) await page.keyboard.press(key);
    await page.keyboard.type(".relo");
    await page.locator(".suggest-widget .monaco-list-row.focused", { hasText: ".reload" }).waitFor();
    await page.keyboard.press("Tab");
    await poll(() => page.locator(".view-lines").innerText()).toContain(".reload");
    await poll(mistakes).toBe(0);
  });
});
