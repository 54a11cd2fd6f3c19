import { byId } from "../dom";

/** A browser's own cannot be this long, and has no steps finer than a pixel. */
export class Scrollbar {
  private readonly track = byId("scrollbar");
  private readonly thumb = byId("thumb");
  /** While it is dragged, how far below its top the thumb is held. */
  private grip: number | undefined;

  constructor(private readonly onDrag: (position: number) => void) {
    this.track.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      event.preventDefault();
      this.track.setPointerCapture(event.pointerId);
      const isOnThumb = event.target === this.thumb;
      this.grip = isOnThumb ? event.offsetY : this.thumb.offsetHeight / 2;
      if (!isOnThumb) this.drag(event);
    });
    this.track.addEventListener("pointermove", (event) => this.drag(event));
    this.track.addEventListener("lostpointercapture", () => (this.grip = undefined));
  }

  show(position: number, label: string): void {
    this.track.ariaValueNow = String(Math.round(position * 100));
    this.track.ariaValueText = label;
    if (this.grip === undefined) this.place(position);
  }

  private drag({ clientY }: PointerEvent): void {
    if (this.grip === undefined) return;
    const { top, height } = this.track.getBoundingClientRect();
    const position = Math.max(
      0,
      Math.min((clientY - this.grip - top) / (height - this.thumb.offsetHeight), 1),
    );
    this.place(position);
    this.onDrag(position);
  }

  private place(position: number): void {
    this.thumb.style.setProperty("--position", String(position));
  }
}
