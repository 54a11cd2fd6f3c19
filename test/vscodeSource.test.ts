/** Source downloads with the packaged extension in a real VS Code. */

import { afterAll, beforeAll, expect, test } from "vitest";
import { fixture, folderWith } from "./support/files";
import { suiteWith } from "./support/prerequisites";
import { startSourceServer } from "./support/sourceServer";
import { startVsCode } from "./support/vscode";

suiteWith(["browser", "vscode"], "source in VS Code", () => {
  let vscode, server;

  beforeAll(async () => {
    server = await startSourceServer();
    const workspace = folderWith({
      "crash.dmp": fixture("x64-crash/crash.dmp"),
      "crash.exe": fixture("x64-crash/crash.exe"),
      "crash.pdb": server.pdb,
    });
    vscode = await startVsCode(workspace, { "workbench.colorTheme": "Default Dark Modern" });
  });

  afterAll(async () => {
    server?.stop();
    await vscode?.stop();
  });

  test("asks before a link's file is downloaded, and opens it with lse too", async () => {
    const dialog = vscode.page.locator(".monaco-dialog-box");
    const position = (line) => vscode.page.locator(".statusbar").getByText(`Ln ${line}, Col 1`);
    async function follow(answer) {
      await vscode.editor.getByRole("link", { name: "crash.cpp @ 104" }).click();
      expect(await dialog.textContent()).toContain(`Download source files from ${server.origin}?`);
      await dialog.getByRole("button", { name: answer }).click();
      await vscode.idle();
    }
    await vscode.openFile("crash.dmp");
    await vscode.idle();

    await follow("Cancel");
    await expect.poll(vscode.rows).toContain("you have not agreed");
    expect(server.requests).toEqual([]);

    await follow("Yes");
    await position(104).waitFor();

    await vscode.input.fill("lsa .; lse");
    await vscode.input.press("Enter");
    await position(17).waitFor();
    expect(await vscode.rows()).toContain(">   17:     int gain()");
    expect(server.requests).toEqual(["/v7/crash.cpp"]);
  });
});
