import { isDeepStrictEqual } from "node:util";
import { identify, type Identity } from "./identity";
import { Session, type Target } from "./session";
import { type Attached, type Occupant, SharedSession } from "./sharedSession";
import type { Transport } from "./transport";

/** How many sessions stay open with neither a window nor a call, and for how long after the last call. */
export const SPARE_LIMIT = 2;
const SPARE_LIFETIME_MS = 15 * 60_000;

interface Entry {
  shared: SharedSession;
  /** Absent if the file could not be looked at. */
  identity?: Identity;
  target: Target;
}

/** The sessions of editors and tools, one for a file whichever of them comes first. */
export class Sessions {
  /** In order of use, the latest last. */
  private entries: Entry[] = [];
  private readonly focusTimes = new WeakMap<Occupant, number>();
  private expiry?: NodeJS.Timeout;

  constructor(
    private readonly targetFor: (path: string) => Target,
    private readonly startEngine: (target: Target) => Transport,
    private readonly spareLifetime = SPARE_LIFETIME_MS,
  ) {}

  /** Gives a window a session of its own, which a tool may have opened, until `ended`. */
  async attach(path: string, window: Occupant, ended: AbortSignal): Promise<Attached> {
    // The engine says what is wrong with such a file.
    const identity = await identify(path).catch(() => undefined);
    ended.throwIfAborted();
    return this.use(this.withoutWindow(path, identity)).attach(window, ended);
  }

  /** The same for a target with a connection. Tools reach it while its window is the active one, or by its file. */
  async connect(target: Target, window: Occupant, ended: AbortSignal, file?: string): Promise<Attached> {
    const identity = file === undefined ? undefined : await identify(file).catch(() => undefined);
    ended.throwIfAborted();
    return this.use(this.start(target, identity)).attach(window, ended);
  }

  /** Call it at once: nothing else holds a session that it has just started. */
  forTool(path: string, identity: Identity): SharedSession {
    const shown = this.entries.findLast(
      (it) =>
        it.shared.window && it.identity?.file === identity.file && it.identity.version === identity.version,
    );
    return this.use(shown ?? this.withoutWindow(path, identity));
  }

  focus(window: Occupant): void {
    this.focusTimes.set(window, performance.now());
  }

  /** The session of the window that had the focus last, and when it got it. */
  get active(): { shared: SharedSession; since: number } | undefined {
    return this.entries
      .flatMap(({ shared }) =>
        shared.window ? { shared, since: this.focusTimes.get(shared.window) ?? 0 } : [],
      )
      .sort((a, b) => a.since - b.since)
      .at(-1);
  }

  dispose(): void {
    for (const { shared } of this.entries) shared.retire();
    clearTimeout(this.expiry);
  }

  /** One that was opened before the file or the settings changed is not what its caller would get anew. */
  private withoutWindow(path: string, identity?: Identity): Entry {
    const target = this.targetFor(path);
    const earlier =
      identity && this.entries.find((it) => !it.shared.window && it.identity?.file === identity.file);
    if (earlier && isDeepStrictEqual([earlier.identity, { ...earlier.target, path }], [identity, target])) {
      return earlier;
    }
    earlier?.shared.retire();
    return this.start(target, identity);
  }

  private start(target: Target, identity?: Identity): Entry {
    const session = new Session(target, () => this.startEngine(target));
    return { shared: new SharedSession(session, () => this.trim()), identity, target };
  }

  private use(entry: Entry): SharedSession {
    this.entries = [...this.entries.filter((it) => it !== entry), entry];
    return entry.shared;
  }

  private trim(): void {
    this.entries = this.entries.filter(({ shared }) => !shared.isRetired);
    this.releaseSpares(SPARE_LIMIT);
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => this.releaseSpares(0), this.spareLifetime).unref();
  }

  private releaseSpares(kept: number): void {
    const spares = this.entries.filter(({ shared }) => shared.isIdle).reverse();
    for (const { shared } of spares.slice(kept)) shared.retire();
  }
}
