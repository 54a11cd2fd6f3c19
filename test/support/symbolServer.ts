import { once } from "node:events";
import { createServer } from "node:http";
import { fixture } from "./files";

export const PDB = fixture("x64-crash/crash.pdb");
export const STACK = /Mixer::setVolume[^]*Player::play[^]*crash!runJukebox[^]*crash!start/;

export const basic = (token) => `Basic ${btoa(`:${token}`)}`;

/** A store on loopback with the x64 crash's image and PDB. It also answers as a proxy for such a store. */
export async function startSymbolServer({ authorization = undefined, pdb = PDB, others = {} } = {}) {
  const files = { "crash.exe": fixture("x64-crash/crash.exe"), "crash.pdb": pdb, ...others };
  const store = {
    url: "",
    requests: [],
    /** The requests for the PDB, each with `isOpen`. */
    transfers: [],
    /** Sends the PDB. A test may replace it. */
    send: (response, bytes) => response.end(bytes),

    /** Stops the PDB halfway, until the returned function is called. */
    hold() {
      const { send } = store;
      const held = [];
      store.send = (response, bytes) => {
        response.write(bytes.subarray(0, bytes.length / 2));
        held.push(() => response.end(bytes.subarray(bytes.length / 2)));
      };
      return () => {
        store.send = send;
        for (const finish of held) finish();
      };
    },

    stop() {
      server.closeAllConnections();
      server.close();
    },
  };

  const server = createServer(({ url, headers }, response) => {
    const request = { url, headers, isOpen: true };
    store.requests.push(request);
    response.on("close", () => (request.isOpen = false));
    if (authorization && headers.authorization !== authorization) return response.writeHead(401).end();
    const file = files[/\/symbols\/([^/]+)\/[0-9a-f]+\/\1$/i.exec(url)?.[1]];
    if (!file) return response.writeHead(404).end();

    const start = Number(/^bytes=(\d+)-$/.exec(headers.range)?.[1] ?? 0);
    if (start > 0) response.setHeader("content-range", `bytes ${start}-${file.length - 1}/${file.length}`);
    response.writeHead(start > 0 ? 206 : 200, { "content-length": file.length - start, etag: '"1"' });
    if (file !== pdb) return response.end(file.subarray(start));
    store.transfers.push(request);
    store.send(response, file.subarray(start));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  store.url = `http://127.0.0.1:${server.address().port}/symbols`;
  return Object.assign(store, { server });
}
