import { HlxError } from "../core/error.ts";
import { parseHcl } from "../hcl/parse.ts";

const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** A file's text, whichever editor saved it: UTF-8 or UTF-16, with or without a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const text = decodeUnicode(bytes);
  // With old Mac line endings, a first line that is a comment would swallow the whole file.
  return text.includes("\n") ? text : text.replaceAll("\r", "\n");
}

function decodeUnicode(bytes: Uint8Array): string {
  const [first, second] = bytes;
  try {
    // Either a byte order mark, or an ASCII character with its zero byte.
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

/** Like `decodeText`, but it forgives what does HCL no harm. */
export function decodeHcl(bytes: Uint8Array): string {
  try {
    const text = decodeText(bytes);
    // A heredoc's closing marker counts only with a line break after it.
    return text.endsWith("\n") ? text : `${text}\n`;
  } catch (error) {
    // Nomad skips a comment without decoding it, so an accent saved in Windows-1252 may stand there.
    const text = new TextDecoder().decode(bytes);
    if (isSoundOutsideComments(text)) return text;
    throw error;
  }
}

function isSoundOutsideComments(text: string): boolean {
  try {
    // Every attribute keeps the whole source, comments included.
    return !JSON.stringify(parseHcl(text), (key, value: unknown) =>
      key === "source" || typeof value === "bigint" ? undefined : value,
    ).includes("\uFFFD");
  } catch {
    return false;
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

/** Git converts line endings on checkout, by each machine's own settings. */
export function withUnixLineEndings(bytes: Uint8Array): Uint8Array {
  if (!bytes.includes(0x0d)) return bytes;
  return Buffer.from(Buffer.from(bytes).toString("latin1").replaceAll("\r\n", "\n"), "latin1");
}
