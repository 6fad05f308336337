// Templates come from pull requests, so all that they can spend is bounded.
import { Fault } from "../hcl/fault.ts";

/** A step is one action, argument or element, or 16 characters. The largest public pack takes under 10,000. */
export const MAX_STEPS = 2_000_000;
/** Nomad's parse endpoint takes about this much. */
const MAX_CHARACTERS = 16 * 2 ** 20;
const MAX_DEPTH = 500;

export class Budget {
  #left: number;

  /** What is spent here is also spent from `shared`, which bounds many renderings together. */
  constructor(
    private readonly steps = MAX_STEPS,
    private readonly shared?: Budget,
  ) {
    this.#left = steps;
  }

  get isSpent(): boolean {
    return this.#left < 0;
  }

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0) throw new Fault("limit", `Rendering takes more than the limit of ${this.steps} steps`);
    this.shared?.spend(steps);
  }
}

/** Call before building a text, with the length that it will have. */
export function checkSize(length: number): void {
  if (length > MAX_CHARACTERS) throw new Fault("limit", `A text is over the limit of ${MAX_CHARACTERS / 2 ** 20} MiB`);
}

export function checkDepth(depth: number, what = "A value nests"): void {
  if (depth > MAX_DEPTH) throw new Fault("limit", `${what} deeper than the limit of ${MAX_DEPTH} levels`);
}

/** Joins the texts of `items`, and stops as soon as they are too long together. */
export function joinBounded<Item>(items: Iterable<Item>, separator: string, textOf: (item: Item) => string): string {
  let joined: string | undefined;
  for (const item of items) {
    joined = joined === undefined ? textOf(item) : joined + separator + textOf(item);
    checkSize(joined.length);
  }
  return joined ?? "";
}
