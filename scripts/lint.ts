import { main, run, runPackage, step } from "./shell";
import { requireRust, WASM_TARGET, wasmEnvironment } from "./tools";

await main(() => {
  requireRust();
  step("rustfmt");
  run("cargo", ["fmt", "--all", "--check"]);

  step("clippy");
  const denyWarnings = ["--", "--deny", "warnings"];
  run("cargo", ["clippy", "--locked", "--workspace", "--all-targets", ...denyWarnings]);
  run("cargo", ["clippy", "-p", "wdbg-wasm", "--target", WASM_TARGET, ...denyWarnings], wasmEnvironment());

  step("Prettier");
  runPackage("prettier/bin/prettier.cjs", ["--check", "."]);

  step("tsc");
  for (const project of [".", "webview"]) runPackage("typescript/bin/tsc", ["--project", project]);

  step("ESLint");
  runPackage("eslint/bin/eslint.js", ["--max-warnings", "0", "."]);
});
