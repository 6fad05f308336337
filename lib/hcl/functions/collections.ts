import { asInteger, asItems, asString, convert, fingerprint, makeSet, mismatch, stringList } from "../convert.ts";
import { invalid } from "../fault.ts";
import { equals, index } from "../operators.ts";
import { compareText } from "../text.ts";
import { typeOf, unify } from "../types.ts";
import { checkWeight, Mapping, Sequence, type Type, Unknown, type Value } from "../value.ts";
import { type Builtin, fixed, variadic } from "./builtin.ts";

export const COLLECTION_FUNCTIONS: Record<string, Builtin> = {
  chunklist: fixed((list, size) => chunk(asList(list), asInteger(size))),
  coalesce: variadic(1, coalesce),
  coalescelist: variadic(1, coalesceList, "shallow"),
  compact: fixed((list) =>
    stringList(asItems(list).flatMap((item) => (item === null || item === "" ? [] : asString(item)))),
  ),
  concat: variadic(1, concat, "shallow"),
  contains: fixed((list, wanted) => asItems(list).some((item) => equals(item, wanted))),
  distinct: fixed((list) => distinct(asList(list))),
  element: fixed((list, position) => element(asOrdered(list), asInteger(position)), "once"),
  flatten: fixed((list) => flatten(asItems(list)), "shallow"),
  // cty's function picks an element by its key; Terraform's namesake searches for a value.
  index: fixed(pick, "once"),
  keys: fixed((map) => keys(asMapping(map)), "shallow"),
  length: fixed(length, "once"),
  lookup: fixed((map, key, fallback) => lookup(asMapping(map), asString(key), fallback), "once"),
  merge: variadic(0, merge, "shallow"),
  setintersection: variadic(1, intersect),
  setproduct: variadic(2, product),
  setunion: variadic(1, (sets) => combine(sets, (members) => members.flat())),
  slice: fixed((list, start, end) => slice(asOrdered(list), asInteger(start), asInteger(end)), "shallow"),
  sort: fixed((list) => stringList(asItems(list).map(asString).sort(compareText))),
  values: fixed((map) => values(asMapping(map)), "shallow"),
  zipmap: fixed((names, list) => zip(asItems(names), asOrdered(list)), "shallow"),
};

function asMapping(value: Value): Mapping {
  return value instanceof Mapping ? value : mismatch(value, { kind: "map", element: "any" });
}

function asOrdered(value: Value): Sequence {
  return value instanceof Sequence && value.kind !== "set" ? value : mismatch(value, { kind: "list", element: "any" });
}

function asList(value: Value): Sequence {
  return asOrdered(convert(value, { kind: "list", element: "any" }));
}

function chunk(list: Sequence, size: number): Value {
  if (size < 0) invalid("The size cannot be negative");
  const step = size || list.items.length;
  const chunks: Value[] = [];
  for (let at = 0; at < list.items.length; at += step) {
    chunks.push(new Sequence(list.items.slice(at, at + step), "list", list.element));
  }
  return new Sequence(chunks, "list", typeOf(list));
}

/** Unlike Terraform's, it skips only null, not the empty string. */
function coalesce(args: Value[]): Value {
  return convert(args.find((value) => value !== null) ?? invalid("Every argument is null"), unify(args.map(typeOf)));
}

function coalesceList(args: Value[]): Value {
  const lists = args.filter((value) => value !== null).map(asOrdered);
  return lists.find((list) => list.items.length > 0) ?? invalid("Every list is empty");
}

function concat(args: Value[]): Value {
  const lists = args.map(asOrdered);
  const joined = new Sequence(lists.flatMap((list) => list.items));
  if (lists.some((list) => list.kind === "tuple")) return joined;
  let type: Type;
  try {
    type = unify(lists.map(typeOf));
  } catch {
    // Lists that share no type still join, as a tuple.
    return joined;
  }
  return convert(joined, type);
}

