import path from "node:path";
import { onTestFinished } from "vitest";
import { Downloads } from "../../extension/src/downloads/downloads";
import { Session } from "../../extension/src/engine/session";
import { SidecarTransport } from "../../extension/src/engine/sidecarTransport";
import { WorkerTransport } from "../../extension/src/engine/workerTransport";
import { plainText } from "../../extension/src/scrollback";
import { dist } from "../../scripts/extension";
import "./environment";
import { folderWith, wdbg } from "./files";

/** The built downloader, with a map in place of secret storage. */
export function startDownloads({ tokens = new Map(), script = path.join(dist, "downloader.cjs") } = {}) {
  return new Downloads(script, { get: async (endpoint) => tokens.get(endpoint) });
}

/** Settings with an empty cache, which never ask Microsoft's server. */
export function targetFor(dump, { symbols = {}, ...paths } = {}) {
  const defaults = {
    servers: [],
    authentication: "",
    cacheFolder: folderWith(),
    offline: false,
    manual: false,
  };
  return {
    path: dump,
    symbolPath: "",
    imagePath: "",
    lines: true,
    symbols: { ...defaults, ...symbols, microsoftServer: false },
    ...paths,
  };
}

/** The native engine, or whatever `command` starts. */
export function startSidecar({ command = [wdbg, "sidecar"], ...options } = {}) {
  const sidecar = new SidecarTransport({
    command: { program: command[0], arguments: command.slice(1) },
    isRemote: false,
    proxyVariables: {},
    confirm: async () => false,
    token: () => Promise.reject(new Error("none is stored")),
    ...options,
  });
  onTestFinished(async () => {
    sidecar.kill();
    await sidecar.ended;
  });
  return sidecar;
}

/** A session on the built worker or, given the options for one, a sidecar. It ends with the test. */
export function startSession(
  dump,
  {
    worker = path.join(dist, "worker.cjs"),
    downloads = startDownloads(),
    confirm = undefined,
    sidecar = undefined,
    ...settings
  } = {},
) {
  const session = new Session(targetFor(dump, settings), () =>
    sidecar ? startSidecar(sidecar) : new WorkerTransport(worker, downloads, confirm),
  );
  onTestFinished(() => session.dispose());
  return session;
}

export async function openSession(dump, options = {}) {
  const session = startSession(dump, options);
  const { summary } = await session.open(() => undefined);
  /** Every progress message so far. */
  const progress = [];
  /** Every other notification of a command, but for its output. */
  const heard = [];

  async function run(line, { signal = undefined, onOutput = () => undefined, ...options } = {}) {
    const lines = [];
    const result = await session.execute(
      { line, ...options },
      ({ method, params }) => {
        if (method === "progress") progress.push(params.message);
        else if (method !== "output") heard.push({ method, params });
        if (method !== "output") return;
        lines.push(...params.lines);
        return onOutput(lines);
      },
      signal,
    );
    return { ...result, lines, text: lines.map(plainText).join("\n") };
  }

  /** The debug adapter's response, and then its events. */
  async function debug(command, args = undefined) {
    const params = { request: { seq: 1, command, arguments: args }, download: false };
    const early = [];
    const listener = ({ method, params }) => void (method === "debug" && early.push(...params.messages));
    const { messages } = await session.debug(params, listener);
    return [...early, ...messages];
  }
  return { session, summary, run, debug, progress, heard };
}
