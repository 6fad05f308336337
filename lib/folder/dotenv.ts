import { HlxError } from "../core/error.ts";
import { lineAt } from "./text.ts";

const ENTRY =
  /[ \t]*(?:export[ \t]+)?([^\s=#]+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\[\s\S])*)"[ \t]*(?:#.*)?$|'([^']*)'[ \t]*(?:#.*)?$|(.*))/my;
const BLANK = /[ \t]*(?:#.*)?(?:\n|$)/y;
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\", $: "$" };

/**
 * Reads `KEY=value` lines. Libraries skip a line that they cannot read and cut an unquoted value at `#`;
 * either would deploy a wrong secret in silence. Here an unquoted value is the whole rest of its line,
 * and one with ` #` in it is refused, because tools disagree on it.
 * Errors name no key, since what looks like one may be a line of an unquoted secret.
 */
export function parseDotenv(text: string): Record<string, string> {
  const items = new Map<string, string>();
  for (let at = 0; at < text.length; ) {
    BLANK.lastIndex = ENTRY.lastIndex = at;
    if (BLANK.test(text)) {
      at = BLANK.lastIndex;
      continue;
    }
    const [match = "", key, double, single, bare] = ENTRY.exec(text) ?? [];
    const fail = (message: string, hint: string): HlxError =>
      new HlxError("syntax", message, { line: lineAt(text, at), hint });
    if (key === undefined)
      throw fail("This line is not KEY=value.", "Start a comment with #, and quote a value of several lines.");
    if (items.has(key)) throw fail("This key is set twice.", "Remove one of them.");
    if (bare !== undefined && /^["']/.test(bare))
      throw fail("This value opens a quote and does not end with it.", "Close the quote.");
    if (bare !== undefined && /[ \t]#/.test(match.slice(match.indexOf("="))))
      throw fail("The # on this line may start a comment or be part of the value.", "Put the value in quotes.");
    const unescaped = double?.replace(/\\([\s\S])/g, (all, sign: string) => ESCAPES[sign] ?? all);
    items.set(key, unescaped ?? single ?? bare?.trimEnd() ?? "");
    at = ENTRY.lastIndex;
  }
  return Object.fromEntries(items);
}
