import type { Data } from "../core/data.ts";
import { type Failure, Fault } from "./fault.ts";
import { formatNumber, LongNumber } from "./number.ts";
import { compareText, normalize } from "./text.ts";

export type Scalar = null | boolean | number | LongNumber | string;
export type Value = Scalar | Sequence | Mapping | Unknown;

export type Type =
  | "any"
  | "bool"
  | "number"
  | "string"
  | { kind: "list" | "set" | "map"; element: Type }
  | { kind: "tuple"; elements: Type[] }
  | { kind: "object"; attributes: Map<string, Type> };

/** A value weighs one per element and one per 16 characters, so this is 64 MB of text or four million elements. */
const MAX_WEIGHT = 1 << 22;
const MAX_DEPTH = 512;

export class Unknown {
  /** "encrypted" waits for a key. "unset" is an input nobody gave, which is reported elsewhere. */
  readonly cause: "encrypted" | "unset" | Failure;

  constructor(cause: Unknown["cause"]) {
    this.cause = cause;
  }
}

export const ENCRYPTED: Unknown = new Unknown("encrypted");
export const UNSET: Unknown = new Unknown("unset");

/** Measured when built: collections share their parts, so a few lines can describe one too large ever to walk. */
abstract class Collection {
  readonly weight: number = 1;
  readonly depth: number = 1;
  /** The first unknown value at any depth. */
  readonly unknown: Unknown | undefined;

  constructor(members: Iterable<Value>, keyLength: number) {
    this.weight += keyLength >> 4;
    for (const member of members) {
      this.weight += weightOf(member);
      this.unknown ??= unknownIn(member);
      if (member instanceof Collection && member.depth >= this.depth) this.depth = member.depth + 1;
    }
    checkWeight(this.weight);
    if (this.depth > MAX_DEPTH) throw new Fault("limit", `A value is nested more than ${MAX_DEPTH} levels deep`);
  }
}

export class Sequence extends Collection {
  readonly kind: "tuple" | "list" | "set";
  readonly items: Value[];
  /** The type that the items of a list or set share. */
  readonly element: Type;

  constructor(items: Value[], kind: Sequence["kind"] = "tuple", element: Type = "any") {
    super(items, 0);
    this.kind = kind;
    this.items = items;
    this.element = element;
  }
}

export class Mapping extends Collection {
  readonly kind: "object" | "map";
  readonly entries: Map<string, Value>;
  /** The type that the values of a map share. */
  readonly element: Type;

  constructor(entries: Map<string, Value>, kind: Mapping["kind"] = "object", element: Type = "any") {
    let keyLength = 0;
    for (const key of entries.keys()) keyLength += key.length;
    super(entries.values(), keyLength);
    this.kind = kind;
    this.entries = entries;
    this.element = element;
  }

  /** HCL visits keys in byte order, not as they were written. */
  sorted(): [string, Value][] {
    return [...this.entries].sort(([left], [right]) => compareText(left, right));
  }
}

export function weightOf(value: Value): number {
  if (typeof value === "string") return 1 + (value.length >> 4);
  if (value instanceof LongNumber) return weightOf(value.text);
  return value instanceof Collection ? value.weight : 1;
}

export function checkWeight(weight: number): void {
  if (weight > MAX_WEIGHT) throw new Fault("limit", "A value is too large: over 64 MB of text or 4 million elements");
}

/** Call before building a string, with the length it will have. */
export function checkLength(length: number): void {
  checkWeight(length / 16);
}

export function unknownIn(value: Value): Unknown | undefined {
  if (value instanceof Unknown) return value;
  return value instanceof Collection ? value.unknown : undefined;
}

export function isNumber(value: Value): value is number | LongNumber {
  return typeof value === "number" || value instanceof LongNumber;
}

/** Undefined if any part is unknown. A number too long for a double becomes its decimal text. */
export function toData(value: Value): Data | undefined {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof LongNumber) return value.text;
  if (value instanceof Unknown || value.unknown) return undefined;
  if (value instanceof Sequence) return value.items.map((item) => toData(item) ?? null);
  const record: Record<string, Data> = Object.create(null);
  for (const [key, member] of value.entries) record[key] = toData(member) ?? null;
  return record;
}

export function fromData(data: Data | LongNumber, depth = 0): Value {
  if (typeof data === "string") return normalize(data);
  if (typeof data !== "object" || data === null || data instanceof LongNumber) return data;
  if (depth >= MAX_DEPTH) throw new Fault("limit", `A value is nested more than ${MAX_DEPTH} levels deep`);
  if (Array.isArray(data)) return new Sequence(data.map((item) => fromData(item, depth + 1)));
  return new Mapping(new Map(Object.entries(data).map(([key, item]) => [normalize(key), fromData(item, depth + 1)])));
}

/** Adds every string and number in `value`, as text. Empty strings tell nothing and are left out. */
export function collectLeaves(value: Value, leaves: Set<string>): void {
  if (typeof value === "string" && value !== "") leaves.add(value);
  else if (isNumber(value)) leaves.add(formatNumber(value));
  else if (value instanceof Sequence) for (const item of value.items) collectLeaves(item, leaves);
  else if (value instanceof Mapping) for (const item of value.entries.values()) collectLeaves(item, leaves);
}
