import { invalid, unsupported } from "./fault.ts";
import { formatNumber, LongNumber, parseNumber } from "./number.ts";
import { compareText } from "./text.ts";
import { typeName, typeOf, unify } from "./types.ts";
import { isNumber, Mapping, Sequence, type Type, Unknown, unknownIn, type Value } from "./value.ts";

/** Converts as cty does. Messages name types only, never values. */
export function convert(value: Value, type: Type): Value {
  if (type === "any" || value === null || value instanceof Unknown) return value;
  if (type === "string") return asString(value);
  if (type === "number") return asExactNumber(value);
  if (type === "bool") return asBool(value);
  switch (type.kind) {
    case "list":
    case "set": {
      if (!(value instanceof Sequence)) return mismatch(value, type);
      const { items, element } = convertAll(value.items, type.element);
      return type.kind === "set" ? makeSet(items, element) : new Sequence(items, "list", element);
    }
    case "map": {
      if (!(value instanceof Mapping)) return mismatch(value, type);
      const { items, element } = convertAll([...value.entries.values()], type.element);
      return new Mapping(new Map([...value.entries.keys()].map((key, at) => [key, items[at] ?? null])), "map", element);
    }
    case "tuple":
      if (!(value instanceof Sequence) || value.kind !== "tuple") return mismatch(value, type);
      if (value.items.length !== type.elements.length) invalid(`Expected a tuple of length ${type.elements.length}`);
      return new Sequence(value.items.map((item, at) => convert(item, type.elements[at] ?? "any")));
    case "object":
      return value instanceof Mapping ? convertObject(value, type.attributes) : mismatch(value, type);
  }
}

function convertAll(values: Value[], wanted: Type): { items: Value[]; element: Type } {
  const element = wanted === "any" ? unify(values.map(typeOf)) : wanted;
  return { items: values.map((value) => convert(value, element)), element };
}

/** Attributes that the type does not name are dropped. */
function convertObject(value: Mapping, attributes: Map<string, Type>): Mapping {
  const entries = new Map<string, Value>();
  for (const [name, type] of attributes) {
    const member = value.entries.get(name);
    if (member === undefined) invalid("The object lacks an attribute that its type requires");
    entries.set(name, convert(member, type));
  }
  return new Mapping(entries);
}

export function mismatch(value: Value, wanted: Type): never {
  return invalid(`Expected ${typeName(wanted)}, found ${value === null ? "null" : typeName(typeOf(value))}`);
}

export function asString(value: Value): string {
  if (typeof value === "string") return value;
  if (typeof value === "boolean") return String(value);
  return isNumber(value) ? formatNumber(value) : mismatch(value, "string");
}

export function asBool(value: Value): boolean {
  if (typeof value === "boolean") return value;
  if (value === "true" || value === "1") return true;
  return value === "false" || value === "0" ? false : mismatch(value, "bool");
}

export function asExactNumber(value: Value): number | LongNumber {
  if (isNumber(value)) return value;
  return (typeof value === "string" ? parseNumber(value) : undefined) ?? mismatch(value, "number");
}

export function asNumber(value: Value): number {
  const number = asExactNumber(value);
  return number instanceof LongNumber ? unsupported("arithmetic on numbers this long") : number;
}

export function asInteger(value: Value): number {
  const number = asNumber(value);
  return Number.isInteger(number) ? number : invalid("Expected a whole number");
}

export function asItems(value: Value): Value[] {
  return value instanceof Sequence ? value.items : mismatch(value, { kind: "list", element: "any" });
}

export function stringList(items: string[]): Sequence {
  return new Sequence(items, "list", "string");
}

/** A set with an unknown member has an unknown length and order too. */
export function makeSet(items: Value[], element: Type): Value {
  const unique = new Map<string, Value>();
  for (const item of items) {
    const unknown = unknownIn(item);
    if (unknown) return unknown;
    unique.set(fingerprint(item), item);
  }
  const ordered = [...unique].sort(([leftPrint, left], [rightPrint, right]) => {
    if (left === null || right === null) return left === null ? 1 : -1;
    if (typeof left === "string" && typeof right === "string") return compareText(left, right);
    if (isNumber(left) && isNumber(right)) return Number(formatNumber(left)) - Number(formatNumber(right));
    return compareText(leftPrint, rightPrint);
  });
  return new Sequence(
    ordered.map(([, item]) => item),
    "set",
    element,
  );
}

/** Equal for equal values of one type. It is laid out like cty's hash input, which decides the order of a set. */
export function fingerprint(value: Value): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "boolean") return value ? "T" : "F";
  if (isNumber(value)) return formatNumber(value);
  if (value instanceof Sequence) {
    const items = value.items.map((item) => `${fingerprint(item)};`).join("");
    return value.kind === "tuple" ? `<${items}>` : `[${items}]`;
  }
  if (value instanceof Mapping) {
    const label = (key: string): string => (value.kind === "map" ? `${JSON.stringify(key)}:` : "");
    const members = value.sorted().map(([key, member]) => `${label(key)}${fingerprint(member)};`);
    return value.kind === "map" ? `{${members.join("")}}` : `<${members.join("")}>`;
  }
  return "~";
}
