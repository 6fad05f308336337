// Left to itself, the runtime lets garbage grow to twice the size of all that is in use. In a large project that is
// hundreds of megabytes. Nearly all of it is young, and collecting that costs little.
import { edenGC } from "bun:jsc";

/** Roughly the kilobytes of garbage that each kind of work on one object leaves. */
const GARBAGE = { ordered: 3, peeked: 15, parsed: 50, compared: 100, written: 100 };
/** A project of ordinary size never gets this far. */
const MOST_GARBAGE = 25_000;

let garbage = 0;

export function noteWork(work: keyof typeof GARBAGE, objects = 1): void {
  garbage += GARBAGE[work] * objects;
  if (garbage < MOST_GARBAGE) return;
  garbage = 0;
  edenGC();
}
