import { spawnSync } from "node:child_process";
import { chromium } from "playwright-core";
import { describe, test } from "vitest";
import { canCrossBuild, canDebugLinux, canDumpCores, findBrowser, findCodeServer } from "../../scripts/tools";

const prerequisites = {
  browser: { find: findBrowser, name: "Chromium, Chrome or Edge (or set CHROME_PATH)" },
  gdb: { find: canDumpCores, name: "Linux, g++ and gdb" },
  gdbserver: { find: canDebugLinux, name: "Linux, gcc and gdbserver" },
  vscode: { find: findCodeServer, name: "code-server (or micromamba, to install it)" },
  guest: {
    find: () =>
      process.platform === "linux" &&
      ["python3", "clang-19", "lld-link-19", "qemu-system-x86_64"].every(
        (it) => !spawnSync(it, ["--version"]).error,
      ),
    name: "Linux with Python, clang-19, lld-19 and QEMU",
  },
  wine: { find: canCrossBuild, name: "Wine and MinGW" },
};

/** A suite that needs heavy programs. Without one it is skipped by name, except in CI, where it fails. */
export function suiteWith(needs: (keyof typeof prerequisites)[], title, body) {
  const missing = needs.map((need) => prerequisites[need]).filter(({ find }) => !find());
  if (missing.length === 0) return describe(title, body);

  const reason = `needs ${missing.map(({ name }) => name).join(" and ")}`;
  test(title, ({ skip }) => {
    if (process.env.CI) throw new Error(`${title}: ${reason}`);
    console.warn(`Skipped ${title}: ${reason}`);
    skip(reason);
  });
}

export function launchBrowser() {
  return chromium.launch({
    executablePath: findBrowser(),
    ignoreDefaultArgs: ["--hide-scrollbars"],
    args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"],
  });
}
