// Left to itself, the runtime lets garbage grow to twice the size of all that is in use. In a large project that is
// hundreds of megabytes. Nearly all of it is young, and collecting that costs little.
import { edenGC } from "bun:jsc";

/** In objects worked on. A project of ordinary size never gets this far. */
const WORK_BETWEEN_COLLECTIONS = 2500;

let work = 0;

/** Call it after working on objects: loading, ordering, comparing or writing them. */
export function noteGarbage(objects = 1): void {
  work += objects;
  if (work < WORK_BETWEEN_COLLECTIONS) return;
  work = 0;
  edenGC();
}
