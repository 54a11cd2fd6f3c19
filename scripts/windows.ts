/** Builds `wdbg.exe` on a system that is not Windows. With arguments, runs `cargo` with them for that target. */

import { main, run } from "./shell";
import { crossBuild, mingwEnvironment } from "./tools";

await main(() => {
  const args = process.argv.slice(2);
  if (args.length > 0) run("cargo", args, mingwEnvironment());
  else console.log(crossBuild());
});
