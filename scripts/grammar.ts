/** The TextMate grammar of script files. It takes the commands from the built engine, so it is never stale. */

type Engine = Pick<typeof import("wdbg-wasm"), "complete" | "hover">;

/** A command starts a line or a block, or follows a `;` or a thread selector. */
const START = String.raw`(?:^|(?<=[;{}]))\s*`;
const SELECTOR = String.raw`~(?:[*.#]|\d+|~?\[[^\]]*\])?`;
const CONTROL = /^(?:\.(?:if|elsif|else|for|foreach|while|do|block|catch|break|continue|leave)|j|z)$/;

export function grammar(engine: Engine): object {
  const names = engine.complete("", 0).items.map(({ text }) => text);
  // The engine hovers over the whole of a word such as `knL`, whose options touch the name.
  const takesLetters = (name: string) => engine.hover(`${name}zz`, 0)?.range.end === name.length + 2;
  const anyOf = (chosen: string[]) =>
    chosen
      .toSorted((a, b) => b.length - a.length)
      .map((name) => {
        const end = takesLetters(name) ? String.raw`\w*` : /[a-z]$/i.test(name) ? "(?![a-z])" : "";
        return name.replace(/\W/g, String.raw`\$&`) + end;
      })
      .join("|");
  const scoped = (...scopes: string[]) =>
    Object.fromEntries(scopes.map((scope, index) => [index + 1, { name: `${scope}.windbg` }]));
  const token = (scope: string, match: RegExp) => ({ name: `${scope}.windbg`, match: match.source });

  const control = anyOf(names.filter((name) => CONTROL.test(name)));
  const command = anyOf(names.filter((name) => !CONTROL.test(name)));
  const alias = token("variable.other.alias", /\$\{[^}]*\}/);
  return {
    scopeName: "source.windbg",
    patterns: [
      { match: String.raw`${START}(\*.*)`, captures: scoped("comment.line.asterisk") },
      { match: String.raw`${START}(\$\$(?!<|>a?<)[^;]*)`, captures: scoped("comment.line.double-dollar") },
      { match: `(?i)${START}(${control})`, captures: scoped("keyword.control") },
      {
        match: String.raw`(?i)${START}(${SELECTOR}(?:e(?![a-z])|(?=\s*[a-z])))\s*(${command})?`,
        captures: scoped("storage.modifier.thread", "support.function"),
      },
      { match: `(?i)${START}(${SELECTOR}|${command})`, captures: scoped("support.function") },
      {
        name: "string.quoted.double.windbg",
        begin: '"',
        end: '"|$',
        patterns: [token("constant.character.escape", /\\./), alias],
      },
      alias,
      token("variable.language.register", /(?:@\$?|\$)\w+/),
      token("entity.name.type.symbol", /\b\w+![\w:*?]+/),
      token("constant.language.switch", /(?<=\s)[/-][a-zA-Z]+\b/),
      token("constant.numeric", /\b(?:0[xXnNtTyY]|(?=\d))[\da-fA-F`]+[hH]?\b/),
    ],
  };
}
