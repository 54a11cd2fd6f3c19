/** Builds the extension: the engine as wasm, the bundles in dist/, and the VSIX. */

import { createVSIX } from "@vscode/vsce";
import { build, type BuildOptions } from "esbuild";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { grammar } from "./grammar";
import { licences } from "./licences";
import { root, run, step } from "./shell";
import { WASM_TARGET, wasmBindgen, wasmEnvironment } from "./tools";

export const dist = path.join(root, "dist");
export const vsix = path.join(root, "windbg-vscode.vsix");
/** Node and VS Code name the platforms alike. */
const PLATFORM = `${process.platform}-${process.arch}`;
const SIDECAR = process.platform === "win32" ? "wdbg.exe" : "wdbg";
const bindings = path.join(root, "target", "wasm", "bindings");
export const wasmGlue = path.join(bindings, "wdbg_wasm.js");
export const wasmModule = path.join(bindings, "wdbg_wasm_bg.wasm");

const common: BuildOptions = { absWorkingDir: root, bundle: true, outdir: dist, logLevel: "warning" };

export const hostBundles: BuildOptions = {
  ...common,
  entryPoints: {
    extension: "extension/src/main.ts",
    worker: "extension/src/engine/worker.ts",
    downloader: "extension/src/downloads/wasm.ts",
    language: "extension/src/language/worker.ts",
  },
  platform: "node",
  target: "node22",
  outExtension: { ".js": ".cjs" },
  external: ["vscode"],
  alias: { "wdbg-wasm": wasmGlue },
};

export const webviewBundles: BuildOptions = {
  ...common,
  entryPoints: [
    { in: "webview/main.ts", out: "webview" },
    { in: "webview/style.css", out: "webview" },
    { in: "webview/pane/main.ts", out: "pane" },
    { in: "webview/pane/style.css", out: "pane" },
    { in: "webview/parallel/main.ts", out: "parallel" },
    { in: "webview/parallel/style.css", out: "parallel" },
  ],
  target: "es2023",
};

export async function buildExtension(): Promise<void> {
  buildWasm();
  step("Packaging the extension");
  rmSync(dist, { recursive: true, force: true });
  await Promise.all([build(hostBundles), build(webviewBundles)]);
  copyFileSync(wasmModule, path.join(dist, path.basename(wasmModule)));
  const engine = (await import(pathToFileURL(wasmGlue).href)) as typeof import("wdbg-wasm");
  engine.initSync({ module: await WebAssembly.compile(readFileSync(wasmModule)) });
  writeFileSync(path.join(dist, "windbg.tmLanguage.json"), JSON.stringify(grammar(engine)));
  writeFileSync(path.join(dist, "licences.txt"), licences("wdbg-wasm", WASM_TARGET));
  await pack(vsix);
}

/** Makes the package for this platform, which has the sidecar, from the extension as last built. Returns its path. */
export async function buildPlatformPackage(): Promise<string> {
  step("Building the sidecar");
  // Windows does not come with Visual C++'s runtime.
  const flags = process.platform === "win32" ? { RUSTFLAGS: "-C target-feature=+crt-static" } : {};
  run("cargo", ["build", "--release", "--locked", "-p", "wdbg"], { ...process.env, ...flags });
  step(`Packaging the extension for ${PLATFORM}`);
  const file = path.join(root, `windbg-vscode-${PLATFORM}.vsix`);
  await packWithSidecar(path.join(root, "target", "release", SIDECAR), file);
  return file;
}

export async function packWithSidecar(program: string, file: string): Promise<void> {
  const [copy, notices] = [path.join(dist, SIDECAR), path.join(dist, "wdbg-licences.txt")];
  try {
    copyFileSync(program, copy);
    writeFileSync(notices, licences("wdbg", "host-tuple"));
    await pack(file, PLATFORM);
  } finally {
    for (const added of [copy, notices]) rmSync(added, { force: true });
  }
}

function pack(packagePath: string, target?: string): Promise<unknown> {
  return createVSIX({
    cwd: root,
    packagePath,
    target,
    dependencies: false,
    allowMissingRepository: true,
    rewriteRelativeLinks: false,
  });
}

export function showInstallLine(file = vsix): void {
  console.error(
    `\nTo open dumps in VS Code, install the extension:\n\n    code --install-extension "${file}"\n`,
  );
}

function buildWasm(): void {
  const env = wasmEnvironment();
  const bindgen = wasmBindgen();
  step("Building the engine as wasm");
  run("cargo", ["build", "-p", "wdbg-wasm", "--target", WASM_TARGET, "--profile", "wasm"], env);
  const built = path.join(root, "target", "wasm", WASM_TARGET, "wasm", "wdbg_wasm.wasm");
  // Only the glue for the web takes a module that is already compiled.
  const glue = ["--target", "web", "--omit-default-module-path", "--no-typescript"];
  run(bindgen, [built, ...glue, "--out-dir", bindings]);
}
