/** What engine/wasm exports. The bundler points this name at wasm-bindgen's output. */
declare module "wdbg-wasm" {
  export interface Host {
    /** Opens a file for reading, or throws an error that has Node's `code`. */
    open(path: string): { handle: number; size: number };
    read(handle: number, offset: number, into: Uint8Array): number;
    close(handle: number): void;
    /** The names in a folder; none if it cannot be read. */
    list(folder: string): string[];
    cancelled(): boolean;
    notify(message: import("../protocol").Notification): void;
  }

  export class Engine {
    constructor(host: Host);
    handle(request: import("../protocol").Request): import("../protocol").Response;
  }
}
