import { buildExtension, showInstallLine } from "./extension";
import { main } from "./shell";

await main(async () => {
  await buildExtension();
  showInstallLine();
});
