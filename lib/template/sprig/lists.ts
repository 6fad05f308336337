import { invalid } from "../../hcl/fault.ts";
import { compareText } from "../../hcl/text.ts";
import { show } from "../go/format.ts";
import { type Caller, type Functions, fn, type GoFunction, selective, variadic } from "../go/function.ts";
import { ANY, deepEqual, GoList, type GoValue, isNil, isTrue, stringList, typeOf } from "../go/value.ts";
import { toInteger } from "./numbers.ts";
import { textsOf } from "./strings.ts";

const NIL_LIST = new GoList([], ANY, true);
const list = selective(variadic([], "any", (items) => new GoList(items)));
const append = fn(["any", "any"], (subject, item) => new GoList([...itemsOf(subject), item]));

export const LIST_FUNCTIONS: Functions = {
  list,
  tuple: list,
  append,
  push: append,
  prepend: fn(["any", "any"], (subject, item) => new GoList([item, ...itemsOf(subject)])),
  first: selective(ofItems((items) => items[0])),
  last: selective(ofItems((items) => items.at(-1))),
  rest: ofItems((items) => (items.length === 0 ? NIL_LIST : new GoList(items.slice(1)))),
  initial: ofItems((items) => (items.length === 0 ? NIL_LIST : new GoList(items.slice(0, -1)))),
  reverse: ofItems((items) => new GoList(items.toReversed())),
  compact: ofItems((items) => new GoList(items.filter(isTrue))),
  uniq: ofItems((items, caller) => {
    const kept: GoValue[] = [];
    for (const item of items) if (!includes(kept, item, caller)) kept.push(item);
    return new GoList(kept);
  }),
  without: variadic(
    ["any"],
    "any",
    (subject, unwanted, caller) => new GoList(itemsOf(subject).filter((item) => !includes(unwanted, item, caller))),
  ),
  has: fn(["any", "any"], (item, subject, caller) => !isNil(subject) && includes(itemsOf(subject), item, caller)),
  concat: variadic([], "any", (lists) => {
    const items = lists.flatMap(itemsOf);
    return items.length === 0 ? NIL_LIST : new GoList(items);
  }),
  slice: variadic(["any"], "any", (subject, bounds) => {
    const items = itemsOf(subject);
    if (items.length === 0) return null;
    const [start = 0, end = items.length] = bounds.map((bound) => Number(toInteger(bound)));
    if (start < 0 || start > end || end > items.length) invalid("The bounds are out of range");
    return new GoList(items.slice(start, end), (subject as GoList).element);
  }),
  chunk: fn(["int", "any"], (size, subject) => {
    const items = itemsOf(subject);
    if (size < 1) invalid("The size must be 1 or more");
    const chunkAt = (_: unknown, at: number): GoList => new GoList(items.slice(at * size, (at + 1) * size));
    return new GoList(Array.from({ length: Math.ceil(items.length / size) }, chunkAt), `[]${ANY}`);
  }),
  sortAlpha: fn(["any"], (subject) => {
    if (!(subject instanceof GoList)) return stringList([show(subject)]);
    return stringList(textsOf(subject).sort(compareText));
  }),
};

function itemsOf(subject: GoValue): GoValue[] {
  return subject instanceof GoList ? subject.items : invalid(`Expected a list, got ${typeOf(subject)}`);
}

function ofItems(run: (items: GoValue[], caller: Caller) => GoValue): GoFunction {
  return fn(["any"], (subject, caller) => run(itemsOf(subject), caller));
}

function includes(items: GoValue[], wanted: GoValue, { host }: Caller): boolean {
  return items.some((item) => deepEqual(item, wanted, host.budget));
}
