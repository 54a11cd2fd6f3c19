/** What the downloader has the extension host do: one request, or the fetching of one credential. */

import { execFile } from "node:child_process";
import http from "node:http";
import https from "node:https";
import { promisify } from "node:util";
import type { Task } from "../protocol";

export interface Secrets {
  get(endpoint: string): PromiseLike<string | undefined>;
}

interface Head {
  status: number;
  headers: [string, string][];
}

/** A failure whose message is fit to show. */
class NoCredential extends Error {}

export async function* perform(
  task: Task,
  secrets: Secrets,
  signal: AbortSignal,
): AsyncGenerator<Head | Uint8Array> {
  switch (task.kind) {
    case "get":
      yield* get(task.url, task.headers, signal);
      break;
    case "token":
      yield Buffer.from(await token(task.endpoint, task.variable, secrets));
      break;
    case "azureCli":
      yield Buffer.from(await azureCli(task.arguments, signal));
      break;
  }
}

/** Other errors' messages may hold an address, so only their code is shown. */
export function causeOf(error: unknown): string {
  if (error instanceof NoCredential) return error.message;
  const code = error instanceof Error && "code" in error ? error.code : undefined;
  return typeof code === "string" ? code : "an unknown error";
}

// VS Code patches these two modules to follow its proxy and certificate settings.
async function* get(url: string, sent: Head["headers"], signal: AbortSignal): AsyncGenerator<Head | Buffer> {
  const request = (url.startsWith("https:") ? https : http).get(url, {
    headers: Object.fromEntries(sent),
    signal,
  });
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    request.on("response", resolve).on("error", reject);
  });
  // Otherwise a body of undeclared length would seem complete when its connection is reset.
  request.on("error", (error) => response.destroy(error));
  const headers = Object.entries(response.headers).map<[string, string]>(([name, it]) => [name, String(it)]);
  yield { status: response.statusCode ?? 0, headers };
  yield* response as AsyncIterable<Buffer>;
}

async function token(endpoint: string, variable: string | null, secrets: Secrets): Promise<string> {
  const found = variable === null ? await secrets.get(endpoint) : process.env[variable];
  if (found !== undefined) return found;
  throw new NoCredential(
    variable === null
      ? 'run "WinDBG: Set Symbol Server Credential"'
      : "the variable that its profile names is not set",
  );
}

async function azureCli(words: string[], signal: AbortSignal): Promise<string> {
  // On Windows it is a batch file, which cmd seeks first in its current folder: that must not be a workspace.
  const [program, before, cwd] =
    process.platform === "win32"
      ? ["cmd.exe", ["/d", "/c", "az.cmd"], process.env.SystemRoot ?? "C:\\Windows"]
      : ["az", [], "/"];
  try {
    const running = promisify(execFile)(program, [...before, ...words], { cwd, signal, windowsHide: true });
    running.child.stdin?.end();
    return (await running).stdout;
  } catch (error) {
    throw new NoCredential(
      causeOf(error) === "ENOENT"
        ? "install the Azure CLI, and run az login"
        : "the Azure CLI gave no token; run az login, or install it if it is missing",
    );
  }
}
