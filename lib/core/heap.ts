// Left to itself, the runtime lets garbage grow to twice the size of all that is in use. In a large project that is
// hundreds of megabytes. Nearly all of it is young, and collecting that costs little.
import { edenGC } from "bun:jsc";

/** A project of ordinary size never gets this far. */
const OBJECTS_BETWEEN_COLLECTIONS = 400;

let objects = 0;

/** Call it after each file that is loaded, and each object that is compared or written. */
export function noteGarbage(): void {
  if (++objects % OBJECTS_BETWEEN_COLLECTIONS === 0) edenGC();
}