function distinct({ items, element }: Sequence): Value {
  return new Sequence([...new Map(items.map((item) => [fingerprint(item), item])).values()], "list", element);
}

function element({ items }: Sequence, position: number): Value {
  return items.length === 0 ? invalid("The list is empty") : (items.at(position % items.length) ?? null);
}

function flatten(items: Value[]): Value {
  const flat: Value[] = [];
  const add = (item: Value): void => {
    if (item instanceof Sequence) item.items.forEach(add);
    else flat.push(item);
  };
  items.forEach(add);
  // An unknown item could itself be a list of any length.
  return flat.find((item) => item instanceof Unknown) ?? new Sequence(flat);
}

function pick(collection: Value, key: Value): Value {
  const isMap = collection instanceof Mapping && collection.kind === "map";
  if (typeof key !== (isMap ? "string" : "number")) invalid("Expected a number for a list, or a string for a map");
  return index(isMap ? collection : asOrdered(collection), key);
}

function keys(map: Mapping): Value {
  const names = map.sorted().map(([key]) => key);
  return map.kind === "map" ? stringList(names) : new Sequence(names);
}

function values(map: Mapping): Value {
  const items = map.sorted().map(([, value]) => value);
  return new Sequence(items, map.kind === "map" ? "list" : "tuple", map.element);
}

/** Unlike Terraform's, it refuses strings and objects. */
function length(collection: Value): number {
  return collection instanceof Mapping && collection.kind === "map"
    ? collection.entries.size
    : asItems(collection).length;
}

function lookup(map: Mapping, key: string, fallback: Value): Value {
  if (fallback === null) invalid("The default cannot be null");
  const otherwise = convert(fallback, map.element);
  const found = map.entries.get(key);
  return found === undefined ? otherwise : found;
}

function merge(args: Value[]): Value {
  const maps = args.filter((value) => value !== null).map(asMapping);
  const entries = new Map(maps.flatMap((map) => [...map.entries]));
  const [first] = maps;
  const isMap = first && maps.every((map) => map.kind === "map" && Bun.deepEquals(map.element, first.element));
  return isMap ? new Mapping(entries, "map", first.element) : new Mapping(entries);
}

function combine(sets: Value[], choose: (members: Value[][]) => Value[]): Value {
  const type = unify(sets.flatMap(asItems).map(typeOf));
  return makeSet(choose(sets.map((set) => asItems(set).map((item) => convert(item, type)))), type);
}

function intersect(sets: Value[]): Value {
  return combine(sets, ([first = [], ...others]) => {
    const prints = others.map((members) => new Set(members.map(fingerprint)));
    return first.filter((item) => prints.every((set) => set.has(fingerprint(item))));
  });
}

function product(args: Value[]): Value {
  const lists = args.map(asList);
  const count = lists.reduce((total, list) => total * list.items.length, 1);
  checkWeight(count * (lists.length + 8));
  const tuples = Array.from({ length: count }, (_, row) => {
    let stride = count;
    return new Sequence(
      lists.map(({ items }) => {
        stride /= items.length;
        return items[Math.floor(row / stride) % items.length] ?? null;
      }),
    );
  });
  const type: Type = { kind: "tuple", elements: lists.map((list) => list.element) };
  const isSet = args.some((value) => value instanceof Sequence && value.kind === "set");
  return isSet ? makeSet(tuples, type) : new Sequence(tuples, "list", type);
}

function slice({ items, kind, element }: Sequence, start: number, end: number): Value {
  if (start < 0 || end < start || end > items.length) invalid("The range is outside the list");
  return new Sequence(items.slice(start, end), kind, element);
}

function zip(names: Value[], { items, kind, element }: Sequence): Value {
  const unknown = names.find((name) => name instanceof Unknown);
  if (unknown) return unknown;
  if (names.length !== items.length) invalid("There must be as many keys as values");
  const entries = new Map(names.map((name, at) => [asString(name), items[at] ?? null]));
  return new Mapping(entries, kind === "list" ? "map" : "object", element);
}
