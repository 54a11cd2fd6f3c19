import type { Format, Place, Trail } from "../../extension/src/panes/messages";
import type { Address, Destination, Direction, Origin, Resolved, Rows } from "../../extension/src/protocol";
import { type Engine, EngineFailed } from "./engine";

const TRAIL_LIMIT = 100;
/** So that a wheel that spins while a command runs cannot ask for minutes of decoding. */
const SKIP_LIMIT = 2000;

type Move = () => unknown;

export interface Screen {
  /** How many rows would fill it. */
  capacity(): number;
  isNarrow(): boolean;
  showTrail(trail: Trail): void;
  showRows(rows: Rows, trail: Trail): void;
  showProblem(text: string): void;
  showBusy(isBusy: boolean): void;
}

/** Where a window is and has been. Its moves run in turn, and those that pile up share one reading of rows. */
export class Navigation {
  private readonly moves: Move[] = [];
  /** Where the next rows start, if not at the last ones. */
  private origin: Origin | undefined;
  private skip = 0;
  private isRunning = false;
  /** A restart is a change too, so reading again after each would never end. */
  private hasFailed = false;

  constructor(
    private readonly trail: Trail,
    private readonly engine: Engine,
    private readonly screen: Screen,
  ) {
    screen.showTrail(trail);
    this.refresh();
  }

  /** Reads the rows again, and follows the expression if it now means another address. */
  refresh(): void {
    if (this.hasFailed) return;
    this.queue(async () => {
      const { here } = this.trail;
      const resolved = await this.resolve(here.expression);
      if ("address" in resolved && resolved.address !== here.target) this.aimAt(resolved.address);
      else if ("problem" in resolved && !here.target) this.screen.showProblem(resolved.problem);
    });
  }

  resize(): void {
    if (!this.hasFailed) this.queue(() => undefined);
  }

  /** `onArrival` is not called if the expression has no value. */
  go(expression: string, onArrival: () => void, format?: Format): void {
    this.move(async () => {
      const resolved = await this.resolve(expression);
      this.arrive(resolved, format, expression);
      if ("address" in resolved) onArrival();
    });
  }

  follow({ address, isCode }: Destination): void {
    this.move(() => this.arrive({ address }, isCode ? "code" : undefined));
  }

  skipTo(direction: Direction): void {
    this.move(async () => {
      const from = typeof this.origin === "string" ? this.origin : (this.trail.here.top ?? "0x0");
      this.arrive(await this.engine.ask({ method: "findMemory", params: { from, direction } }));
      this.skip = 0;
    });
  }

  /** Returns to where the expression led. */
  home(): void {
    this.move(() => {
      if (this.trail.here.target) this.aimAt(this.trail.here.target);
    });
  }

  retrace(way: "back" | "forward"): void {
    this.move(() => {
      const place = this.trail[way].pop();
      if (!place) return;
      this.trail[way === "back" ? "forward" : "back"].push(this.trail.here);
      this.enter(place);
    });
  }

  setFormat(format: Format): void {
    this.move(() => (this.trail.here.format = format));
  }

  scrollBy(rows: number): void {
    this.move(() => (this.skip += rows));
  }

  scrollTo(position: number): void {
    this.move(() => ([this.origin, this.skip] = [position, 0]));
  }

  private resolve(expression: string): Promise<Resolved> {
    return this.engine.ask({ method: "resolve", params: { expression } });
  }

  private arrive(resolved: Resolved, format = this.trail.here.format, expression?: string): void {
    if ("problem" in resolved) {
      this.screen.showProblem(resolved.problem);
      return;
    }
    const { back, here } = this.trail;
    Object.assign(this.trail, { back: [...back, here].slice(-TRAIL_LIMIT), forward: [] });
    this.enter({ format, expression: expression ?? resolved.address });
    this.aimAt(resolved.address);
  }

  private enter(place: Place): void {
    [this.trail.here, this.origin, this.skip] = [place, undefined, 0];
    this.screen.showTrail(this.trail);
  }

  /** An instruction is shown with those that lead up to it. */
  private aimAt(address: Address): void {
    const { here } = this.trail;
    here.target = here.top = this.origin = address;
    this.skip = here.format === "code" ? -Math.floor(this.screen.capacity() / 4) : 0;
  }

  /** Something that the user did. */
  private move(move: Move): void {
    this.hasFailed = false;
    this.queue(() => {
      this.screen.showProblem("");
      return move();
    });
  }

  private queue(move: Move): void {
    this.moves.push(move);
    if (!this.isRunning) void this.run();
  }

  private async run(): Promise<void> {
    this.screen.showBusy((this.isRunning = true));
    try {
      while (this.moves.length > 0) {
        for (const move of this.moves.splice(0)) await move();
        await this.read();
      }
    } catch (error) {
      if (!(error instanceof EngineFailed)) throw error;
      [this.hasFailed, this.moves.length] = [true, 0];
      this.screen.showProblem(error.message);
    } finally {
      this.screen.showBusy((this.isRunning = false));
    }
  }

  private async read(): Promise<void> {
    const { here } = this.trail;
    const viewport = {
      origin: this.origin ?? here.top ?? "0x0",
      skip: Math.max(-SKIP_LIMIT, Math.min(this.skip, SKIP_LIMIT)),
      count: this.screen.capacity(),
      isNarrow: this.screen.isNarrow(),
    };
    [this.origin, this.skip] = [undefined, 0];
    const rows = await this.engine.ask(
      here.format === "code"
        ? { method: "code", params: viewport }
        : { method: "memory", params: { viewport, format: here.format } },
    );
    if (rows.rows[0]) here.top = rows.rows[0].address;
    this.screen.showRows(rows, this.trail);
  }
}
