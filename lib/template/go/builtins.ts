// The functions that Go's text/template has by itself.
import { invalid } from "../../hcl/fault.ts";
import { compareText } from "../../hcl/text.ts";
import { joinBounded } from "../budget.ts";
import { byteLength, spreadBytes, toBytes } from "./bytes.ts";
import { show, sprint, sprintf } from "./format.ts";
import { type Caller, type Functions, fn, type GoFunction, refused, selective, variadic } from "./function.ts";
import { GoList, GoMap, GoObject, type GoValue, integerOf, isNil, isTrue, kindOf, SizedInt, typeOf } from "./value.ts";

const HTML_ESCAPES: Record<string, string> = {
  "\0": "\ufffd",
  '"': "&#34;",
  "'": "&#39;",
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
};

/** The evaluator runs `and` and `or` itself, since they do not evaluate all their arguments. */
const SHORT_CIRCUIT = variadic(["any"], "any", () => invalid("It cannot be called this way"));

/** Sprig replaces `slice` with its own, so Go's is not here. */
export const BUILTINS: Functions = {
  and: SHORT_CIRCUIT,
  or: SHORT_CIRCUIT,
  not: selective(fn(["any"], (value, caller) => !isTrue(withShape(value, caller)))),
  len: selective(fn(["any"], (value, caller) => BigInt(lengthOf(withShape(value, caller))))),
  index: selective(variadic(["any"], "any", index)),
  eq: variadic(["any", "any"], "any", (first, second, more) => [second, ...more].some((each) => isEqual(first, each))),
  ne: fn(["any", "any"], (left, right) => !isEqual(left, right)),
  lt: fn(["any", "any"], isLess),
  le: fn(["any", "any"], (left, right) => isLess(left, right) || isEqual(left, right)),
  gt: fn(["any", "any"], (left, right) => !isLess(left, right) && !isEqual(left, right)),
  ge: fn(["any", "any"], (left, right) => !isLess(left, right)),
  print: variadic([], "any", sprint),
  printf: variadic(["string"], "any", sprintf),
  println: variadic([], "any", (values) => `${joinBounded(values, " ", show)}\n`),
  html: escaper((text) => text.replace(/[\0"'&<>]/g, (character) => HTML_ESCAPES[character] ?? character)),
  js: escaper(escapeJavaScript),
  urlquery: escaper((text) => percentEncode(text, /[^\w.~ -]/g).replaceAll(" ", "+")),
  ...refused(["call"], "no variable can hold a function", "Call the function by its name."),
};

/** For a function that looks at how many elements a value has, and not at what they are. */
export function withShape(value: GoValue, caller: Caller): GoValue {
  if (value instanceof GoMap) caller.addTaint(value.taint);
  if (typeof value === "string") caller.host.budget.spend(value.length >> 8);
  return value;
}

function lengthOf(value: GoValue): number {
  if (typeof value === "string") return byteLength(value);
  if (value instanceof GoList) return value.items.length;
  return value instanceof GoMap ? value.entries.size : invalid(`A value of type ${typeOf(value)} has no length`);
}

function index(subject: GoValue, keys: GoValue[], caller: Caller): GoValue {
  if (isNil(subject)) invalid("The value to index is not set");
  return keys.reduce<GoValue>((value, key) => indexOnce(withShape(value, caller), key, caller), subject);
}

function indexOnce(subject: GoValue, key: GoValue, caller: Caller): GoValue {
  if (subject instanceof GoMap) {
    if (subject.key === "string" && typeof key !== "string") invalid(`The key must be a string, not ${typeOf(key)}`);
    if (typeof key === "object" || key === undefined) return null;
    const value = caller.read(subject, key);
    return value === undefined ? subject.missing(key) : value;
  }
  if (typeof subject !== "string" && !(subject instanceof GoList)) invalid(`Cannot index a ${typeOf(subject)}`);
  const at = integerOf(key) ?? invalid(`The index must be an integer, not ${typeOf(key)}`);
  if (at < 0n || at >= lengthOf(subject)) invalid(`The index ${at} is out of range`);
  if (subject instanceof GoList) return subject.items[Number(at)];
  return new SizedInt("uint8", BigInt(toBytes(subject)[Number(at)] ?? 0));
}

function isEqual(left: GoValue, right: GoValue): boolean {
  if (isNil(left) || isNil(right)) return [left, right].every((each) => isNil(each) || isNilList(each));
  const [one, other] = [integerOf(left) ?? left, integerOf(right) ?? right];
  if (typeof one !== typeof other) incompatible(left, right);
  if (typeof one !== "object") return one === other;
  if (kindOf(one) !== kindOf(other)) incompatible(left, right);
  if (one instanceof GoObject) return one.kind === "ptr" ? one === other : String(one) === String(other);
  if (isNilList(one) || isNilList(other)) return isNilList(one) && isNilList(other);
  return invalid(`Values of type ${typeOf(left)} cannot be compared`);
}

function isNilList(value: GoValue): boolean {
  return value instanceof GoList && value.isNil;
}

function isLess(left: GoValue, right: GoValue): boolean {
  const [one, other] = [integerOf(left) ?? left, integerOf(right) ?? right];
  if (typeof one === "string" && typeof other === "string") return compareText(one, other) < 0;
  if (typeof one === "bigint" && typeof other === "bigint") return one < other;
  return typeof one === "number" && typeof other === "number" ? one < other : incompatible(left, right);
}

function incompatible(left: GoValue, right: GoValue): never {
  return invalid(`Incompatible types for comparison: ${typeOf(left)} and ${typeOf(right)}`);
}

function escaper(change: (text: string) => string): GoFunction {
  return variadic([], "any", (values) => change(sprint(values.map((value) => value ?? "<no value>"))));
}

function escapeJavaScript(text: string): string {
  return text.replace(/[\\'"<>&=]|[^\p{L}\p{M}\p{N}\p{P}\p{S} \x7f\p{Cs}]/gu, (character) => {
    if ("\\'\"".includes(character)) return `\\${character}`;
    return `\\u${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
  });
}

/** Writes each byte that `unsafe` matches as `%XX`. */
export function percentEncode(text: string, unsafe: RegExp): string {
  const encode = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return spreadBytes(text).replace(unsafe, encode);
}
