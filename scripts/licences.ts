/** The licences of the Rust libraries that are compiled into the extension. */

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { root } from "./shell";

interface Package {
  name: string;
  version: string;
  license: string | null;
  manifest_path: string;
  /** Null for our own crates. */
  source: string | null;
}

export function licences(crate: string, target: string): string {
  const edges = ["--edges", "normal,no-proc-macro", "--prefix", "none"];
  const tree = cargo(["tree", "-p", crate, "--target", target, ...edges]);
  const used = new Set(tree.split("\n").map((line) => line.split(" ", 2).join(" ")));
  const metadata = cargo(["metadata", "--format-version", "1", "--filter-platform", target]);
  const { packages } = JSON.parse(metadata) as { packages: Package[] };
  const shipped = packages.filter(({ name, version, source }) => source && used.has(`${name} v${version}`));
  return shipped.map(notice).join("\n\n");
}

function notice({ name, version, license, manifest_path }: Package): string {
  const folder = path.dirname(manifest_path);
  const files = readdirSync(folder, { withFileTypes: true }).filter(
    (entry) => entry.isFile() && /^(licen[cs]e|copying|copyright|notice)/i.test(entry.name),
  );
  const texts = files.map((file) => readFileSync(path.join(folder, file.name), "utf8").trim());
  return [`==== ${name} ${version} (${license ?? "see below"}) ====`, ...texts].join("\n\n");
}

function cargo(args: string[]): string {
  return execFileSync("cargo", args, { cwd: root, encoding: "utf8", maxBuffer: 1 << 26 });
}
