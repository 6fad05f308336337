import type { Expression } from "./ast.ts";
import { invalid } from "./fault.ts";
import { isNumber, Mapping, Sequence, type Type, type Value } from "./value.ts";

type Structure = Exclude<Type, string>;

/** Null and unknown values carry no type here, so they fit any. */
export function typeOf(value: Value): Type {
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  if (isNumber(value)) return "number";
  if (value instanceof Sequence) {
    const { kind, items, element } = value;
    return kind === "tuple" ? { kind, elements: items.map(typeOf) } : { kind, element };
  }
  if (value instanceof Mapping) {
    const { kind, entries, element } = value;
    if (kind === "map") return { kind, element };
    return { kind, attributes: new Map(Array.from(entries, ([key, member]) => [key, typeOf(member)])) };
  }
  return "any";
}

export function typeName(type: Type): string {
  return typeof type === "string" ? type : type.kind;
}

/** The one type that all of `types` convert to, as the branches of a conditional and the items of a list need. */
export function unify(types: Type[]): Type {
  const known = types.filter((type) => type !== "any");
  const first = known[0] ?? "any";
  if (known.every((type) => type === first)) return first;
  const structures = known.filter((type) => typeof type !== "string");
  if (structures.length === 0 && known.includes("string")) return "string";
  if (structures.length === known.length) {
    if (structures.every(isKeyed)) return unifyKeyed(structures);
    if (!structures.some(isKeyed)) return unifyOrdered(structures);
  }
  return invalid("The values must all have the same type");
}

function isKeyed(type: Structure): boolean {
  return type.kind === "map" || type.kind === "object";
}

function memberTypes(type: Structure): Type[] {
  if (type.kind === "tuple") return type.elements;
  return type.kind === "object" ? [...type.attributes.values()] : [type.element];
}

function unifyKeyed(types: Structure[]): Type {
  const shapes = types.flatMap((type) => (type.kind === "object" ? [type.attributes] : []));
  const names = [...(shapes[0]?.keys() ?? [])];
  const isAlike = (shape: Map<string, Type>): boolean =>
    shape.size === names.length && names.every((name) => shape.has(name));
  if (shapes.length < types.length || !shapes.every(isAlike)) {
    return { kind: "map", element: unify(types.flatMap(memberTypes)) };
  }
  const attributes = new Map(names.map((name) => [name, unify(shapes.map((shape) => shape.get(name) ?? "any"))]));
  return { kind: "object", attributes };
}

function unifyOrdered(types: Structure[]): Type {
  const rows = types.flatMap((type) => (type.kind === "tuple" ? [type.elements] : []));
  const first = rows[0] ?? [];
  if (rows.length === types.length && rows.every((row) => row.length === first.length)) {
    return { kind: "tuple", elements: first.map((_, index) => unify(rows.map((row) => row[index] ?? "any"))) };
  }
  const isSet = types.some(({ kind }) => kind === "set") && !types.some(({ kind }) => kind === "list");
  return { kind: isSet ? "set" : "list", element: unify(types.flatMap(memberTypes)) };
}

/** Reads a type written as an expression, such as `map(list(string))`. */
export function readType(expression: Expression): Type {
  if (expression.kind === "variable") {
    const { name } = expression;
    if (name === "string" || name === "number" || name === "bool" || name === "any") return name;
  }
  if (expression.kind === "call" && expression.args.length === 1 && expression.args[0]) {
    const kind = expression.name;
    const argument = expression.args[0];
    if (kind === "list" || kind === "set" || kind === "map") return { kind, element: readType(argument) };
    if (kind === "tuple" && argument.kind === "tuple") return { kind, elements: argument.items.map(readType) };
    if (kind === "object" && argument.kind === "object") {
      return { kind, attributes: new Map(argument.entries.map(({ key, value }) => [readName(key), readType(value)])) };
    }
  }
  return invalid("This is not a valid type");
}

function readName(key: Expression): string {
  return key.kind === "literal" ? String(key.value) : invalid("An object type's attributes need plain names");
}
