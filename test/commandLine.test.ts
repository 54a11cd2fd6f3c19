import { expect, test } from "vitest";
import { suiteWith } from "./support/prerequisites";
import { commandLink, useWebview } from "./support/webview";

suiteWith(["browser"], "the command line", () => {
  const open = useWebview();
  const links = [
    { kind: "text", spans: [commandLink("crash", "lmv a 1000"), { text: " " }, commandLink("1", "~1s")] },
  ];

  async function recall(view, ...keys) {
    const seen = [];
    for (const key of keys) {
      await view.input.press(key);
      seen.push(await view.input.inputValue());
    }
    return seen;
  }

  test("is disabled, with the reason, until the dump has loaded", async () => {
    const view = await open({ ready: false });
    expect(await view.input.isDisabled()).toBe(true);
    expect(await view.input.getAttribute("placeholder")).toBe("Opening the dump…");

    await view.finish("0:002>");
    await view.page.keyboard.type("k");
    expect(await view.input.inputValue()).toBe("k");
    expect(await view.page.locator("#prompt").textContent()).toBe("0:002>");
  });

  test("stays disabled after a failed load", async () => {
    const view = await open({ ready: false });
    await view.send({ type: "status", status: { phase: "failed", message: "The file is empty." } });
    expect(await view.input.isDisabled()).toBe(true);
    expect(await view.page.getByRole("alert").innerText()).toContain("The file is empty.");
  });

  test("recalls commands, without repeats or blanks, and returns to the unfinished line", async () => {
    const view = await open();
    for (const command of ["k", "lm", "lm", ""]) await view.run(command);
    await view.input.fill("db ");
    const seen = await recall(view, "ArrowUp", "ArrowUp", "ArrowUp", "ArrowDown", "ArrowDown", "ArrowDown");
    expect(seen).toEqual(["lm", "k", "k", "lm", "db ", "db "]);
  });

  test("keeps only as much history as the setting says", async () => {
    const view = await open({ historySize: 2 });
    for (const command of ["k", "lm", "r"]) await view.run(command);
    expect(await recall(view, "ArrowUp", "ArrowUp", "ArrowUp")).toEqual(["r", "lm", "lm"]);
  });

  test("with history off, recalls nothing and still sends an empty line to be repeated", async () => {
    const view = await open({ historySize: 0 });
    await view.run("k");
    expect(await recall(view, "ArrowUp", "Enter")).toEqual(["", ""]);
    expect(await view.ran()).toEqual(["k", ""]);
  });

  test("does not submit on the Enter that confirms a composition", async () => {
    const view = await open();
    await view.input.focus();
    const devtools = await view.page.context().newCDPSession(view.page);
    await devtools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
    await devtools.send("Input.dispatchKeyEvent", {
      type: "rawKeyDown",
      key: "Enter",
      windowsVirtualKeyCode: 13,
    });
    await devtools.send("Input.insertText", { text: "日本" });
    expect(await view.ran()).toEqual([]);

    await view.input.press("Enter");
    expect(await view.ran()).toEqual(["日本"]);
  });

  test("takes 2,048 characters, and keeps a longer line for correction", async () => {
    const view = await open();
    await view.run("x".repeat(2049));
    expect(await view.hint.textContent()).toBe("This command has 2,049 characters. The limit is 2,048.");
    expect(await view.input.inputValue()).toHaveLength(2049);

    await view.run("𝑥".repeat(2048));
    expect(await view.ran()).toEqual(["𝑥".repeat(2048)]);
    expect(await view.hint.textContent()).toBe("");
  });

  test("turns pasted lines into a chain", async () => {
    const view = await open();
    await view.input.focus();
    await view.page.evaluate(() => navigator.clipboard.writeText(".ecxr\r\n\r\n  k\r\n"));
    await view.input.press("ControlOrMeta+v");
    expect(await view.input.inputValue()).toBe(".ecxr; k");
  });

  test("runs a link like a typed command, and leaves unfinished input alone", async () => {
    const view = await open({ lines: links });
    await view.input.fill("dq rsp");
    const link = view.page.getByRole("link", { name: "crash" });
    expect(await link.getAttribute("title")).toBe("lmv a 1000");
    await link.click();
    await view.finish();

    expect(await view.ran()).toEqual(["lmv a 1000"]);
    expect(await recall(view, "ArrowUp", "ArrowDown")).toEqual(["lmv a 1000", "dq rsp"]);
  });

  test("reaches links with the keyboard", async () => {
    const view = await open({ lines: links });
    await view.input.press("Shift+Tab");
    await view.page.keyboard.press("Enter");
    expect(await view.ran()).toEqual(["~1s"]);
  });

  test("accepts no link or typed line while a command runs, and keeps the line", async () => {
    const view = await open({ lines: links });
    await view.input.fill("k");
    await view.input.press("Enter");
    await view.page.getByRole("link", { name: "crash" }).click();
    await view.input.fill("lm");
    await view.input.press("Enter");

    expect(await view.ran()).toEqual(["k"]);
    expect(await view.input.inputValue()).toBe("lm");
    expect(await view.hint.textContent()).toContain("still running");
  });

  test("cancels with Esc, Ctrl+Break or the button, but only while a command runs", async () => {
    const view = await open();
    await view.input.press("Escape");
    expect(await view.posted("cancel")).toHaveLength(0);

    await view.input.press("Enter");
    await view.input.press("Escape");
    await view.input.press("Control+Pause");
    await view.page.getByRole("button", { name: "Cancel" }).click();
    expect(await view.posted("cancel")).toHaveLength(3);
  });

  test("gets what is typed while the output has the focus", async () => {
    const view = await open();
    await view.page.locator("#output").click();
    await view.page.keyboard.type("lm m c*\n");
    expect(await view.ran()).toEqual(["lm m c*"]);
  });
});
