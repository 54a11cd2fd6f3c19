/** Which sidecar the extension starts, and what it says without one, in a real VS Code. */

import fs from "node:fs";
import path from "node:path";
import { onTestFinished, expect, test } from "vitest";
import { packWithSidecar } from "../scripts/extension";
import { fixture, folderWith, wdbg } from "./support/files";
import { suiteWith } from "./support/prerequisites";
import { startVsCode } from "./support/vscode";

const FILES = { "app01.run": "TTDLog".padEnd(64, "\0"), "crash.dmp": fixture("x64-crash/crash.dmp") };

async function start(settings, options, files = {}) {
  const vscode = await startVsCode(folderWith({ ...FILES, ...files }), settings, options);
  onTestFinished(vscode.stop);
  async function failureOfTrace() {
    await vscode.openFile("app01.run");
    const message = await vscode.editor.locator("#failure:visible #failure-message").textContent();
    if (process.env.SCREENSHOTS)
      await vscode.page.screenshot({ path: `${process.env.SCREENSHOTS}/${message.length}.png` });
    await vscode.runCommand("View: Close All Editors");
    await vscode.tab("app01.run").waitFor({ state: "detached" });
    return message;
  }
  return { ...vscode, failureOfTrace };
}

/** A command that leaves a file behind if it is run. */
function tripwire() {
  const mark = path.join(folderWith(), "ran");
  return { command: ["touch", mark], hasRun: () => fs.existsSync(mark) };
}

suiteWith(["browser", "vscode"], "The sidecar in VS Code", () => {
  test("does not start in Restricted Mode", async () => {
    const { command, hasRun } = tripwire();
    const vscode = await start({ "windbg.sidecar.command": command }, {});
    expect(await vscode.failureOfTrace()).toContain("Trust this workspace");
    expect(hasRun()).toBe(false);
  });

  test("is not in the plain package, nor a workspace's to choose, and each message says what is needed", async () => {
    const { command, hasRun } = tripwire();
    const files = { ".vscode/settings.json": JSON.stringify({ "windbg.sidecar.command": command }) };
    const vscode = await start({}, { trusted: true }, files);
    expect(await vscode.failureOfTrace()).toMatch(/need the sidecar.*Set windbg\.sidecar\.command/);
    await vscode.runCommand("WinDBG: Attach to Process");
    const dialog = vscode.page.locator(".monaco-dialog-box", { hasText: "need the sidecar" });
    await dialog.getByRole("button", { name: /Cancel|OK/ }).click();
    expect(hasRun()).toBe(false);

    await vscode.configure({ "windbg.sidecar.command": ["no-such-ssh", "pc"] });
    expect(await vscode.failureOfTrace()).toMatch(/no-such-ssh was not found\.\nCheck the setting/);
    await vscode.configure({ "windbg.sidecar.command": "ssh pc wdbg sidecar" });
    expect(await vscode.failureOfTrace()).toContain("must be a list of words");
  });

  test("is started from a platform's package", async () => {
    // The program itself, with its debug information, would take a minute to pack.
    const folder = folderWith({ wdbg: `#!/bin/sh\nexec "${wdbg}" "$@"\n` });
    fs.chmodSync(path.join(folder, "wdbg"), 0o755);
    const ours = path.join(folder, "platform.vsix");
    await packWithSidecar(path.join(folder, "wdbg"), ours);
    const vscode = await start({}, { trusted: true, ours });
    expect(await vscode.failureOfTrace()).toMatch(/only on Windows[^]*Set windbg\.sidecar\.command/);
  });
});
