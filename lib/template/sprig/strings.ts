import { invalid } from "../../hcl/fault.ts";
import { trimEnd, trimStart } from "../../hcl/text.ts";
import { checkSize, joinBounded } from "../budget.ts";
import { gatherBytes, spreadBytes, toLower, toUpper } from "../go/bytes.ts";
import { show } from "../go/format.ts";
import { type Functions, fn, type GoFunction, variadic } from "../go/function.ts";
import { quote } from "../go/strconv.ts";
import { GoList, GoMap, type GoValue, isNil, stringList } from "../go/value.ts";

const trimAll = fn(["string", "string"], (unwanted, text) => {
  const characters = [...text];
  const cutset = new Set(unwanted);
  const isKept = (character: string): boolean => !cutset.has(character);
  return characters.slice(Math.max(characters.findIndex(isKept), 0), characters.findLastIndex(isKept) + 1).join("");
});

export const STRING_FUNCTIONS: Functions = {
  hello: fn([], () => "Hello!"),
  upper: fn(["string"], toUpper),
  lower: fn(["string"], toLower),
  trim: fn(["string"], (text) => trimEnd(trimStart(text))),
  trimAll,
  trimall: trimAll,
  trimPrefix: fn(["string", "string"], (prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: fn(["string", "string"], (suffix, text) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  contains: fn(["string", "string"], (part, text) => text.includes(part)),
  hasPrefix: fn(["string", "string"], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: fn(["string", "string"], (suffix, text) => text.endsWith(suffix)),
  trunc: fn(["int", "string"], (count, text) => {
    const bytes = spreadBytes(text);
    return gatherBytes(count < 0 ? bytes.slice(count) : bytes.slice(0, count));
  }),
  substr: fn(["int", "int", "string"], substring),
  repeat: fn(["int", "string"], repeat),
  indent: fn(["int", "string"], indent),
  nindent: fn(["int", "string"], (count, text) => `\n${indent(count, text)}`),
  replace: fn(["string", "string", "string"], (from, to, text) => replaceAll(text, from, to)),
  plural: fn(["string", "string", "int"], (one, many, count) => (count === 1 ? one : many)),
  quote: eachSpaced((text) => quote(text)),
  squote: eachSpaced((text) => `'${text}'`),
  cat: eachSpaced((text) => text),
  toString: fn(["any"], show),
  toStrings: fn(["any"], (value) => stringList(textsOf(value))),
  join: fn(["string", "any"], (separator, list) => joinBounded(textsOf(list), separator, (text) => text)),
  splitList: fn(["string", "string"], (separator, text) => stringList(split(text, separator, -1))),
  split: fn(["string", "string"], (separator, text) => numbered(split(text, separator, -1))),
  splitn: fn(["string", "int", "string"], (separator, count, text) => numbered(split(text, separator, count))),
};

function eachSpaced(change: (text: string) => string): GoFunction {
  return variadic([], "any", (values) => joinBounded(textsOf(new GoList(values)), " ", change));
}

/** A list's elements, or a lone value, as text. Nils are left out. */
export function textsOf(value: GoValue): string[] {
  let length = 0;
  return (value instanceof GoList ? value.items : [value])
    .filter((item) => !isNil(item))
    .map((item) => {
      const text = show(item);
      length += text.length;
      checkSize(length);
      return text;
    });
}

function substring(start: number, end: number, text: string): string {
  const bytes = spreadBytes(text);
  const runsToEnd = start >= 0 && (end < 0 || end > bytes.length);
  const [from, to] = [Math.max(start, 0), runsToEnd ? bytes.length : end];
  if (from > to || to > bytes.length) invalid("The bounds are out of range");
  return gatherBytes(bytes.slice(from, to));
}

function repeat(count: number, text: string): string {
  if (count < 0) invalid("The count is negative");
  checkSize(count * text.length);
  return text.repeat(count);
}

function indent(count: number, text: string): string {
  const padding = repeat(count, " ");
  return padding + replaceAll(text, "\n", `\n${padding}`);
}

export function replaceAll(text: string, from: string, to: string): string {
  const parts = from === "" ? ["", ...text, ""] : text.split(from);
  checkSize(text.length + (parts.length - 1) * (to.length - from.length));
  return parts.join(to);
}

/** Into at most `count` parts, or into all if that is negative. */
function split(text: string, separator: string, count: number): string[] {
  if (count === 0) return [];
  const parts = separator === "" ? [...text] : text.split(separator);
  if (count < 0 || parts.length <= count) return parts;
  return [...parts.slice(0, count - 1), parts.slice(count - 1).join(separator)];
}

function numbered(parts: string[]): GoMap {
  return new GoMap(new Map(parts.map((part, at) => [`_${at}`, part])), "string");
}
