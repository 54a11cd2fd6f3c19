import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import { frame, frames } from "./frames";

export interface Command {
  program: string;
  arguments: string[];
  folder?: string;
}

/** A little longer than the sidecar gives its own engine to let go of a target. */
const LAST_WAIT_MS = 12_000;
/** A program that the sidecar has started, such as Wine's server, may hold its pipes for longer. */
const DRAIN_MS = 200;
const COMPLAINT_LIMIT = 1000;

/** A program that exchanges messages on its standard input and output. */
export class SidecarProcess {
  /** Says how it ended, in words that follow "The sidecar". */
  readonly ended: Promise<string>;
  private readonly child: ChildProcessWithoutNullStreams;
  private complaint = "";
  private fault?: string;

  constructor(command: Command, receive: (message: unknown) => void) {
    this.child = spawn(command.program, command.arguments, {
      cwd: command.folder,
      // It would turn a launched Electron program into Node.
      env: { ...process.env, ELECTRON_RUN_AS_NODE: undefined },
      // Otherwise Windows ends it together with the editor, before it can take its breakpoints out of the target.
      detached: true,
      windowsHide: true,
    });
    this.child.stdin.on("error", () => undefined);
    this.child.stderr.setEncoding("utf8").on("data", this.note);
    this.ended = this.watch(command, this.read(receive));
  }

  send(message: object): void {
    if (!this.child.stdin.writableEnded) this.child.stdin.write(frame({ jsonrpc: "2.0", ...message }));
  }

  /** The end of its input makes a sidecar detach or end its target, and exit. One that does not is killed. */
  close(fault?: string): void {
    this.fault ??= fault;
    this.child.stdin.end();
    const deadline = setTimeout(() => this.child.kill("SIGKILL"), LAST_WAIT_MS);
    void this.ended.then(() => clearTimeout(deadline));
  }

  private async read(receive: (message: unknown) => void): Promise<void> {
    try {
      for await (const text of frames(this.child.stdout, this.note)) receive(JSON.parse(text));
    } catch {
      this.close("sent a damaged message");
    }
  }

  private readonly note = (text: string): void => {
    this.complaint = (this.complaint + text).slice(-COMPLAINT_LIMIT);
  };

  private async watch({ program }: Command, reading: Promise<void>): Promise<string> {
    try {
      const [code, signal] = (await once(this.child, "exit")) as [number | null, string | null];
      await Promise.race([Promise.all([reading, once(this.child, "close")]), pause(DRAIN_MS)]);
      const said = this.complaint.trim() && ` It said:\n${this.complaint.trim()}`;
      return `${this.fault ?? `ended unexpectedly (${signal ?? `exit code ${String(code)}`})`}.${said}`;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      return `did not start: ${program} ${code === "ENOENT" ? "was not found" : `cannot be run (${String(code)})`}.`;
    } finally {
      for (const pipe of this.child.stdio) pipe?.destroy();
    }
  }
}
