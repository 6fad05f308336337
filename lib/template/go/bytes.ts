// A Go string is bytes, and need not be UTF-8. Here each stray byte is kept as the lone surrogate U+DC00 plus the byte.
import { decodeUtf8 } from "../../hcl/text.ts";

const NON_ASCII = /[\u0080-\uffff]/;
const STRAY_BYTE = /([\udc80-\udcff])/u;

export function toBytes(text: string): Buffer {
  if (text.isWellFormed()) return Buffer.from(text);
  const parts = text.split(STRAY_BYTE);
  return Buffer.concat(parts.map((part, at) => (at % 2 ? Buffer.of(part.charCodeAt(0) & 0xff) : Buffer.from(part))));
}

export function fromBytes(bytes: Uint8Array): string {
  return decodeUtf8(bytes) ?? Buffer.from(bytes).toString("latin1").replace(SEQUENCE, decodeSequence);
}

/** In text of one character for each byte: what may be a UTF-8 sequence, or else any byte outside ASCII. */
const SEQUENCE = /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g;

function decodeSequence(sequence: string): string {
  const bytes = Buffer.from(sequence, "latin1");
  const decoded = bytes.length > 1 ? decodeUtf8(bytes) : undefined;
  return decoded ?? String.fromCharCode(...Array.from(bytes, (byte) => 0xdc00 + byte));
}

export function byteLength(text: string): number {
  return NON_ASCII.test(text) ? toBytes(text).length : text.length;
}

/** The text with one character for each of its bytes, so that lengths and indexes are Go's. */
export function spreadBytes(text: string): string {
  return NON_ASCII.test(text) ? toBytes(text).toString("latin1") : text;
}

/** Undoes `spreadBytes`. */
export function gatherBytes(spread: string): string {
  return NON_ASCII.test(spread) ? fromBytes(Buffer.from(spread, "latin1")) : spread;
}

/** Go changes case one character at a time, so `ß` never becomes `SS`. */
export function toUpper(text: string): string {
  return NON_ASCII.test(text) ? mapCharacters(text, (each) => each.toUpperCase()) : text.toUpperCase();
}

export function toLower(text: string): string {
  return NON_ASCII.test(text) ? mapCharacters(text, (each) => each.toLowerCase()) : text.toLowerCase();
}

function mapCharacters(text: string, change: (character: string) => string): string {
  return text.toWellFormed().replace(/./gsu, (character) => {
    const changed = change(character);
    return [...changed].length === 1 ? changed : character;
  });
}
