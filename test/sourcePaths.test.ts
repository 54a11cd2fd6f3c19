import path from "node:path";
import { expect, test } from "vitest";
import { findSource } from "../extension/src/sourcePaths";
import { folderWith } from "./support/files";

const emptyWorkspace = async () => [];

test("takes the recorded path when it exists here", async () => {
  const folder = folderWith({ "build/shop.cpp": "", "dump/shop.cpp": "" });
  const recorded = path.join(folder, "build", "shop.cpp");
  expect(await findSource(recorded, path.join(folder, "dump"), emptyWorkspace)).toEqual([recorded]);
});

test("prefers the longest matching ending, in any case, beside the dump or in the workspace", async () => {
  const folder = folderWith({ "shop.cpp": "", "Core/Shop.CPP": "" });
  const recorded = "C:\\src\\ui\\..\\core\\shop.cpp";
  expect(await findSource(recorded, folder, async () => ["/w/ui/shop.cpp"])).toEqual([
    path.join(folder, "Core", "Shop.CPP"),
  ]);
  expect(await findSource(recorded, folder, async () => ["/w/src/core/shop.cpp"])).toEqual([
    "/w/src/core/shop.cpp",
  ]);
});

test("returns every file of a tie, and none whose name differs", async () => {
  const workspace = async () => ["/w/b/a b.cpp", "/w/a/a b.cpp", "/w/a-b.cpp"];
  expect(await findSource("C:\\a b.cpp", folderWith(), workspace)).toEqual(["/w/a/a b.cpp", "/w/b/a b.cpp"]);
  expect(await findSource("C:\\a+b.cpp", folderWith(), workspace)).toEqual([]);
});

test("lets no part of a name act as glob syntax", async () => {
  const globs = [];
  await findSource("C:\\{a,1}**[!.C", folderWith(), async (glob) => (globs.push(glob), []));
  expect(globs).toEqual(["*[aA]*1*.[cC]"]);
});

// Here a doubled slash names the same local file, which shows that the path is refused for its form.
test.skipIf(process.platform === "win32")("never looks at a path in network form", async () => {
  const file = path.join(folderWith({ "shop.cpp": "" }), "shop.cpp");
  expect(await findSource(`/${file}`, folderWith(), emptyWorkspace)).toEqual([]);
});

test("does not climb out of the dump's folder, or take a folder for a file", async () => {
  const folder = folderWith({ "secret.txt": "", "dump/shop.cpp/file": "" });
  const dumpFolder = path.join(folder, "dump");
  expect(await findSource("..\\secret.txt", dumpFolder, emptyWorkspace)).toEqual([]);
  expect(await findSource(path.join(dumpFolder, "shop.cpp"), dumpFolder, emptyWorkspace)).toEqual([]);
});
