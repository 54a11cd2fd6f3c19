import { parseArgs } from "node:util";
import { buildExtension, buildPlatformPackage, showInstallLine } from "./extension";
import { main } from "./shell";

await main(async () => {
  const { sidecar } = parseArgs({ options: { sidecar: { type: "boolean" } } }).values;
  await buildExtension();
  showInstallLine(sidecar ? await buildPlatformPackage() : undefined);
});
