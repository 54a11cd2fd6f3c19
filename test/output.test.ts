import { expect, test } from "vitest";
import { plainText } from "../extension/src/scrollback";
import { suiteWith } from "./support/prerequisites";
import { commandLink, line, numbered, useWebview } from "./support/webview";

const textOf = (lines) => lines.map(plainText).join("\n");
const numberOf = (text) => Number(text.split(" ")[1]);

const summary = {
  kind: "User minidump",
  process: "crash.exe",
  processId: 32,
  architecture: "x64",
  system: "Windows 10",
  capturedAt: null,
  moduleCount: 5,
  threadCount: 3,
  exception: { code: "c0000005", name: "Access violation", description: "It read address 0.", thread: 0 },
  problems: [],
};

suiteWith(["browser"], "the output", () => {
  const open = useWebview();

  test("shows any part of 100,000 lines with a screenful of elements", async () => {
    const view = await open({ lines: numbered(100_000) });
    expect((await view.visible()).at(-1)).toBe("line 99999");

    await view.scrollTo(0.5);
    const shown = await view.visible();
    expect(Math.abs(numberOf(shown[0]) - 50_000)).toBeLessThan(2);
    expect(shown.length).toBeGreaterThan(20);
    expect(shown).toEqual(numbered(shown.length, numberOf(shown[0])).map(plainText));
    expect(await view.page.locator(".row").count()).toBeLessThan(200);
  });

  test("wraps notices and errors to the view, and keeps its place when that narrows", async () => {
    const prose = `*** WARNING: C:\\${"deep\\".repeat(40)}app.pdb ${"is not the well-known one, ".repeat(9)}so it is not used.`;
    const lines = numbered(3000).map((it, index) =>
      index % 3 ? it : line(`${plainText(it)} ${prose}`, index % 2 ? "error" : "notice"),
    );
    lines[1] = line("wide ".repeat(100));
    const view = await open({ lines });
    const clipped = () =>
      view.page.locator(".row.notice, .row.error").evaluateAll(
        (rows) =>
          rows.filter((row) => {
            const range = new Range();
            range.selectNodeContents(row);
            const text = range.getBoundingClientRect();
            return text.right > innerWidth || text.bottom > row.getBoundingClientRect().bottom + 1;
          }).length,
      );
    expect((await view.visible()).at(-1)).toBe("line 2999");
    await view.scrollTo(0.5);
    const [first] = await view.visible();
    expect(Math.abs(numberOf(first) - 1500)).toBeLessThan(5);
    expect(await clipped()).toBe(0);

    await view.page.setViewportSize({ width: 500, height: 720 });
    await view.settle();
    await view.settle();
    expect((await view.visible())[0]).toBe(first);
    expect(await clipped()).toBe(0);
    await view.input.press("ControlOrMeta+a");
    expect(await view.copy()).toBe(textOf(lines));
  });

  test("follows new output only from the bottom, and holds its place as old lines are dropped", async () => {
    const view = await open({ lines: numbered(1000), scrollback: 1000 });
    await view.print(numbered(100, 1000));
    expect((await view.visible()).at(-1)).toBe("line 1099");

    await view.scrollTo(0.5);
    const reading = await view.visible();
    await view.print(numbered(200, 1100));
    expect(await view.visible()).toEqual(reading);

    await view.scrollTo(0);
    expect((await view.visible())[0]).toBe("line 300");
    await view.run("k");
    expect((await view.visible()).at(-1)).toBe("line 1299");
  });

  test("shows nothing of lines that were dropped or cleared", async () => {
    const view = await open({ lines: numbered(5), scrollback: 5 });
    await view.print(numbered(2, 5));
    expect(await view.visible()).toEqual(numbered(5, 2).map(plainText));
    await view.send({ type: "clear" });
    await view.print([line("new")]);
    expect(await view.visible()).toEqual(["new"]);
  });

  test("opens on the first frames of a long stack", async () => {
    const lines = [...numbered(50), line("0:000> kn", "echo"), ...numbered(200)];
    // A dump that opens faster than the page has already been shown once when the page asks for it.
    const view = await open({ lines });
    await view.send({ type: "restore", lines });
    await view.finish();
    expect((await view.visible()).slice(0, 2)).toContain("0:000> kn");
  });

  test("selects and copies the whole scrollback exactly", async () => {
    const awkward = [line(""), line("  lead\ttab  trail  "), line("a\u00a0<b> &amp; 😀"), line("")];
    const linked = { kind: "text", spans: [commandLink("crash", "lm"), { text: "  x" }] };
    const lines = [...awkward, ...numbered(100_000), linked, ...awkward];
    const view = await open({ lines });
    await view.input.press("ControlOrMeta+a");
    await view.scrollTo(0.3);
    expect(await view.copy()).toBe(textOf(lines));
  });

  test("copies everything after the Edit menu's Select All, too", async () => {
    const view = await open({ lines: numbered(5000) });
    await view.scrollTo(0.5);
    await view.page.locator("#output").click();
    await view.page.evaluate(() => document.execCommand("selectAll"));
    expect(await view.copy()).toBe(textOf(numbered(5000)));
  });

  test("copies a selection whose ends are far apart and out of sight", async () => {
    const view = await open({ lines: numbered(10_000) });
    await view.scrollTo(0);
    await view.row("line 3").dblclick({ position: { x: 20, y: 8 } });
    await view.scrollTo(0.5);
    await view.row("line 5005").click({ modifiers: ["Shift"], position: { x: 400, y: 8 } });
    await view.scrollTo(0.8);
    expect((await view.copy()).trimEnd()).toBe(textOf(numbered(5003, 3)));
  });

  test("selects part of a link without running it", async () => {
    const view = await open({
      lines: [{ kind: "text", spans: [{ text: "at " }, commandLink("0123456789", "db")] }],
    });
    const { x, y, width } = await view.page.getByRole("link").boundingBox();
    await view.page.mouse.move(x + width * 0.2, y + 5);
    await view.page.mouse.down();
    await view.page.mouse.move(x + width * 0.7, y + 5, { steps: 3 });
    await view.page.mouse.up();
    expect(await view.copy()).toBe("23456");
    expect(await view.ran()).toEqual([]);
  });

  test("says whether Copy All worked", async () => {
    const view = await open({ lines: numbered(500) });
    await view.send({ type: "summary", summary });
    const button = view.page.getByRole("button", { name: "Copy All Output" });
    await button.click();
    await expect.poll(() => view.hint.textContent()).toBe("Copied all output.");
    expect(await view.clipboard()).toBe(textOf(numbered(500)));

    await view.page.evaluate(
      () => (navigator.clipboard.writeText = () => Promise.reject(new Error("denied"))),
    );
    await button.click();
    await expect.poll(() => view.hint.textContent()).toContain("nothing was copied");
  });

  test("finds literal text in any case, anywhere in the scrollback and across links", async () => {
    const split = {
      kind: "text",
      spans: [{ text: `${" ".repeat(400)}a(` }, commandLink("b*) and A(B*)", "k")],
    };
    const view = await open({
      lines: [line("first A(b*)"), ...numbered(50_000), split, ...numbered(50_000)],
    });
    const state = () =>
      view.page.evaluate(() => {
        const [range] = CSS.highlights.get("current-match");
        const { x, y } = range.getBoundingClientRect();
        const onScreen = x > 0 && x < innerWidth && y > 0 && y < innerHeight;
        return [document.getElementById("find-count").textContent, range.toString(), onScreen];
      });

    await view.input.press("ControlOrMeta+f");
    await view.page.keyboard.type("a(b*)");
    expect(await state()).toEqual(["2 of 3", "a(b*)", true]);
    await view.page.keyboard.press("Enter");
    expect(await state()).toEqual(["3 of 3", "A(B*)", true]);
    await view.page.keyboard.press("Enter");
    await view.page.keyboard.press("Enter");
    await view.page.keyboard.press("Shift+Enter");
    expect(await state()).toEqual(["1 of 3", "A(b*)", true]);

    await view.print([line("a(b*)")]);
    await view.finish();
    expect((await state())[0]).toBe("1 of 4");
    await view.send({ type: "clear" });
    expect(await view.page.locator("#find-count").textContent()).toBe("No results");
    await view.page.keyboard.press("Escape");
    expect(await view.page.getByRole("search").isVisible()).toBe(false);
  });

  test("asks the host to open a source location", async () => {
    const link = { kind: "source", path: "C:\\src\\crash.cpp", line: 12 };
    const view = await open({ lines: [{ kind: "text", spans: [{ text: "crash.cpp @ 12", link }] }] });
    await view.page.getByRole("link").click();
    expect(await view.posted("openSource")).toEqual([{ type: "openSource", link }]);
  });

  test("summarises the dump, and offers next steps", async () => {
    const view = await open();
    await view.send({ type: "summary", summary: { ...summary, problems: ["The module list is cut off."] } });
    const text = await view.page.getByRole("banner").innerText();
    for (const fact of [
      "Access violation in crash.exe",
      "It read address 0.",
      "x64",
      "Windows 10",
      "cut off",
    ]) {
      expect(text).toContain(fact);
    }
    expect(text).not.toContain("Captured");
    await view.page.getByRole("button", { name: "Analyze" }).click();
    expect(await view.ran()).toEqual(["!analyze -v"]);
  });

  test("shows markup from a dump as text", async () => {
    const markup = `<img src=x onerror="document.title='ran'"><a href="command:x">y</a>`;
    const view = await open({
      lines: [line(markup), { kind: "text", spans: [commandLink(markup, markup)] }],
    });
    await view.send({
      type: "summary",
      summary: { ...summary, process: markup, system: markup, problems: [markup] },
    });
    await view.send({ type: "hint", text: markup });
    await view.send({ type: "status", status: { phase: "failed", message: markup } });
    expect(await view.visible()).toEqual([markup, markup]);
    expect(await view.page.locator("img, a[href]").count()).toBe(0);
  });

  test("has a policy that refuses other scripts and all requests", async () => {
    const view = await open();
    const outcome = await view.page.evaluate(async () => {
      document.body.setAttribute("onclick", "window.ran = true");
      document.body.click();
      return [
        window.ran ?? false,
        await fetch("/").then(
          () => "fetched",
          () => "refused",
        ),
      ];
    });
    expect(outcome).toEqual([false, "refused"]);
  });
});
