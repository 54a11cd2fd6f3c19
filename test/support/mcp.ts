import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import fs from "node:fs";
import path from "node:path";
import { expect, onTestFinished } from "vitest";
import { folderWith, wdbg } from "./files";

/** The SDK's client on a new `wdbg mcp`, whose symbol path is an empty folder unless a flag says otherwise. */
export function startServer(...flags) {
  return startServerWith([wdbg], ...flags);
}

export async function startServerWith([command, ...words], ...flags) {
  const profiles = path.join(folderWith(), "profiles.json");
  const transport = new StdioClientTransport({
    command,
    args: [...words, "mcp", ...(flags.includes("-y") ? [] : ["-y", folderWith()]), ...flags],
    env: { WINDBG_VSCODE_SYMBOL_CACHE: folderWith(), WINDBG_MCP_PROFILES: profiles },
  });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  onTestFinished(() => client.close());
  // From here on, the client checks each result against its tool's output schema.
  const { tools } = await client.listTools();

  async function call(name, args = {}, options = {}) {
    const result = await client.callTool({ name, arguments: args }, undefined, options);
    return { text: result.content[0].text, data: result.structuredContent, isError: result.isError };
  }

  async function ok(name, args = {}) {
    const result = await call(name, args);
    expect(result.isError, result.text).toBe(false);
    return result.data ?? result.text;
  }

  async function failure(name, args = {}) {
    const result = await call(name, args);
    expect(result, result.text).toMatchObject({ isError: true, data: { status: "error" } });
    return result.data.error;
  }

  const status = async (session_id) => (await ok("session_status", { session_id })).sessions[0];

  return {
    client,
    pid: transport.pid,
    /** The file of kernel profiles, which is not there yet. */
    profiles,
    tools,
    call,
    ok,
    failure,
    status,
    open: async (dump) => (await ok("open_dump", { path: dump })).session_id,
    liveIds: async () => (await ok("session_status")).sessions.map((it) => it.session_id),
    untilRunning: (id, tool) => expect.poll(async () => (await status(id)).running).toBe(tool),
  };
}

export function isAlive(pid) {
  try {
    // In a container, nothing may ever reap an orphan.
    if (process.platform === "linux") return !fs.readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
