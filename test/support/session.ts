import path from "node:path";
import { onTestFinished } from "vitest";
import { Session } from "../../extension/src/engine/session";
import { WorkerTransport } from "../../extension/src/engine/workerTransport";
import { plainText } from "../../extension/src/scrollback";
import { dist } from "../../scripts/extension";
import "./environment";
import { folderWith } from "./files";

/** A session on the built worker, which ends with the test. */
export function startSession(dump, { worker = path.join(dist, "worker.cjs"), symbols = {}, ...paths } = {}) {
  const isolated = {
    servers: [],
    authentication: "",
    cacheFolder: folderWith(),
    offline: false,
    manual: false,
  };
  const target = {
    path: dump,
    symbolPath: "",
    imagePath: "",
    lines: true,
    symbols: { ...isolated, ...symbols, microsoftServer: false },
    ...paths,
  };
  const session = new Session(target, () => new WorkerTransport(worker));
  onTestFinished(() => session.dispose());
  return session;
}

export async function openSession(dump, options = {}) {
  const session = startSession(dump, options);
  const { summary } = await session.open(() => undefined);

  async function run(command, { signal = undefined, onOutput = () => undefined } = {}) {
    const lines = [];
    const result = await session.execute(
      command,
      ({ method, params }) => {
        if (method !== "output") return;
        lines.push(...params.lines);
        return onOutput(lines);
      },
      signal,
    );
    return { ...result, lines, text: lines.map(plainText).join("\n") };
  }
  return { session, summary, run };
}
