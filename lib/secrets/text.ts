import { isUtf8 } from "node:buffer";
import { unreadable } from "./errors.ts";

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function isUtf16(bytes: Uint8Array): boolean {
  return (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] === 0xfe && bytes[1] === 0xff);
}

/** Undoes what Windows editors, PowerShell's `>` and git's autocrlf do to a text file. */
export function textOf(bytes: Uint8Array): string {
  const text = decode(bufferOf(bytes)).replace(/^\uFEFF/, "");
  // Among plain line feeds, a carriage return is part of a value, and SOPS's MAC covers it.
  return !text.includes("\r") || /(?<!\r)\n/.test(text) ? text : text.replaceAll("\r\n", "\n");
}

/** For text that will be written back, where a replacement character would destroy part of a secret. */
export function strictTextOf(bytes: Uint8Array, name: string): string {
  if (!isUtf16(bytes) && !isUtf8(bytes)) throw unreadable(name, "is not UTF-8 text");
  return textOf(bytes);
}

function decode(bytes: Buffer): string {
  if (!isUtf16(bytes)) return bytes.toString("utf8");
  const evenLength = bytes.length - (bytes.length % 2);
  const units = Buffer.from(bytes.subarray(0, evenLength));
  return (bytes[0] === 0xfe ? units.swap16() : units).toString("utf16le");
}

/** Replaces the characters from `start` up to `end`. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** Changing a file by splices, rather than printing it again, is what keeps its layout. They must not overlap. */
export function splice(text: string, splices: Splice[]): string {
  let result = "";
  let done = 0;
  for (const change of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(done, change.start) + change.text;
    done = change.end;
  }
  return result + text.slice(done);
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

export function columnAt(text: string, offset: number): number {
  return offset === 0 ? 0 : offset - text.lastIndexOf("\n", offset - 1) - 1;
}

export function withFinalNewline(text: string): string {
  return text === "" || text.endsWith("\n") ? text : `${text}\n`;
}

/** A double-quoted string that JSON and every YAML parser read alike. */
export function quote(text: string): string {
  return JSON.stringify(text).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
