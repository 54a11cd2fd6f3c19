import fs from "node:fs/promises";

const ENTRY_LIMIT = 100_000;
/** The engine reads no larger source file. */
const SIZE_LIMIT = 4 << 20;

/** All that a sidecar on another machine may read of this one: the workspace, without its links and hidden files. */
export class WorkspaceFiles {
  private listing?: Promise<Set<string>>;

  constructor(private readonly folders: readonly string[]) {}

  async list(): Promise<string[]> {
    return [...(await (this.listing ??= this.walk()))];
  }

  async read(file: string): Promise<string> {
    if (!(await this.listing)?.has(file)) throw new Error("it is not in the workspace");
    if ((await fs.stat(file)).size > SIZE_LIMIT) throw new Error("it is larger than 4 MiB");
    return fs.readFile(file, "base64");
  }

  /** Shallow files are met first, in case of the limit. */
  private async walk(): Promise<Set<string>> {
    const files = new Set<string>();
    const folders = this.folders.map((folder) => folder.replaceAll("\\", "/").replace(/\/$/, ""));
    for (const folder of folders) {
      if (files.size + folders.length > ENTRY_LIMIT) break;
      for (const entry of await fs.readdir(`${folder}/`, { withFileTypes: true }).catch(() => [])) {
        if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
        if (entry.isDirectory()) folders.push(`${folder}/${entry.name}`);
        else if (entry.isFile()) files.add(`${folder}/${entry.name}`);
      }
    }
    return files;
  }
}
