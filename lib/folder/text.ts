import { HlxError } from "../core/error.ts";

const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** A file's text, whichever editor saved it: UTF-8 or UTF-16, with or without a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const [first, second] = bytes;
  try {
    if ((first === 0xff && second === 0xfe) || (first && second === 0)) return decodeUtf16("utf-16le", bytes);
    if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return decodeUtf16("utf-16be", bytes);
    return UTF8.decode(bytes);
  } catch (cause) {
    const before = new TextDecoder().decode(bytes).split("\uFFFD")[0] ?? "";
    throw new HlxError("encoding", "This file is not UTF-8 or UTF-16 text.", {
      line: lineAt(before, before.length),
      hint: "Save it as UTF-8.",
      cause,
    });
  }
}

function decodeUtf16(encoding: string, bytes: Uint8Array): string {
  return new TextDecoder(encoding as Bun.Encoding, { fatal: true }).decode(bytes);
}

export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}
