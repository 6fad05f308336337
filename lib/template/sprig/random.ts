// These are truly random, since templates make passwords with them. Their taint keeps them from counting as drift.
import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { invalid } from "../../hcl/fault.ts";
import { type Functions, fn, type GoFunction } from "../go/function.ts";
import { VOLATILE } from "../rendered.ts";

const DIGITS = "0123456789";
const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const PRINTABLE = String.fromCharCode(...Array.from({ length: 95 }, (_, at) => 32 + at));
/** The widest range that node:crypto draws from. */
const MAX_RANGE = 2 ** 48 - 1;

export function volatile(declared: GoFunction): GoFunction {
  return {
    ...declared,
    run(args, caller) {
      caller.addTaint(VOLATILE);
      return declared.run(args, caller);
    },
  };
}

export const RANDOM_FUNCTIONS: Functions = {
  randAlpha: randomText(LETTERS),
  randNumeric: randomText(DIGITS),
  randAlphaNum: randomText(LETTERS + DIGITS),
  randAscii: randomText(PRINTABLE),
  uuidv4: volatile(fn([], () => randomUUID())),
  randInt: volatile(
    fn(["int", "int"], (min, max) => {
      if (max <= min) invalid("The maximum must be above the minimum");
      return BigInt(min) + BigInt(randomInt(Math.min(max - min, MAX_RANGE)));
    }),
  ),
  randBytes: volatile(
    fn(["int"], (count, { host }) => {
      if (count < 0) invalid("The count is negative");
      host.budget.spend(count);
      return randomBytes(count).toString("base64");
    }),
  ),
  shuffle: volatile(
    fn(["string"], (text, { host }) => {
      host.budget.spend(text.length * 4);
      const drawn = Array.from(text, (character) => ({ character, rank: randomInt(MAX_RANGE) }));
      return drawn.sort((left, right) => left.rank - right.rank).reduce((all, { character }) => all + character, "");
    }),
  ),
};

function randomText(alphabet: string): GoFunction {
  return volatile(
    fn(["int"], (count, { host }) => {
      host.budget.spend(Math.max(count, 0));
      return Array.from({ length: count }, () => alphabet.charAt(randomInt(alphabet.length))).join("");
    }),
  );
}
