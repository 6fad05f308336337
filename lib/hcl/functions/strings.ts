import { asInteger, asItems, asString, stringList } from "../convert.ts";
import { invalid } from "../fault.ts";
import { graphemes, trimEnd, trimStart } from "../text.ts";
import { checkLength, checkWeight, type Value } from "../value.ts";
import { type Builtin, fixed, variadic } from "./builtin.ts";
import { format, formatList } from "./format.ts";
import { regexReplace } from "./regex.ts";

export const STRING_FUNCTIONS: Record<string, Builtin> = {
  chomp: fixed((text) => trimCharacters(asString(text), "\r\n", false)),
  format: variadic(1, ([template = null, ...args]) => format(asString(template), args)),
  formatlist: variadic(1, ([template = null, ...args], run) => formatList(run, asString(template), args)),
  indent: fixed((width, text) => indent(asInteger(width), asString(text))),
  join: variadic(2, ([separator = null, ...lists]) => join(lists.flatMap(asItems).map(asString), asString(separator))),
  lower: fixed((text) => mapCase(asString(text), (character) => character.toLowerCase())),
  regex_replace: {
    min: 3,
    max: 3,
    looks: "deep",
    run: (args, run) => {
      const [text = "", pattern = "", replacement = ""] = args.map(asString);
      return run.timed(() => regexReplace(text, pattern, replacement));
    },
  },
  replace: fixed((text, search, replacement) => replace(asString(text), asString(search), asString(replacement))),
  // In Nomad this is the string function, not Terraform's list function.
  reverse: fixed(reverse),
  split: fixed((separator, text) => stringList(split(asString(text), asString(separator)))),
  strlen: fixed((text) => characters(text).length),
  strrev: fixed(reverse),
  substr: fixed((text, offset, length) => substring(characters(text), asInteger(offset), asInteger(length))),
  title: fixed((text) => asString(text).replace(/(?<=^|[^\w\u0080-\u{10ffff}]|\p{White_Space})\p{Ll}/gu, upper)),
  trim: fixed((text, cutset) => trimCharacters(asString(text), asString(cutset), true)),
  trimprefix: fixed((text, prefix) => trimPrefix(asString(text), asString(prefix))),
  trimspace: fixed((text) => trimEnd(trimStart(asString(text)))),
  trimsuffix: fixed((text, suffix) => trimSuffix(asString(text), asString(suffix))),
  upper: fixed((text) => upper(asString(text))),
};

function characters(value: Value): string[] {
  const text = asString(value);
  checkWeight(text.length);
  return graphemes(text);
}

function reverse(text: Value): string {
  return characters(text).reverse().join("");
}

function upper(text: string): string {
  return mapCase(text, (character) => character.toUpperCase());
}

/** Go maps each character to one character, so `ß` stays as it is. */
function mapCase(text: string, map: (text: string) => string): string {
  return text.replace(/[ -~\s]+|./gsu, (run) => (map(run).length === run.length ? map(run) : run));
}

function join(parts: string[], separator: string): string {
  checkLength(parts.reduce((length, part) => length + part.length + separator.length, 0));
  return parts.join(separator);
}

function split(text: string, separator: string): string[] {
  if (separator !== "") return text.split(separator);
  checkWeight(text.length);
  return [...text];
}

function replace(text: string, search: string, replacement: string): string {
  return join(search === "" ? ["", ...split(text, ""), ""] : text.split(search), replacement);
}

function indent(width: number, text: string): string {
  if (width < 0) invalid("The width cannot be negative");
  checkLength(width);
  return replace(text, "\n", `\n${" ".repeat(width)}`);
}

function substring(text: string[], offset: number, length: number): string {
  const rest = text.slice(offset);
  // cty honours a length of zero only when the offset is not negative.
  const takesAll = length < 0 || (length === 0 && offset < 0);
  return (takesAll ? rest : rest.slice(0, length)).join("");
}

function trimCharacters(text: string, cutset: string, fromStart: boolean): string {
  const cut = new Set(cutset);
  const points = [...text];
  const start = fromStart ? points.findIndex((point) => !cut.has(point)) : 0;
  return points.slice(start, points.findLastIndex((point) => !cut.has(point)) + 1).join("");
}

function trimPrefix(text: string, prefix: string): string {
  return text.startsWith(prefix) ? text.slice(prefix.length) : text;
}

function trimSuffix(text: string, suffix: string): string {
  return text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text;
}
