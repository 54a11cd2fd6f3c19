import path from "node:path";
import { main, run, runPackage, step } from "./shell";
import {
  canCrossBuild,
  fuzzPackage,
  mingwEnvironment,
  requireRust,
  WASM_TARGET,
  wasmEnvironment,
} from "./tools";

await main(() => {
  requireRust();
  step("rustfmt");
  run("cargo", ["fmt", "--all", "--check"]);
  const fuzzTargets = ["--manifest-path", path.join(fuzzPackage(), "Cargo.toml")];
  run("cargo", ["fmt", ...fuzzTargets, "--check"]);

  step("clippy");
  const denyWarnings = ["--", "--deny", "warnings"];
  run("cargo", ["clippy", "--locked", "--workspace", "--all-targets", ...denyWarnings]);
  run("cargo", ["clippy", "-p", "wdbg-wasm", "--target", WASM_TARGET, ...denyWarnings], wasmEnvironment());
  if (canCrossBuild()) {
    run("cargo", ["clippy", "-p", "wdbg", ...denyWarnings], mingwEnvironment());
    run("cargo", ["clippy", "-p", "wdbg-live", "--all-targets", ...denyWarnings], mingwEnvironment());
  }
  run("cargo", ["clippy", ...fuzzTargets, "--no-default-features", "--target-dir=target", ...denyWarnings]);

  step("Prettier");
  runPackage("prettier/bin/prettier.cjs", ["--check", "."]);

  step("tsc");
  for (const project of [".", "webview"]) runPackage("typescript/bin/tsc", ["--project", project]);

  step("ESLint");
  runPackage("eslint/bin/eslint.js", ["--max-warnings", "0", "."]);
});
