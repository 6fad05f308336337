// Go's values, as far as a template can tell them apart.
import { compareText } from "../../hcl/text.ts";
import { type Budget, checkDepth } from "../budget.ts";
import { CLEAN, type Taint } from "../rendered.ts";
import type { GoFunction } from "./function.ts";

/**
 * A `bigint` is Go's `int` and a `number` its `float64`. `null` is a nil in a map or list. `undefined` is the
 * "no value" that a pipeline makes of it, which differs in that it has every field.
 */
export type GoValue = undefined | null | boolean | string | bigint | number | SizedInt | GoList | GoMap | GoObject;
export type GoKey = string | bigint | number | boolean;

export const ANY = "interface {}";

/** An integer of a type other than `int`. Go converts none of them by itself. */
export class SizedInt {
  constructor(
    readonly type: "int64" | "uint64" | "uint8",
    readonly value: bigint,
  ) {}
}

export function int64(value: bigint): SizedInt {
  return new SizedInt("int64", BigInt.asIntN(64, value));
}

export class GoList {
  constructor(
    readonly items: GoValue[],
    readonly element: string = ANY,
    /** A nil slice is empty too, but is `null` in JSON. */
    readonly isNil = false,
  ) {}
}

export function stringList(items: string[]): GoList {
  return new GoList(items, "string");
}

export class GoMap {
  /** Of the map as a whole, its keys included. It gets one when a tainted action changes it. */
  taint: Taint = CLEAN;
  /** Of single values, whose keys are no secret. */
  valueTaints: Map<GoKey, Taint> | undefined;

  constructor(
    readonly entries: Map<GoKey, GoValue> = new Map(),
    readonly element: string = ANY,
    readonly key: string = "string",
  ) {}

  get type(): string {
    return `map[${this.key}]${this.element}`;
  }

  taintOf(key: GoKey): Taint {
    return this.taint | (this.valueTaints?.get(key) ?? CLEAN);
  }

  taintValue(key: GoKey, taint: Taint): void {
    if (taint === CLEAN) return;
    this.valueTaints ??= new Map();
    this.valueTaints.set(key, taint);
  }

  /** What a key that is absent gives: the zero value of the elements' type. */
  missing(_key: GoKey): GoValue {
    return this.element === "string" ? "" : null;
  }

  /** A map of a named type may have methods, which come before its keys. */
  method(_name: string): GoFunction | undefined {
    return undefined;
  }

  /** Templates visit and print keys in order. */
  sorted(): [GoKey, GoValue][] {
    return [...this.entries].sort(([left], [right]) => compareKeys(left, right));
  }
}

export function dictOf(record: Record<string, GoValue>): GoMap {
  return new GoMap(new Map(Object.entries(record)));
}

/** A value of a named type, such as a time. */
export abstract class GoObject {
  abstract readonly type: string;
  readonly kind: string = "struct";
  abstract method(name: string): GoFunction | undefined;
  abstract toString(): string;

  /** What stands for it in JSON. */
  marshal(): GoValue {
    return this.toString();
  }

  /** For a named integer type, such as a month. */
  integer(): bigint | undefined {
    return undefined;
  }
}

function compareKeys(left: GoKey, right: GoKey): number {
  if (typeof left === "string" && typeof right === "string") return compareText(left, right);
  if (typeof left !== typeof right) return compareText(typeof left, typeof right);
  return left < right ? -1 : Number(left > right);
}

export function isNil(value: GoValue): value is null | undefined {
  return value === null || value === undefined;
}

export function integerOf(value: GoValue): bigint | undefined {
  if (typeof value === "bigint") return value;
  if (value instanceof SizedInt) return value.value;
  return value instanceof GoObject ? value.integer() : undefined;
}

/** As `%T` prints it. */
export function typeOf(value: GoValue): string {
  if (isNil(value)) return "<nil>";
  if (value instanceof GoList) return `[]${value.element}`;
  if (typeof value === "object") return value.type;
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  return typeof value === "bigint" ? "int" : "float64";
}

export function kindOf(value: GoValue): string {
  if (isNil(value)) return "invalid";
  if (value instanceof GoList) return "slice";
  if (value instanceof GoMap) return "map";
  return value instanceof GoObject ? value.kind : typeOf(value);
}

export function isTrue(value: GoValue): boolean {
  if (typeof value === "number") return value !== 0;
  if (typeof value !== "object" || value === null) return Boolean(value);
  if (value instanceof GoList) return value.items.length > 0;
  if (value instanceof GoMap) return value.entries.size > 0;
  return integerOf(value) !== 0n;
}

/** Go's `reflect.DeepEqual`, for which values of two types always differ. */
export function deepEqual(left: GoValue, right: GoValue, budget: Budget, depth = 0): boolean {
  budget.spend(typeof left === "string" ? 1 + (left.length >> 8) : 1);
  checkDepth(depth);
  if (isNil(left) || isNil(right)) return isNil(left) && isNil(right);
  if (typeof left !== "object" || typeof right !== "object") return left === right;
  if (typeOf(left) !== typeOf(right)) return false;
  const isSame = (one: GoValue, other: GoValue): boolean => deepEqual(one, other, budget, depth + 1);
  if (left instanceof GoList && right instanceof GoList) {
    if (left.isNil !== right.isNil || left.items.length !== right.items.length) return false;
    return left.items.every((item, at) => isSame(item, right.items[at]));
  }
  if (left instanceof GoMap && right instanceof GoMap) {
    if (left.entries.size !== right.entries.size) return false;
    return [...left.entries].every(([key, item]) => right.entries.has(key) && isSame(item, right.entries.get(key)));
  }
  return left instanceof SizedInt ? left.value === integerOf(right) : String(left) === String(right);
}

/** Every map in a value, at any depth. A map may hold itself. */
export function mapsIn(value: GoValue, budget: Budget): GoMap[] {
  const seen = new Set<GoValue>([value]);
  for (const each of seen) {
    const members = each instanceof GoMap ? each.entries.values() : each instanceof GoList ? each.items : [];
    for (const member of members) {
      budget.spend(1);
      if (member instanceof GoMap || member instanceof GoList) seen.add(member);
    }
  }
  return [...seen].filter((each) => each instanceof GoMap);
}

/** The taints of all that a value holds. */
export function taintWithin(value: GoValue, budget: Budget): Taint {
  if (!(value instanceof GoMap || value instanceof GoList)) return CLEAN;
  const taints = mapsIn(value, budget).flatMap((map) => [map.taint, ...(map.valueTaints?.values() ?? [])]);
  return taints.reduce((all, each) => all | each, CLEAN);
}
