import { createRequire } from "node:module";

/** Loads a bundle of the wasm bindings. They make their one instance as they load, so each load misses the cache. */
export function loadAfresh(script: string): unknown {
  const load = createRequire(script);
  const wasm: unknown = load(script);
  Reflect.deleteProperty(load.cache, load.resolve(script));
  return wasm;
}
