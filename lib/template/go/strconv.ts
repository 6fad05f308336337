// Go's literals, read and written.
import { fromBytes, toBytes } from "./bytes.ts";

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v", "\\": "\\" };
const ESCAPE_OF = new Map(Object.entries(ESCAPES).map(([letter, character]) => [character, `\\${letter}`]));
const UNPRINTABLE = /["'\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu;
const UNPRINTABLE_IN_ASCII = /["'\\]|[^ -~]/gu;
const PIECE = /\\(?:x[\da-fA-F]{2}|[0-3][0-7]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)|[^\\]+/gsu;

export function quote(text: string, mark = '"', isAsciiOnly = false): string {
  const escaped = text.replace(isAsciiOnly ? UNPRINTABLE_IN_ASCII : UNPRINTABLE, (character) => {
    if (character === '"' || character === "'") return character === mark ? `\\${mark}` : character;
    return ESCAPE_OF.get(character) ?? escapeByCode(character.codePointAt(0) ?? 0);
  });
  return mark + escaped + mark;
}

function escapeByCode(code: number): string {
  const isByte = code < 0x80 || (code >= 0xdc80 && code <= 0xdcff);
  if (isByte) return `\\x${(code & 0xff).toString(16).padStart(2, "0")}`;
  return code > 0xffff ? `\\U${code.toString(16).padStart(8, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
}

/** Reads a literal in any of Go's three quotes. Undefined if an escape is not valid. */
export function unquote(literal: string): string | undefined {
  const mark = literal.charAt(0);
  const body = literal.slice(1, -1);
  if (mark === "`") return body.replaceAll("\r", "");
  if (!body.includes("\\")) return body;
  const pieces = (body.match(PIECE) ?? []).map((piece) => bytesOfPiece(piece, mark));
  return pieces.every((piece) => piece !== undefined) ? fromBytes(Buffer.concat(pieces)) : undefined;
}

function bytesOfPiece(piece: string, mark: string): Buffer | undefined {
  if (!piece.startsWith("\\")) return toBytes(piece);
  const letter = piece.charAt(1);
  if (piece.length <= 3) {
    const character = letter === mark ? mark : ESCAPES[letter];
    return character === undefined ? undefined : Buffer.from(character);
  }
  if (/\d/.test(letter)) return Buffer.of(Number.parseInt(piece.slice(1), 8));
  const code = Number.parseInt(piece.slice(2), 16);
  if (letter === "x") return Buffer.of(code);
  return isCodePoint(code) ? Buffer.from(String.fromCodePoint(code)) : undefined;
}

export function isCodePoint(code: number): boolean {
  return code >= 0 && code <= 0x10ffff && !(code >= 0xd800 && code <= 0xdfff);
}

const PREFIXED = /^([+-]?)(0x(?:_?[\da-f])+|0b(?:_?[01])+|0o?(?:_?[0-7])+|0|[1-9](?:_?\d)*)$/i;
/** No 64-bit integer needs more, and reading a very long one is slow. */
const MAX_DIGITS = 200;

/** Reads an integer of any size as Go source spells it: `0x1f`, `0b11`, `017`, `1_000`. */
export function parsePrefixedInteger(text: string): bigint | undefined {
  const [, sign, digits] = (text.length <= MAX_DIGITS && PREFIXED.exec(text)) || [];
  if (digits === undefined) return undefined;
  const size = BigInt(digits.replaceAll("_", "").replace(/^0(?=\d)/, "0o"));
  return sign === "-" ? -size : size;
}

/** Reads a decimal integer of any size. */
export function parseDecimalInteger(text: string): bigint | undefined {
  return text.length <= MAX_DIGITS && /^[+-]?\d+$/.test(text) ? BigInt(text) : undefined;
}

export function fitsInt64(value: bigint | undefined): value is bigint {
  return value !== undefined && BigInt.asIntN(64, value) === value;
}

export function parseFloat64(text: string): number | undefined {
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return Number.NaN;
  const value = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}
