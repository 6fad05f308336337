// Splits a template into text and the tokens of its actions. Both Levant and nomad-pack delimit actions with [[ ]].
import { HlxError } from "../../core/error.ts";
import { positionOf } from "../../hcl/position.ts";
import type { TemplateFile } from "../rendered.ts";

export interface Token {
  kind: "text" | "open" | "close" | "end" | (typeof KINDS)[number];
  text: string;
  at: number;
  /** White space comes before it, which tells `.a .b` from `.a.b`. */
  isSpaced: boolean;
}

const OPEN = "[[";
const SPACES = " \t\r\n";
const TRIM_OPEN = /-[ \t\r\n]/y;
const CLOSE = /[ \t\r\n]+-\]\]|[ \t\r\n]*\]\]/y;
const COMMENT_CLOSE = /[ \t\r\n]-\]\]|\]\]/y;
const WORD = String.raw`[\p{L}\p{Nd}_]`;
const KINDS = ["string", "character", "number", "field", "variable", "word", "symbol"] as const;
const PATTERNS: Record<(typeof KINDS)[number], string> = {
  string: String.raw`"(?:[^"\\\n]|\\[^\n])*"|\x60[^\x60]*\x60`,
  character: String.raw`'(?:[^'\\\n]|\\[^\n])*'`,
  number: String.raw`(?:[+-]\.?|\.?\d)(?:[eEpP][+-]|[\w.])*`,
  field: String.raw`\.${WORD}*`,
  variable: String.raw`\$${WORD}*`,
  word: `${WORD}+`,
  symbol: ":=|[=|(),]",
};
const TOKEN = new RegExp(KINDS.map((kind) => `(${PATTERNS[kind]})`).join("|"), "uy");

export function syntaxError({ file, text }: TemplateFile, at: number, message: string, hint?: string): HlxError {
  return new HlxError("template", `${message}.`, { file, ...positionOf(text, at), hint });
}

export function lex(origin: TemplateFile): Token[] {
  const { text } = origin;
  const tokens: Token[] = [];
  let at = 0;
  for (;;) {
    const found = text.indexOf(OPEN, at);
    const open = found === -1 ? text.length : found;
    const trims = found !== -1 && matchAt(TRIM_OPEN, text, open + 2) !== undefined;
    let end = open;
    while (trims && end > at && SPACES.includes(text.charAt(end - 1))) end--;
    if (end > at) tokens.push({ kind: "text", text: text.slice(at, end), at, isSpaced: false });
    if (found === -1) break;

    const inside = open + (trims ? 4 : 2);
    at = text.startsWith("/*", inside) ? skipComment(origin, inside) : lexAction(origin, open, inside, tokens);
    const trimsAfter = text.startsWith("-]]", at - 3) && SPACES.includes(text.charAt(at - 4));
    if (trimsAfter) at = skipSpaces(text, at);
  }
  tokens.push({ kind: "end", text: "the end of the file", at: text.length, isSpaced: false });
  return tokens;
}

function matchAt(pattern: RegExp, text: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0];
}

function skipSpaces(text: string, from: number): number {
  let at = from;
  while (at < text.length && SPACES.includes(text.charAt(at))) at++;
  return at;
}

function skipComment(origin: TemplateFile, start: number): number {
  const end = origin.text.indexOf("*/", start + 2);
  if (end === -1) throw syntaxError(origin, start, "This comment is never closed");
  const close = matchAt(COMMENT_CLOSE, origin.text, end + 2);
  if (close === undefined) throw syntaxError(origin, end, "A comment must end right at its ]]");
  return end + 2 + close.length;
}

/** Returns the offset after the action. */
function lexAction(origin: TemplateFile, open: number, inside: number, tokens: Token[]): number {
  const { text } = origin;
  tokens.push({ kind: "open", text: OPEN, at: open, isSpaced: false });
  for (let at = inside; ; at = TOKEN.lastIndex) {
    const close = matchAt(CLOSE, text, at);
    if (close !== undefined) {
      tokens.push({ kind: "close", text: "]]", at, isSpaced: false });
      return at + close.length;
    }
    const start = skipSpaces(text, at);
    if (start === text.length) throw syntaxError(origin, open, "This action is never closed", "End it with ]].");
    TOKEN.lastIndex = start;
    const match = TOKEN.exec(text);
    const kind = KINDS.find((_, group) => match?.[group + 1] !== undefined);
    if (!match || !kind) throw badCharacter(origin, start);
    tokens.push({ kind, text: match[0], at: start, isSpaced: start > at });
  }
}

function badCharacter(origin: TemplateFile, at: number): HlxError {
  const character = origin.text.charAt(at);
  if ("\"'`".includes(character)) return syntaxError(origin, at, "This string is never closed");
  const hint = 'For a literal [[, as in a shell test, write [[ "[[" ]].';
  return syntaxError(origin, at, `Unexpected ${JSON.stringify(character)} in an action`, hint);
}
