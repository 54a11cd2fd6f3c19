import { expect, test } from "vitest";
import { suiteWith } from "./support/prerequisites";
import { commandLink, useWebview } from "./support/webview";

suiteWith(["browser"], "Tab in the command line", () => {
  const open = useWebview();

  /** Answers the last request with items for the word before the cursor. */
  async function answer(view, texts, isPartial = false) {
    const { asked } = (await view.posted("complete")).at(-1);
    const range = { start: asked.line.lastIndexOf(" ", asked.cursor - 1) + 1, end: asked.cursor };
    const items = texts.map((text) => ({ text, kind: "symbol", detail: "" }));
    await view.send({ type: "completions", asked, completions: { range, items, isPartial } });
  }

  async function tab(line, texts, isPartial = false) {
    const view = await open();
    await view.input.fill(line);
    await view.input.press("Tab");
    await answer(view, texts, isPartial);
    return view;
  }

  const options = (view) => view.page.getByRole("option").locator("code").allTextContents();

  test("inserts the only match, and keeps what follows the cursor", async () => {
    const view = await open();
    await view.input.fill("dd cr L4");
    for (const key of ["ArrowLeft", "ArrowLeft", "ArrowLeft", "Tab"]) await view.input.press(key);
    await answer(view, ["crash"]);
    await view.page.keyboard.type("+8");
    expect(await view.input.inputValue()).toBe("dd crash+8 L4");
    expect(await options(view)).toEqual([]);
  });

  test("inserts what several share, and tells a screen reader which is chosen", async () => {
    const view = await tab("u p", ["play<b>", "playAll", "player"]);
    expect(await view.input.inputValue()).toBe("u play");
    expect(await options(view)).toEqual(["play<b>", "playAll", "player"]);
    expect(await view.input.getAttribute("aria-expanded")).toBe("true");

    const seen = [];
    for (const key of ["Tab", "ArrowDown", "Shift+Tab", "ArrowUp"]) {
      await view.input.press(key);
      seen.push(await view.input.inputValue());
    }
    expect(seen).toEqual(["u play<b>", "u playAll", "u play<b>", "u player"]);
    const chosen = view.page.getByRole("option", { selected: true, name: "player symbol" });
    expect(await view.input.getAttribute("aria-activedescendant")).toBe(await chosen.getAttribute("id"));

    await view.input.press("Enter");
    expect([await view.ran(), await options(view)]).toEqual([[], []]);
    await view.input.press("Enter");
    expect(await view.ran()).toEqual(["u player"]);
  });

  test("does not lengthen the word from a list that was cut short", async () => {
    const view = await tab("u p", ["playAll", "player"], true);
    expect(await view.input.inputValue()).toBe("u p");
    expect(await view.page.locator("#completion").innerText()).toContain("Type more");
  });

  test("narrows the list while typing without changing the line, and takes a click", async () => {
    const view = await tab("u p", ["pause", "playAll"]);
    await view.page.keyboard.type("l");
    await answer(view, ["playAll"]);
    expect([await view.input.inputValue(), await options(view)]).toEqual(["u pl", ["playAll"]]);
    await view.page.getByRole("option").click();
    await view.page.keyboard.type(" L1");
    expect([await view.input.inputValue(), await options(view)]).toEqual(["u playAll L1", []]);
  });

  test("drops an answer that typing has overtaken", async () => {
    const view = await open();
    await view.input.fill("u p");
    for (const key of ["Tab", "x"]) await view.input.press(key);
    await answer(view, ["playAll"]);
    expect(await view.input.inputValue()).toBe("u px");
  });

  test("never traps the focus", async () => {
    const view = await tab("u p", ["pause", "playAll"]);
    await view.print([{ kind: "text", spans: [commandLink("1", "~1s")] }]);
    const focused = () => view.page.evaluate(() => document.activeElement.role);
    for (const key of ["Escape", "Shift+Tab"]) await view.page.keyboard.press(key);
    expect(await focused()).toBe("link");

    await view.input.fill("");
    await view.input.press("Tab");
    expect(await focused()).not.toBe("combobox");

    await view.input.fill("zz");
    await view.input.press("Tab");
    await answer(view, []);
    expect(await view.hint.textContent()).toContain("Shift+Tab leaves");
  });
});
