/** WinDbg's own engine behind the editor, in a real VS Code. The trace is a dump, and its replay a stand-in. */

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { fixture, folderWith } from "./support/files";
import { suiteWith } from "./support/prerequisites";
import { STACK } from "./support/symbolServer";
import { startVsCode } from "./support/vscode";
import { dbgengSettings, hasDbgeng } from "./support/wine";

const SOON = { timeout: 60_000 };

describe.runIf(hasDbgeng)("With a DbgEng", () =>
  suiteWith(["browser", "vscode", "wine"], "the editor", () => {
    let vscode, page;
    const picture = (name) =>
      process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

    async function expectAnswer(line, answer) {
      await vscode.idle();
      await vscode.input.fill(line);
      await vscode.input.press("Enter");
      await expect.poll(vscode.rows, SOON).toMatch(answer);
    }

    async function closeAll() {
      await page.locator(".tab.active").first().click();
      await vscode.runCommand("View: Close All Editors");
      await expect.poll(() => page.locator(".tab").count()).toBe(0);
    }

    beforeAll(async () => {
      const files = ["x64-crash/crash.dmp", "x64-crash/crash.exe", "x64-crash/crash.pdb", "src/crash.cpp"];
      const copies = Object.fromEntries(files.map((file) => [file.split("/")[1], fixture(file)]));
      const workspace = folderWith({ ...copies, "crash.run": copies["crash.dmp"] });
      vscode = await startVsCode(workspace, dbgengSettings({ replays: false }), { trusted: true });
      ({ page } = vscode);
      await page.setViewportSize({ width: 1500, height: 940 });
    });

    afterAll(async () => {
      await picture("last");
      await vscode?.stop();
    });

    test("opens a dump in it, and passes on the commands for extensions", async () => {
      await vscode.runCommand("WinDBG: Open Dump with WinDbg's Engine");
      await vscode.choice("crash.dmp").click();
      await expect.poll(vscode.rows, SOON).toMatch(STACK);
      await expectAnswer(".chain", /Extension DLL/);
      await closeAll();
    });

    test("says what a trace needs that this engine lacks", async () => {
      await vscode.openFile("crash.run");
      await vscode.editor
        .locator("#failure-message", { hasText: /cannot replay traces[^]*windbgFolder/ })
        .waitFor();
      await picture("lacking");
      await closeAll();
    });

    test("moves through a trace both ways, from its window and from Run and Debug", async () => {
      await vscode.configure(dbgengSettings({ replays: true }));
      await vscode.openFile("crash.run");
      await vscode.idle();
      await vscode.editor.getByRole("button", { name: "Go g" }).click();
      await expect.poll(vscode.rows, SOON).toMatch(/Time Travel Position: 10:9/);
      await vscode.editor.getByRole("button", { name: "Run and Debug" }).click();
      await page.locator(".debug-call-stack .monaco-list-row", { hasText: "crash!" }).first().waitFor();
      const toolbar = page.locator(".debug-toolbar");
      await toolbar.getByRole("button", { name: /^Step Back/ }).waitFor();
      await toolbar.getByRole("button", { name: /^Reverse/ }).click();
      await expect.poll(vscode.rows, SOON).toMatch(/10:9[^]*Start of trace/);
      await picture("trace");
      await toolbar
        .getByRole("button", { name: /^Disconnect/ })
        .first()
        .click();
      await toolbar.waitFor({ state: "hidden" });
      await expectAnswer("!tt 10:4", /Position: 10:4/);
    });
  }),
);
