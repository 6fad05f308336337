import { invalid } from "../../hcl/fault.ts";
import { show } from "../go/format.ts";
import { shortestDecimal } from "../go/format-float.ts";
import { type Caller, type Functions, fn, type GoFunction, variadic } from "../go/function.ts";
import { fitsInt64, parseDecimalInteger, parseFloat64, parsePrefixedInteger } from "../go/strconv.ts";
import { GoList, type GoValue, int64, integerOf } from "../go/value.ts";

const MIN_INT = -(2n ** 63n);
const MAX_INT = 2n ** 63n - 1n;
/** Sprig's float arithmetic is decimal, and a quotient keeps this many places. */
const QUOTIENT_PLACES = 16;

/** The number `units` × 10^`exponent`. */
interface Decimal {
  units: bigint;
  exponent: number;
}

/** Math.max and Math.min take no bigints. */
const isAbove = (left: bigint, right: bigint): boolean => left > right;
const max = foldIntegers((left, right) => (isAbove(right, left) ? right : left));

export const NUMBER_FUNCTIONS: Functions = {
  int: fn(["any"], toInteger),
  int64: fn(["any"], (value) => int64(toInteger(value))),
  float64: fn(["any"], toFloat),
  atoi: fn(["string"], (text) => clamp(parseDecimalInteger(text) ?? 0n)),
  toDecimal: fn(["any"], (value) => {
    const [, sign = "", digits] = /^([+-]?)([0-7]+)$/.exec(show(value)) ?? [];
    const parsed = digits === undefined ? undefined : parsePrefixedInteger(`${sign}0${digits}`);
    return int64(fitsInt64(parsed) ? parsed : 0n);
  }),
  add: variadic([], "any", (values) => int64(values.reduce<bigint>((sum, each) => sum + toInteger(each), 0n))),
  add1: fn(["any"], (value) => int64(toInteger(value) + 1n)),
  sub: fn(["any", "any"], (left, right) => int64(toInteger(left) - toInteger(right))),
  mul: foldIntegers((left, right) => BigInt.asIntN(64, left * right)),
  div: fn(["any", "any"], (left, right) => int64(toInteger(left) / divisor(toInteger(right)))),
  mod: fn(["any", "any"], (left, right) => int64(toInteger(left) % divisor(toInteger(right)))),
  max,
  biggest: max,
  min: foldIntegers((left, right) => (isAbove(left, right) ? right : left)),
  addf: variadic([], "any", (values, caller) => foldDecimals(0, values, addDecimals, caller)),
  add1f: fn(["any"], (value, caller) => foldDecimals(value, [1], addDecimals, caller)),
  subf: decimalOperation((left, right) => addDecimals(left, { ...right, units: -right.units })),
  mulf: decimalOperation((left, right) => ({
    units: left.units * right.units,
    exponent: left.exponent + right.exponent,
  })),
  divf: decimalOperation(divideDecimals),
  maxf: variadic(["any"], "any", (first, more) => [first, ...more].map(toFloat).reduce((a, b) => Math.max(a, b))),
  minf: variadic(["any"], "any", (first, more) => [first, ...more].map(toFloat).reduce((a, b) => Math.min(a, b))),
  floor: fn(["any"], (value) => Math.floor(toFloat(value))),
  ceil: fn(["any"], (value) => Math.ceil(toFloat(value))),
  round: variadic(["any", "int"], "float64", (value, places, [threshold = 0.5]) => {
    const scale = places < 0 ? 1 / 10 ** -places : 10 ** places;
    const scaled = toFloat(value) * scale;
    return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
  }),
  until: fn(["int"], (count, caller) => new GoList(countUp(0, count, count < 0 ? -1 : 1, caller), "int")),
  untilStep: fn(["int", "int", "int"], (from, to, step, caller) => new GoList(countUp(from, to, step, caller), "int")),
  seq: variadic([], "int", (bounds, caller) => {
    const last = bounds.at(-1);
    if (last === undefined || bounds.length > 3) return "";
    const first = bounds.length > 1 ? (bounds[0] ?? 1) : 1;
    const direction = last < first ? -1 : 1;
    return countUp(first, last + direction, bounds.length === 3 ? (bounds[1] ?? 1) : direction, caller).join(" ");
  }),
};

/** Whatever is no number counts as 0. Text is read as Go source, so `010` is 8. */
export function toInteger(value: GoValue): bigint {
  if (typeof value === "boolean") return BigInt(value);
  if (typeof value === "number") return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : MIN_INT;
  if (typeof value !== "string") return BigInt.asIntN(64, integerOf(value) ?? 0n);
  const parsed = parsePrefixedInteger(value.replace(/\.0+$/, ""));
  return fitsInt64(parsed) ? parsed : 0n;
}

function toFloat(value: GoValue): number {
  if (typeof value === "string") return parseFloat64(value) ?? 0;
  return typeof value === "number" || typeof value === "boolean" ? Number(value) : Number(integerOf(value) ?? 0n);
}

function clamp(value: bigint): bigint {
  if (value < MIN_INT) return MIN_INT;
  return value > MAX_INT ? MAX_INT : value;
}

export function divisor(value: bigint): bigint {
  return value === 0n ? invalid("Division by zero") : value;
}

/** From `from` up to but not including `to`. Empty if the step leads away from it. */
export function countUp(from: number, to: number, step: number, { host }: Caller): bigint[] {
  const length = step === 0 ? 0 : Math.max(Math.ceil((to - from) / step), 0);
  host.budget.spend(length);
  return Array.from({ length }, (_, at) => BigInt(from + at * step));
}

function foldIntegers(combine: (left: bigint, right: bigint) => bigint): GoFunction {
  return variadic(["any"], "any", (first, more) => int64([first, ...more].map(toInteger).reduce(combine)));
}

type Combine = (left: Decimal, right: Decimal) => Decimal;

function decimalOperation(combine: Combine): GoFunction {
  return variadic(["any"], "any", (first, more, caller) => foldDecimals(first, more, combine, caller));
}

function foldDecimals(first: GoValue, more: GoValue[], combine: Combine, { host }: Caller): number {
  // Each operand can add hundreds of digits to all the operations after it.
  host.budget.spend(more.length ** 2);
  const { units, exponent } = [first, ...more].map(toDecimal).reduce(combine);
  return Number(`${units}e${exponent}`);
}

function toDecimal(value: GoValue): Decimal {
  const float = toFloat(value);
  if (!Number.isFinite(float)) invalid("The number is not finite");
  const { digits, point } = shortestDecimal(Math.abs(float));
  return { units: float < 0 ? -BigInt(digits) : BigInt(digits), exponent: point - digits.length };
}

function unitsAt({ units, exponent }: Decimal, lower: number): bigint {
  return units * 10n ** BigInt(exponent - lower);
}

function addDecimals(left: Decimal, right: Decimal): Decimal {
  const exponent = Math.min(left.exponent, right.exponent);
  return { units: unitsAt(left, exponent) + unitsAt(right, exponent), exponent };
}

/** Halves round away from zero. */
function divideDecimals(left: Decimal, right: Decimal): Decimal {
  const lowest = Math.min(left.exponent, right.exponent);
  const doubled = (2n * unitsAt(left, lowest - QUOTIENT_PLACES)) / divisor(unitsAt(right, lowest));
  return { units: (doubled + (doubled < 0n ? -1n : 1n)) / 2n, exponent: -QUOTIENT_PLACES };
}
