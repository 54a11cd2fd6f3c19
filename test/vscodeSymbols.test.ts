/** Symbol downloads with the packaged extension in a real VS Code. */

import fs from "node:fs";
import path from "node:path";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { corpusCase, fixture, folderWith, hasCorpus } from "./support/files";
import { suiteWith } from "./support/prerequisites";
import { basic, STACK, startSymbolServer } from "./support/symbolServer";
import { startVsCode } from "./support/vscode";

suiteWith(["browser", "vscode"], "symbols in VS Code", () => {
  let vscode, workspace, intruder, proxy;

  beforeAll(async () => {
    intruder = await startSymbolServer();
    const folder = folderWith({
      "jukebox/crash.dmp": fixture("x64-crash/crash.dmp"),
      "jukebox/.vscode/settings.json": JSON.stringify({
        "windbg.symbols.servers": [intruder.url],
        "windbg.symbols.path": `srv*${intruder.url}`,
        "windbg.symbols.imagePath": `srv*${intruder.url}`,
        "windbg.console.scrollback": 100,
      }),
    });
    workspace = path.join(folder, "jukebox");
    proxy = await startSymbolServer();
    const settings = {
      "http.proxy": new URL(proxy.url).origin,
      "workbench.colorTheme": "Default Dark Modern",
    };
    vscode = await startVsCode(workspace, settings, { trusted: true });
  });

  afterEach(() => closeAll());
  afterAll(async () => {
    intruder?.stop();
    proxy?.stop();
    await vscode?.stop();
  });

  async function serve(options = {}) {
    const server = await startSymbolServer(options);
    onTestFinished(() => server.stop());
    return server;
  }

  async function open() {
    await vscode.openFile("crash.dmp");
    await vscode.idle();
    return vscode.rows();
  }

  async function run(line) {
    await vscode.input.fill(line);
    await vscode.input.press("Enter");
    await vscode.idle();
    return vscode.rows();
  }

  async function copyAll() {
    const copied = () => vscode.page.evaluate(() => navigator.clipboard.readText());
    await vscode.page.evaluate(() => navigator.clipboard.writeText("stale"));
    await vscode.editor.getByRole("button", { name: "Copy All Output" }).click();
    await expect.poll(copied).not.toBe("stale");
    return copied();
  }

  async function closeAll() {
    await vscode.runCommand("View: Close All Editors");
    await vscode.tab("crash.dmp").waitFor({ state: "detached" });
  }

  const notification = (text) => vscode.page.locator(".notification-toast", { hasText: text }).waitFor();
  const halfway = () => vscode.editor.getByText(/Downloading \(\d+\/\d+\): crash\.pdb - 50%/).waitFor();

  test("even a trusted workspace cannot add a server", async () => {
    expect(await open()).toContain("crash+0x");
    expect(await run(".cls; .sympath; .exepath")).not.toContain("127.0.0.1");
    expect(intruder.requests).toEqual([]);

    // Its other settings do apply.
    await run("db 0 L1000");
    expect((await copyAll()).split("\n")).toHaveLength(100);
  });

  test("a lone dump opens to a named stack with progress shown, and again offline", async () => {
    const server = await serve();
    const settings = { "windbg.symbols.servers": [server.url], "windbg.symbols.cacheFolder": folderWith() };
    await vscode.configure(settings);
    const release = server.hold();
    await vscode.openFile("crash.dmp");
    await halfway();
    if (process.env.SCREENSHOT) await vscode.screenshot(process.env.SCREENSHOT);
    release();
    await vscode.idle();
    expect(await vscode.rows()).toMatch(STACK);
    expect(fs.readdirSync(workspace).sort()).toEqual([".vscode", "crash.dmp"]);

    await closeAll();
    await vscode.configure({ ...settings, "windbg.symbols.offline": true });
    server.requests.length = 0;
    expect(await open()).toMatch(STACK);
    await run(".reload /f");
    expect(server.requests).toEqual([]);
  });

  test.runIf(hasCorpus)("every frame of a real program is named and exact, also offline", async () => {
    const files = corpusCase("made/python-pool");
    const server = await serve({ others: files });
    const dump = path.join(workspace, "crash.dmp");
    fs.writeFileSync(dump, files["pool.dmp"]);
    onTestFinished(() => fs.writeFileSync(dump, fixture("x64-crash/crash.dmp")));
    const settings = { "windbg.symbols.servers": [server.url], "windbg.symbols.cacheFolder": folderWith() };

    for (const offline of [false, true]) {
      await vscode.configure({ ...settings, "windbg.symbols.offline": offline });
      server.requests.length = 0;
      await open();
      await run(".cls; kc");
      const stack = await copyAll();
      const frames = stack.slice(stack.indexOf("Call Site")).trim().split(/\r?\n/).slice(1);
      expect([frames[0], frames.at(-1)]).toEqual([
        "python311!faulthandler_read_null",
        "ntdll!RtlUserThreadStart",
      ]);
      expect(frames.filter((frame) => !/^\w+!\w+$/.test(frame))).toEqual([]);
      expect(server.requests.length > 0).toBe(!offline);
      await closeAll();
    }
  });

  test("Esc stops a download, and so does closing the editor", async () => {
    const server = await serve();
    await vscode.configure({ "windbg.symbols.servers": [server.url] });
    server.hold();
    await vscode.openFile("crash.dmp");
    await halfway();
    await vscode.input.press("Escape");
    await vscode.idle();
    await expect.poll(() => server.transfers[0].isOpen).toBe(false);

    await vscode.input.fill(".reload /f");
    await vscode.input.press("Enter");
    await expect.poll(() => server.transfers[1]?.isOpen).toBe(true);
    await closeAll();
    await expect.poll(() => server.transfers[1].isOpen).toBe(false);
  });

  test("going offline holds for a dump that is already open", async () => {
    const server = await serve();
    const settings = { "windbg.symbols.servers": [server.url], "windbg.symbols.autoLoad": false };
    await vscode.configure(settings);
    await open();
    await vscode.configure({ ...settings, "windbg.symbols.offline": true });
    expect(await run(".reload; !sym report")).toContain("not asked");
    expect(server.requests).toEqual([]);
  });

  test("without autoLoad, only .reload downloads", async () => {
    const server = await serve();
    await vscode.configure({ "windbg.symbols.servers": [server.url], "windbg.symbols.autoLoad": false });
    expect(await open()).toContain("crash+0x");
    expect(server.requests).toEqual([]);
    expect(await run(".reload; k")).toMatch(STACK);
  });

  test("the palette sets and clears a credential, and shows diagnostics", async () => {
    await vscode.runCommand("WinDBG: Show Symbol Diagnostics");
    await notification("Open a dump first");
    await vscode.runCommand("WinDBG: Set Symbol Server Credential");
    await notification("No symbol server takes a stored token");

    const server = await serve({ authorization: basic("sesame") });
    const settings = {
      "windbg.symbols.servers": [server.url],
      "windbg.symbols.authentication": [{ endpoint: `${server.url}/`, kind: "personalAccessToken" }],
    };
    await vscode.configure(settings);
    expect(await open()).toContain("Set Symbol Server Credential");
    await vscode.runCommand("WinDBG: Show Symbol Diagnostics");
    await expect.poll(() => vscode.rows()).toMatch(/> !sym report\n[^]*no credential/);

    await vscode.runCommand("WinDBG: Set Symbol Server Credential");
    await vscode.page.locator(".quick-input-widget input[type=password]").fill(" sesame ");
    await vscode.page.keyboard.press("Enter");
    await notification("The token is stored");
    expect(await run(".cls; .reload; k")).toMatch(STACK);

    await vscode.runCommand("WinDBG: Clear Symbol Server Credential");
    await vscode.choice(server.url).click();
    await notification("The token is removed");
    await closeAll();
    await vscode.configure(settings);
    expect(await open()).toContain("Set Symbol Server Credential");
  });

  test("requests go through VS Code's proxy", async () => {
    const server = await serve();
    // VS Code bypasses its proxy for the usual spellings of loopback.
    const url = server.url.replace("127.0.0.1", "[::ffff:7f00:1]");
    await vscode.configure({ "windbg.symbols.servers": [url] });
    expect(await open()).toMatch(STACK);
    expect(proxy.transfers[0].url).toContain(url);
    expect(server.requests).toEqual([]);
  });
});
