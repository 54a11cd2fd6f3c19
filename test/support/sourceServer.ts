import { once } from "node:events";
import { createServer } from "node:http";
import { fixture } from "./files";

/** A server on loopback with the crash's source, and the crash's PDB with a `srcsrv` stream that names it. */
export async function startSourceServer() {
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    response.end(fixture("src/crash.cpp"));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  const pdb = indexedPdb(
    `SRCSRV: variables\nSRCSRVTRG=${origin}/%var2%\nSRCSRV: source files\nC:\\src\\crash.cpp*v7/crash.cpp\n`,
  );
  return { origin, requests, pdb, stop: () => void server.close().closeAllConnections() };
}

/** Renames the PDB's empty `/LinkInfo` stream, and gives it one new block. */
function indexedPdb(text) {
  const LINK_INFO = 5;
  const pdb = fixture("x64-crash/crash.pdb");
  const [blockSize, blockCount, directorySize, mapBlock] = [32, 40, 44, 52].map((at) => pdb.readUInt32LE(at));
  const directory = pdb.subarray(pdb.readUInt32LE(mapBlock * blockSize) * blockSize);
  let place = 4 + 4 * directory.readUInt32LE(0);
  for (let stream = 0; stream < LINK_INFO; stream++) {
    place += 4 * Math.ceil(directory.readUInt32LE(4 + 4 * stream) / blockSize);
  }
  directory.copyWithin(place + 4, place, directorySize).writeUInt32LE(blockCount, place);
  directory.writeUInt32LE(text.length, 4 + 4 * LINK_INFO);
  pdb.writeUInt32LE(blockCount + 1, 40);
  pdb.writeUInt32LE(directorySize + 4, 44);
  pdb.write("srcsrv\0", pdb.indexOf("/LinkInfo"));
  return Buffer.concat([pdb, Buffer.from(text.padEnd(blockSize, "\0"))]);
}
