import { invalid, unsupported } from "../fault.ts";
import { checkLength } from "../value.ts";

const POSIX_CLASSES: Record<string, string> = {
  alnum: "0-9A-Za-z",
  alpha: "A-Za-z",
  blank: "\\t ",
  digit: "0-9",
  lower: "a-z",
  punct: "!-\\/:-@\\[-`\\{-~",
  space: "\\t-\\r ",
  upper: "A-Z",
  word: "\\w",
  xdigit: "0-9A-Fa-f",
};
const SPACE = "\\t\\n\\f\\r ";
const TOKEN = /\\[pP]\{\w+\}|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\(\?P?<?[=!]?|\{\d+(?:,\d*)?\}|./gsu;

/** Go's `ReplaceAllString`, on a pattern translated from RE2. */
export function regexReplace(text: string, pattern: string, replacement: string): string {
  let result = "";
  let end = 0;
  let matched = false;
  for (const match of text.matchAll(compile(pattern))) {
    // Go skips an empty match that touches the one before it.
    if (matched && match[0] === "" && match.index === end) continue;
    result += text.slice(end, match.index) + expand(replacement, match);
    checkLength(result.length);
    end = match.index + match[0].length;
    matched = true;
  }
  return result + text.slice(end);
}

function expand(replacement: string, match: RegExpExecArray): string {
  let length = 0;
  return replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return "$";
    const group = (/^\d+$/.test(name) ? match[Number(name)] : match.groups?.[name]) ?? "";
    length += group.length;
    checkLength(length);
    return group;
  });
}

function compile(pattern: string): RegExp {
  const [prefix = "", flags = ""] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const source = pattern.slice(prefix.length).replace(TOKEN, (token) => translate(token, flags));
  try {
    return new RegExp(source, flags.includes("i") ? "giu" : "gu");
  } catch {
    return unsupported("this regular expression");
  }
}

function translate(token: string, flags: string): string {
  if (/^\(\?<?[=!]|^\\[1-9]/.test(token)) invalid("RE2 has no lookaround and no backreferences");
  if (token.length > 1 && token.startsWith("[")) return translateClass(token);
  switch (token) {
    case "(?P<":
      return "(?<";
    case ".":
      return flags.includes("s") ? "[^]" : "[^\\n]";
    case "^":
      return flags.includes("m") ? "(?<![^\\n])" : token;
    case "$":
      return flags.includes("m") ? "(?![^\\n])" : token;
    case "\\A":
      return "^";
    case "\\z":
      return "$";
    case "\\s":
      return `[${SPACE}]`;
    case "\\S":
      return `[^${SPACE}]`;
    case "{":
    case "}":
    case "]":
      return `\\${token}`;
    default:
      return translateEscape(token);
  }
}

function translateClass(token: string): string {
  const opening = token.startsWith("[^") ? "[^" : "[";
  const members = token.slice(opening.length, -1).replace(/\[:(\w+):\]|\\.|\]/gsu, (member, name?: string) => {
    if (name !== undefined)
      return Object.hasOwn(POSIX_CLASSES, name) ? `${POSIX_CLASSES[name]}` : unsupported("this class");
    if (member === "]") return "\\]";
    return member === "\\s" ? SPACE : translateEscape(member);
  });
  return `${opening}${members}]`;
}

/** RE2 lets any punctuation be escaped; JavaScript's Unicode mode does not. */
function translateEscape(token: string): string {
  return /^\\[ -/:-@[-`{-~]$/.test(token) ? `\\x${token.charCodeAt(1).toString(16)}` : token;
}
