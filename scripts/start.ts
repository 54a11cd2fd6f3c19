import { existsSync } from "node:fs";
import path from "node:path";
import { buildExtension, showInstallLine } from "./extension";
import { main, root, run, ScriptError, step, succeeds } from "./shell";

const sample = path.join(root, "test", "fixtures", "x64-crash", "crash.dmp");

await main(async () => {
  const [given, ...extra] = process.argv.slice(2);
  if (extra.length > 0) throw new ScriptError("Usage: npm start [-- DUMP]. Quote a path that has spaces.");
  // npm runs scripts in the project's folder, and keeps the user's own in INIT_CWD.
  const dump = given === undefined ? sample : path.resolve(process.env.INIT_CWD ?? ".", given);
  if (!existsSync(dump)) throw new ScriptError(`There is no file at ${dump}.`);

  await buildExtension();
  step("Building wdbg");
  run("cargo", ["build", "-p", "wdbg"]);

  step(`Analysing ${path.basename(dump)}`);
  // The sample's symbols are beside it, and no server has those of its system.
  const network = given === undefined ? ["--offline"] : [];
  const analysis = ["-z", dump, ...network, "-lines", "-c", "!analyze -v; q"];
  if (!succeeds("cargo", ["run", "--quiet", "-p", "wdbg", "--", ...analysis])) process.exitCode = 1;
  showInstallLine();
});
