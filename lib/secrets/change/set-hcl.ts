import { unreadable } from "../errors.ts";
import { columnAt, splice } from "../text.ts";

// Variable files are HCL1, whose parser keeps no offsets, and inputs files are HCL2. Finding where a value starts
// and ends takes only what the two share. The result is checked by the real parser before it is saved.
const COMMENT = String.raw`#.*|//.*|/\*[\s\S]*?\*/`;
const HEREDOC = String.raw`<<-?(?<marker>[\w-]+)\r?\n[\s\S]*?^[ \t]*\k<marker>$`;
const STRING = String.raw`"(?:\$\{(?:"[^"\n]*"|[^"}\n])*\}|\\.|[^"\\\n])*"`;
const TOKEN = new RegExp(String.raw`(?<comment>${COMMENT})|${HEREDOC}|${STRING}|[\p{L}\p{N}_.-]+|\n|\S`, "gmu");

/** A word, string or sign, or a bracket with all that it encloses. */
interface Token {
  text: string;
  start: number;
  end: number;
  inside?: Token[];
}

/** Sets `key` in the `items` block, or at the top level of a file that is a flat map or no variable. */
export function setInHcl(text: string, path: string, key: string, value: string, isVariable: boolean): string {
  const top = tokenize(text, path);
  const at = top.findIndex((token, index) => /^"?items"?$/i.test(token.text) && bodyAfter(top, index));
  const items = at < 0 ? undefined : bodyAfter(top, at);
  // An `items` block would hide the keys of a file that is a flat map.
  const isFlat = top.some(
    (token, index) => top[index + 1]?.text === "=" && !/^"?(?:path|namespace)"?$/i.test(token.text),
  );
  const needsItems = isVariable && !isFlat;
  const existing = findValue(items?.inside ?? (needsItems ? [] : top), key);
  if (existing) return splice(text, [{ ...existing, text: spell(value) }]);

  const line = `${/^[a-z_][\w-]*$/i.test(key) ? key : spell(key)} = ${spell(value)}\n`;
  if (!items) return needsItems ? `${text}${text ? "\n" : ""}items {\n  ${line}}\n` : text + line;
  const close = items.end - 1;
  const lineStart = close - columnAt(text, close);
  const indent = /\n([ \t]+)\S/.exec(text.slice(items.start, close))?.[1] ?? "  ";
  const ownLine = text.slice(lineStart, close).trim() === "";
  const start = ownLine ? lineStart : close;
  return splice(text, [{ start, end: start, text: (ownLine ? "" : "\n") + indent + line }]);
}

/** The `{…}` that follows the token at `index`, with or without an `=` between them. */
function bodyAfter(tokens: Token[], index: number): Token | undefined {
  const body = tokens[index + (tokens[index + 1]?.text === "=" ? 2 : 1)];
  return body?.text === "{" ? body : undefined;
}

/** Where the value of `key` is written. Of several, it finds the last, which is the one that counts in HCL1. */
function findValue(tokens: Token[], key: string): { start: number; end: number } | undefined {
  const isAssignment = (index: number): boolean => tokens[index + 1]?.text === "=" && tokens[index + 2]?.text !== "=";
  const at = tokens.findLastIndex(({ text }, index) => (text === key || text === spell(key)) && isAssignment(index));
  const first = tokens[at + 2];
  if (at < 0 || !first) return undefined;
  const next = tokens.findIndex(({ text }, index) => index > at + 2 && (/^[\n,]$/.test(text) || isAssignment(index)));
  return { start: first.start, end: (tokens.at(next < 0 ? -1 : next - 1) ?? first).end };
}

function tokenize(text: string, path: string): Token[] {
  const top: Token[] = [];
  const open: Token[] = [];
  for (const match of text.matchAll(TOKEN)) {
    if (match.groups?.comment) continue;
    const token: Token = { text: match[0], start: match.index, end: match.index + match[0].length };
    if (/^[)\]}]$/.test(token.text)) {
      const bracket = open.pop();
      if (!bracket) throw unreadable(path, "is not valid HCL: a bracket is never opened");
      bracket.end = token.end;
      continue;
    }
    (open.at(-1)?.inside ?? top).push(token);
    if (/^[([{]$/.test(token.text)) open.push(Object.assign(token, { inside: [] }));
  }
  if (open.length > 0) throw unreadable(path, "is not valid HCL: a bracket is never closed");
  return top;
}

/** A quoted string. `${` is escaped by the code of its first character, because HCL1 does not know `$${`. */
function spell(value: string): string {
  const escaped = value.replace(/["\\\p{Cc}\u2028\u2029\ufeff]|[$%](?=\{)/gu, (character) =>
    /["\\\n\r\t]/.test(character)
      ? JSON.stringify(character).slice(1, -1)
      : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return `"${escaped}"`;
}
