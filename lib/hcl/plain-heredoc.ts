// Most of a job's bytes are in heredocs that interpolate nothing. Such a one is read whole, and not line by line.
import type { Scanner } from "./scanner.ts";
import { normalize } from "./text.ts";

/** Deeper indentation is rare, and each depth costs a pattern. */
const MAX_INDENT = 64;
/** The search for a marker can take its length times that of the text. */
const MAX_MARKER = 64;
/** All ASCII's white space but the space and the line feed, and the starts of template sequences. */
const NOT_PLAIN = ["\t", "\r", "\v", "\f", "${", "%{"];

const indentations = new Map<number, RegExp>();

/**
 * With the cursor on a heredoc's first line, gives its value and moves to the end of its closing marker.
 * Undefined, with the cursor unmoved, for any heredoc that needs the full rules.
 */
export function readPlainHeredoc(scanner: Scanner, marker: string, isIndented: boolean): string | undefined {
  if (marker.length > MAX_MARKER) return undefined;
  const { text, at: start } = scanner;
  const markerAt = text.indexOf(marker, start);
  const end = markerAt + marker.length;
  if (markerAt === -1 || text[end] !== "\n") return undefined;
  const lastLineAt = text.lastIndexOf("\n", markerAt) + 1;
  if (lastLineAt + countSpaces(text, lastLineAt) !== markerAt) return undefined;

  const lines = text.slice(start, lastLineAt);
  if (lines === "" || NOT_PLAIN.some((sign) => lines.includes(sign))) return undefined;
  const value = isIndented ? unindented(lines) : lines;
  if (value === undefined) return undefined;
  for (let at = lines.indexOf("\n"); at !== -1; at = lines.indexOf("\n", at + 1)) scanner.line++;
  scanner.at = end;
  return normalize(value);
}

/** Undefined unless the first line is the least indented, and all white space in the text is plain. */
function unindented(lines: string): string | undefined {
  const indent = countSpaces(lines, 0);
  const isAscii = Buffer.byteLength(lines) === lines.length;
  if (!isAscii || lines[indent] === "\n" || indent > MAX_INDENT || lines.includes(" \n")) return undefined;
  if (lessIndentedThan(indent).test(lines)) return undefined;
  return lines.slice(indent).replaceAll(`\n${" ".repeat(indent)}`, "\n");
}

function lessIndentedThan(indent: number): RegExp {
  const pattern = indentations.get(indent) ?? new RegExp(`\\n(?! {${indent}}|\\n|$)`);
  indentations.set(indent, pattern);
  return pattern;
}

function countSpaces(text: string, from: number): number {
  let at = from;
  while (text[at] === " ") at++;
  return at - from;
}
