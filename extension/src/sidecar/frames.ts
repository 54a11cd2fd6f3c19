/** JSON-RPC on a byte stream: each message follows a `Content-Length` header. */

const MARK = "Content-Length: ";
const HEADER = /^Content-Length: (\d{1,9})\r\n\r\n/;
const LONGEST_HEADER = "Content-Length: 123456789\r\n\r\n".length;

export function frame(message: object): string {
  const text = JSON.stringify(message);
  return `${MARK}${Buffer.byteLength(text)}\r\n\r\n${text}`;
}

/** Yields each message's text. Anything between messages, such as a login script's greeting, is noise. */
export async function* frames(
  stream: AsyncIterable<Buffer>,
  onNoise?: (text: string) => void,
): AsyncGenerator<string> {
  let [pieces, size, needed] = [new Array<Buffer>(), 0, 0];
  for await (const piece of stream) {
    pieces.push(piece);
    size += piece.length;
    if (size < needed) continue;
    let rest = Buffer.concat(pieces);
    for (;;) {
      const header = HEADER.exec(rest.toString("latin1", 0, LONGEST_HEADER));
      needed = header ? header[0].length + Number(header[1]) : LONGEST_HEADER;
      if (rest.length < needed) break;
      const next = header ? needed : rest.indexOf(MARK, 1);
      // The last bytes may be the start of a header.
      const end = next < 0 ? rest.length - MARK.length : next;
      if (header) yield rest.toString("utf8", header[0].length, end);
      else onNoise?.(rest.toString("utf8", 0, end));
      rest = rest.subarray(end);
    }
    [pieces, size] = [[rest], rest.length];
  }
  onNoise?.(Buffer.concat(pieces).toString());
}
