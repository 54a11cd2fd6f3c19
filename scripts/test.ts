import { buildExtension } from "./extension";
import { main, run, runPackage, step } from "./shell";
import {
  canCrossBuild,
  crossBuild,
  installCodeServer,
  mingwEnvironment,
  requireRust,
  testEnvironment,
} from "./tools";

await main(async () => {
  requireRust();
  if (canCrossBuild()) {
    process.env.WDBG_EXE = crossBuild();
    step("Testing the back ends under Wine");
    run("cargo", ["test", "-p", "wdbg-live"], mingwEnvironment());
  }
  step("Testing the engine");
  run("cargo", ["test", "--workspace"], testEnvironment());

  await buildExtension();
  installCodeServer();
  step("Testing the extension");
  runPackage("vitest/vitest.mjs", ["run"]);
});
