import {
  asBool,
  asItems,
  asNumber,
  asString,
  convert,
  fingerprint,
  makeSet,
  mismatch,
  stringList,
} from "../../hcl/convert.ts";
import { invalid } from "../../hcl/fault.ts";
import { type Builtin, fixed, variadic } from "../../hcl/functions/builtin.ts";
import { computed, equals } from "../../hcl/operators.ts";
import { graphemes } from "../../hcl/text.ts";
import { typeOf, unify } from "../../hcl/types.ts";
import { Mapping, Sequence, type Type, type Value } from "../../hcl/value.ts";

const converter = (type: Type): Builtin => fixed((value) => convert(value, type));

export const COLLECTION_FUNCTIONS: Record<string, Builtin> = {
  tobool: converter("bool"),
  tonumber: converter("number"),
  tostring: converter("string"),
  tolist: converter({ kind: "list", element: "any" }),
  toset: converter({ kind: "set", element: "any" }),
  tomap: converter({ kind: "map", element: "any" }),
  alltrue: fixed((list) => asItems(list).every((item) => item !== null && asBool(item))),
  anytrue: fixed((list) => asItems(list).some((item) => item !== null && asBool(item))),
  coalesce: variadic(1, (args) => {
    const first = args.find((value) => value !== null && value !== "") ?? invalid("Every argument is null or empty");
    return convert(first, unify(args.map(typeOf)));
  }),
  length: fixed((value) => {
    if (typeof value === "string") return graphemes(value).length;
    return value instanceof Mapping ? value.entries.size : asItems(value).length;
  }, "shallow"),
  lookup: { min: 2, max: 3, looks: "once", run: lookUp },
  index: fixed((list, wanted) => {
    const at = asItems(list).findIndex((item) => equals(item, wanted));
    return at === -1 ? invalid("The list does not hold this value") : at;
  }),
  reverse: fixed((list) => {
    const items = asItems(list).toReversed();
    return list instanceof Sequence && list.kind !== "tuple"
      ? new Sequence(items, "list", list.element)
      : new Sequence(items);
  }, "shallow"),
  one: fixed((list) =>
    asItems(list).length > 1 ? invalid("The list has several elements") : (asItems(list)[0] ?? null),
  ),
  sum: fixed((list) => {
    const numbers = asItems(list).map(asNumber);
    return numbers.length === 0 ? invalid("The list is empty") : computed(numbers.reduce((sum, each) => sum + each));
  }),
  setsubtract: fixed((from, unwanted) => {
    const type = unify([...asItems(from), ...asItems(unwanted)].map(typeOf));
    const membersOf = (set: Value): Value[] => asItems(set).map((item) => convert(item, type));
    const dropped = new Set(membersOf(unwanted).map(fingerprint));
    return makeSet(
      membersOf(from).filter((item) => !dropped.has(fingerprint(item))),
      type,
    );
  }),
  matchkeys: fixed((values, keys, wanted) => {
    if (asItems(values).length !== asItems(keys).length) invalid("There must be as many keys as values");
    const prints = new Set(asItems(wanted).map(fingerprint));
    const kept = asItems(values).filter((_, at) => prints.has(fingerprint(asItems(keys)[at] ?? null)));
    return convert(new Sequence(kept), { kind: "list", element: "any" });
  }),
  transpose: fixed((map) => {
    const pairs = asMapping(map)
      .sorted()
      .flatMap(([key, list]) => asItems(list).map((item) => ({ key, item: asString(item) })));
    const groups = [...Map.groupBy(pairs, ({ item }) => item)];
    const entries = new Map(groups.map(([item, group]) => [item, stringList(group.map(({ key }) => key))]));
    return new Mapping(entries, "map", { kind: "list", element: "string" });
  }),
};

function asMapping(value: Value): Mapping {
  return value instanceof Mapping ? value : mismatch(value, { kind: "map", element: "any" });
}

function lookUp([given = null, key = null, fallback]: Value[]): Value {
  const map = asMapping(given);
  const found = map.entries.get(asString(key));
  if (found !== undefined) return found;
  return fallback === undefined ? invalid("The map has no such key") : convert(fallback, map.element);
}
