/** Source files with the built engine: the workspace, and what only the editor can switch off or ask. */

import path from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { crashDump, fixture, folderWith } from "./support/files";
import { openSession } from "./support/session";
import { startSourceServer } from "./support/sourceServer";

const CRASH_LINE = ">   17:     int gain()";

async function openIndexed(confirm) {
  const server = await startSourceServer();
  onTestFinished(server.stop);
  const folder = folderWith({ "crash.dmp": fixture("x64-crash/crash.dmp"), "crash.pdb": server.pdb });
  return { server, ...(await openSession(path.join(folder, "crash.dmp"), { confirm })) };
}

test("a link opens the compiled file from any depth of any workspace folder", async () => {
  const workspaceFolders = [
    folderWith({ "src/crash.cpp": "edited", "node_modules/crash.cpp": fixture("src/crash.cpp") }),
    folderWith({ "a/b.c/d/CRASH.cpp": fixture("src/crash.cpp") }),
  ];
  const { session } = await openSession(crashDump, { workspaceFolders });
  const heard = [];
  const link = { path: "C:\\src\\crash.cpp", line: 23 };
  const opened = await session.openSource(link, ({ params }) => void heard.push(params));
  expect(opened.problem).toBeNull();
  expect(heard).toEqual([
    { kind: "openSource", path: path.join(workspaceFolders[1], "a/b.c/d/CRASH.cpp"), line: 23 },
  ]);
});

test("a command that may not download neither asks nor fetches", async () => {
  const questions = [];
  const { server, run } = await openIndexed(async (question) => questions.push(question) > 0);
  expect((await run("lsa .", { download: false })).text).toContain("downloads are switched off");
  expect([questions, server.requests]).toEqual([[], []]);

  expect((await run("lsa .")).text).toContain(CRASH_LINE);
  expect([questions, server.requests]).toEqual([[expect.stringContaining(server.origin)], ["/v7/crash.cpp"]]);
});

test("a cancel ends the wait for an answer", async () => {
  const controller = new AbortController();
  const { server, run } = await openIndexed(() => new Promise(() => setTimeout(() => controller.abort())));
  const { cancelled, text } = await run("lsa .", { signal: controller.signal });
  expect([cancelled, server.requests]).toEqual([true, []]);
  expect(text).not.toContain("restarted");
});
