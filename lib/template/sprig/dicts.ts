import { invalid } from "../../hcl/fault.ts";
import { checkDepth } from "../budget.ts";
import { withShape } from "../go/builtins.ts";
import { show } from "../go/format.ts";
import { type Caller, type Functions, fn, type GoFunction, selective, toArgument, variadic } from "../go/function.ts";
import { type GoKey, GoList, GoMap, type GoValue, isNil, isTrue, stringList, taintWithin } from "../go/value.ts";

/** In Go, `keys` and `values` come in a different order each time. Here they are sorted, so a job stays the same. */
export const DICT_FUNCTIONS: Functions = {
  dict: selective(variadic([], "any", makeDict)),
  get: selective(fn(["dict", "string"], (dict, key, caller) => orElse(caller.read(dict, key), ""))),
  hasKey: selective(fn(["dict", "string"], (dict, key, caller) => (withShape(dict, caller) as GoMap).entries.has(key))),
  dig: selective(variadic(["any", "any", "any"], "any", (a, b, c, more, caller) => dig([a, b, c, ...more], caller))),
  set: selective(
    fn(["dict", "string", "any"], (dict, key, value, caller) => {
      caller.noteChange(dict);
      dict.entries.set(key, value);
      return dict;
    }),
  ),
  unset: selective(
    fn(["dict", "string"], (dict, key, caller) => {
      caller.noteChange(dict);
      dict.entries.delete(key);
      return dict;
    }),
  ),
  keys: variadic([], "dict", (dicts) => stringList(dicts.flatMap((dict) => dict.sorted().map(([key]) => show(key))))),
  values: fn(["dict"], (dict) => new GoList(dict.sorted().map(([, value]) => value))),
  pluck: variadic(["string"], "dict", (key, dicts) => {
    return new GoList(dicts.filter(({ entries }) => entries.has(key)).map(({ entries }) => entries.get(key)));
  }),
  pick: filterKeys(true),
  omit: filterKeys(false),
  merge: merger(false),
  mergeOverwrite: merger(true),
  deepCopy: fn(["any"], (value, caller) => (isNil(value) ? invalid("The value is not set") : copy(value, caller, 0))),
};

/** A key that is present with a nil value still counts as present. */
function orElse(value: GoValue, fallback: GoValue): GoValue {
  return value === undefined ? fallback : value;
}

function makeDict(pairs: GoValue[], caller: Caller): GoMap {
  const dict = new GoMap();
  for (let at = 0; at < pairs.length; at += 2) {
    caller.addTaint(taintWithin(pairs[at], caller.host.budget));
    const key = show(pairs[at]);
    caller.host.budget.spend(key.length >> 4);
    dict.entries.set(key, orElse(pairs[at + 1], ""));
  }
  return dict;
}

/** The arguments are the keys, then the default, then the dict. */
function dig(args: GoValue[], caller: Caller): GoValue {
  const keys = args.slice(0, -2).map((key) => toArgument("string", key) as string);
  let value = args.at(-1);
  for (const key of keys) {
    value = caller.read(toArgument("dict", value) as GoMap, key);
    if (value === undefined) return args.at(-2);
  }
  return value;
}

function filterKeys(keepsNamed: boolean): GoFunction {
  return variadic(["dict"], "string", (dict, names) => {
    const named = new Set<GoKey>(names);
    return new GoMap(new Map([...dict.entries].filter(([key]) => named.has(key) === keepsNamed)));
  });
}

function merger(overwrites: boolean): GoFunction {
  return variadic(["dict"], "dict", (target, sources, caller) => {
    for (const source of sources) mergeInto(target, source, overwrites, caller, 0);
    return target;
  });
}

/** Without `overwrites`, a value of the target gives way only if it is empty. Maps merge at every depth. */
function mergeInto(target: GoMap, source: GoMap, overwrites: boolean, caller: Caller, depth: number): void {
  checkDepth(depth);
  caller.host.budget.spend(source.entries.size);
  caller.noteChange(target);
  for (const [key, incoming] of [...source.entries]) {
    const present = target.entries.get(key);
    const areMaps = incoming instanceof GoMap && present instanceof GoMap;
    if (areMaps) mergeInto(present, incoming, overwrites, caller, depth + 1);
    if (incoming instanceof GoMap && isTrue(present) && (areMaps || !overwrites)) continue;
    if (overwrites || (!isNil(incoming) && !isTrue(present))) target.entries.set(key, incoming);
  }
}

function copy(value: GoValue, caller: Caller, depth: number): GoValue {
  checkDepth(depth);
  caller.host.budget.spend(1);
  const inner = (member: GoValue): GoValue => copy(member, caller, depth + 1);
  if (value instanceof GoList) return new GoList(value.items.map(inner), value.element, value.isNil);
  if (!(value instanceof GoMap)) return value;
  return new GoMap(new Map(Array.from(value.entries, ([key, item]) => [key, inner(item)])), value.element, value.key);
}
