/** Finds the local copy of a source file, from the path that it had where the program was built. */

import fs from "node:fs/promises";
import path from "node:path";

/** Lists the files, anywhere in the workspace, whose name matches a glob. */
export type SearchWorkspace = (nameGlob: string) => Promise<string[]>;

/** The best candidates: none, one, or several that match equally well. */
export async function findSource(
  recorded: string,
  dumpFolder: string,
  search: SearchWorkspace,
): Promise<string[]> {
  if (isLocal(recorded) && (await isFile(recorded))) return [recorded];

  const wanted = segments(recorded);
  const name = wanted.at(-1);
  if (name === undefined) return [];
  const [beside, inWorkspace] = await Promise.all([
    Promise.all(wanted.map((_, from) => descend(dumpFolder, wanted.slice(from)))),
    search(globInAnyCase(name)),
  ]);
  const candidates = [...new Set([...beside.flat(), ...inWorkspace])];
  const scores = candidates.map((candidate) => sharedEnding(wanted, segments(candidate)));
  const best = Math.max(1, ...scores);
  return candidates.filter((_, index) => scores[index] === best).sort();
}

/** Merely looking at a network path that a dump names could hand the user's credentials to its author. */
function isLocal(recorded: string): boolean {
  if (process.platform === "win32") return /^[a-z]:[\\/]/i.test(recorded);
  return /^\/(?!\/)/.test(recorded) && !/^\/net\//i.test(path.normalize(recorded));
}

function segments(file: string): string[] {
  return path.win32.normalize(file).toLowerCase().split("\\").filter(Boolean);
}

function sharedEnding(one: string[], other: string[]): number {
  let length = 0;
  while (length < one.length && one.at(-1 - length) === other.at(-1 - length)) length++;
  return length;
}

/** Follows lower-case names down from a folder. Only listed entries are entered, so it cannot leave. */
async function descend(from: string, [name, ...rest]: string[]): Promise<string[]> {
  if (name === undefined) return (await isFile(from)) ? [from] : [];
  const entries = await fs.readdir(from).catch(() => []);
  const matches = entries.filter((entry) => entry.toLowerCase() === name);
  return (await Promise.all(matches.map((entry) => descend(path.join(from, entry), rest)))).flat();
}

/** No character of the name acts as glob syntax. The glob may match more than the name, never less. */
function globInAnyCase(name: string): string {
  return name
    .replace(/[^a-z0-9._-]+/g, "*")
    .replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
}

async function isFile(file: string): Promise<boolean> {
  return (await fs.stat(file).catch(() => undefined))?.isFile() ?? false;
}
