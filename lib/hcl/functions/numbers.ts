import { asInteger, asNumber, asString } from "../convert.ts";
import { invalid, unsupported } from "../fault.ts";
import { computed } from "../operators.ts";
import { Sequence, type Value } from "../value.ts";
import { type Builtin, fixed, variadic } from "./builtin.ts";

/** cty's own limit. */
const MAX_RANGE = 1024;
const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

export const NUMBER_FUNCTIONS: Record<string, Builtin> = {
  abs: fixed((number) => Math.abs(asNumber(number))),
  ceil: fixed((number) => computed(Math.ceil(asNumber(number)))),
  floor: fixed((number) => computed(Math.floor(asNumber(number)))),
  log: fixed((number, base) => double(Math.log(asNumber(number)) / Math.log(asNumber(base)))),
  max: variadic(1, (args) => args.map(asNumber).reduce((left, right) => Math.max(left, right))),
  min: variadic(1, (args) => args.map(asNumber).reduce((left, right) => Math.min(left, right))),
  parseint: fixed((text, base) => parseInteger(text, asInteger(base))),
  pow: fixed((number, power) => double(asNumber(number) ** asNumber(power))),
  range: { min: 1, max: 3, looks: "deep", run: (args) => range(args.map(asNumber)) },
  signum: fixed((number) => Math.sign(asInteger(number))),
};

/** cty computes these with doubles too, so the result needs no rounding. */
function double(result: number): number {
  // Called for its check of the range alone.
  computed(result);
  return result + 0;
}

function parseInteger(value: Value, base: number): number {
  if (typeof value !== "string") invalid("Expected a string");
  if (base < 2 || base > DIGITS.length) invalid("The base must be from 2 to 62");
  const digits = (base <= 36 ? value.toLowerCase() : asString(value)).replace(/^[+-]/, "");
  let integer = digits === "" ? invalid("The text is not a whole number in that base") : 0;
  for (const character of digits) {
    const digit = DIGITS.indexOf(character);
    if (digit === -1 || digit >= base) invalid("The text is not a whole number in that base");
    integer = integer * base + digit;
  }
  if (!Number.isSafeInteger(integer)) unsupported("a result beyond 2^53");
  return value.startsWith("-") ? 0 - integer : integer;
}

function range(args: number[]): Value {
  const [start = 0, end = 0, givenStep] = args.length === 1 ? [0, ...args] : args;
  const step = givenStep ?? (end < start ? -1 : 1);
  const leadsAway = step < 0 ? end > start : end < start;
  if (step === 0 || leadsAway) invalid("The step must lead from the start to the end");
  const items: number[] = [];
  for (let number = start; step < 0 ? number > end : number < end; number = computed(number + step)) {
    if (items.length === MAX_RANGE) invalid(`A range holds at most ${MAX_RANGE} numbers`);
    items.push(number);
  }
  return new Sequence(items, "list", "number");
}
