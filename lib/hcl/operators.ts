import type { Operator } from "./ast.ts";
import { asBool, asExactNumber, asInteger, asNumber, asString } from "./convert.ts";
import { invalid, unsupported } from "./fault.ts";
import { LongNumber } from "./number.ts";
import { Mapping, Sequence, Unknown, unknownIn, type Value } from "./value.ts";

export function applyUnary(operator: "-" | "!", operand: Value): Value {
  if (operand instanceof Unknown) return operand;
  if (operator === "!") return !asBool(operand);
  const number = asExactNumber(operand);
  if (typeof number === "number") return 0 - number;
  return new LongNumber(number.text.startsWith("-") ? number.text.slice(1) : `-${number.text}`);
}

export function applyBinary(operator: Operator, left: Value, right: Value): Value {
  const unknown = unknownIn(left) ?? unknownIn(right);
  if (unknown) return unknown;
  if (operator === "==") return equals(left, right);
  if (operator === "!=") return !equals(left, right);
  if (operator === "&&" || operator === "||") {
    // Both sides are checked: the HCL in Nomad does not short-circuit.
    const sides = [asBool(left), asBool(right)];
    return operator === "&&" ? !sides.includes(false) : sides.includes(true);
  }
  const a = asNumber(left);
  const b = asNumber(right);
  switch (operator) {
    case "<":
      return a < b;
    case "<=":
      return a <= b;
    case ">":
      return a > b;
    case ">=":
      return a >= b;
    case "+":
      return computed(a + b);
    case "-":
      return computed(a - b);
    case "*":
      return computed(a * b);
    case "/":
      return computed(a / b);
    case "%":
      return computed(a % b);
  }
}

/** cty computes with 512 bits. Rounding off a double's noise gives its answer wherever that answer is short. */
export function computed(result: number): number {
  if (!(Math.abs(result) <= Number.MAX_SAFE_INTEGER)) unsupported("a result that is infinite or beyond 2^53");
  // Adding 0 turns -0 into 0.
  return Number.isInteger(result) ? result + 0 : Number(result.toPrecision(15));
}

/** Nothing is converted: a tuple never equals a list, nor 1 equal "1". */
export function equals(left: Value, right: Value): boolean {
  if (left instanceof Sequence && right instanceof Sequence) {
    if (left.kind !== right.kind || left.items.length !== right.items.length) return false;
    return left.items.every((item, at) => equals(item, right.items[at] ?? null));
  }
  if (left instanceof Mapping && right instanceof Mapping) {
    if (left.kind !== right.kind || left.entries.size !== right.entries.size) return false;
    return [...left.entries].every(
      ([key, item]) => right.entries.has(key) && equals(item, right.entries.get(key) ?? null),
    );
  }
  return left instanceof LongNumber && right instanceof LongNumber ? left.text === right.text : left === right;
}

export function index(subject: Value, key: Value): Value {
  if (subject instanceof Unknown) return subject;
  if (key instanceof Unknown) return key;
  let found: Value | undefined;
  if (subject instanceof Mapping) found = subject.entries.get(asString(key));
  else if (subject instanceof Sequence && subject.kind !== "set") found = subject.items[asInteger(key)];
  else invalid("Only a list, tuple, map or object has elements to pick from");
  return found === undefined ? invalid("The collection has no such element") : found;
}

/** The keys and values that `for` and `dynamic` visit. A set's keys are its values. */
export function iterate(collection: Value): [Value, Value][] {
  if (collection instanceof Mapping) return collection.sorted();
  if (!(collection instanceof Sequence)) invalid("Only a collection can be iterated over");
  return collection.items.map((item, at) => [collection.kind === "set" ? item : at, item]);
}
