/** A live kernel, with the packaged extension in a real VS Code. */

import fs from "node:fs";
import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith, wdbg } from "./support/files";
import { serveOverKd, startGuest } from "./support/guest";
import { suiteWith } from "./support/prerequisites";
import { startVsCode } from "./support/vscode";

const SOON = { timeout: 60_000 };

suiteWith(["browser", "vscode", "guest"], "Live kernel debugging", () => {
  test("a configuration waits for a profile's machine, attaches, and stops in a driver", async () => {
    const guest = await startGuest();
    const socket = path.join(folderWith(), "socket");
    const profiles = folderWith({ "lab.json": JSON.stringify({ lab: `com:pipe,reconnect,port=${socket}` }) });
    const attach = { profile: "lab", symbolPath: guest.folder, commands: ["bp nt!Square"] };
    const workspace = folderWith();
    fs.mkdirSync(path.join(workspace, ".vscode"));
    const configurations = [{ type: "wdbg", request: "attach", name: "Kernel", ...attach }];
    fs.writeFileSync(path.join(workspace, ".vscode/launch.json"), JSON.stringify({ configurations }));
    const command = ["env", `WINDBG_MCP_PROFILES=${profiles}/lab.json`, wdbg, "sidecar"];
    const vscode = await startVsCode(workspace, { "windbg.sidecar.command": command }, { trusted: true });
    onTestFinished(() => vscode.stop());
    const { page } = vscode;
    const row = (view, text) => page.locator(`${view} .monaco-list-row`, { hasText: text }).first();
    await page.setViewportSize({ width: 1500, height: 940 });

    await vscode.runCommand("View: Show Run and Debug");
    await page
      .locator(".start-debug-action-item", { hasText: "Kernel" })
      .locator(".codicon-debug-start")
      .click();
    await page.locator(".notification-list-item-message", { hasText: /Starting to debug.*\d+ s/ }).waitFor();
    await serveOverKd(guest, socket);
    await expect.poll(vscode.rows, SOON).toMatch("Break instruction exception");
    await guest.request("compute");
    await row(".debug-call-stack", "nt!SumOfSquares").waitFor();
    await row(".debug-variables", /Value\s*=/).waitFor();
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/kernel.png` });

    await page.keyboard.press("Shift+F5");
    await page.locator(".debug-toolbar").waitFor({ state: "hidden" });
    await expect.poll(() => guest.monitor("info status"), SOON).toMatch("running");
  });
});
