import { HOLE } from "../../../hcl/partial.ts";
import { UNCOMPUTED } from "../../../jobspec/public-job.ts";
import { fieldId, type Leaf, type TracedLeaf } from "./leaves.ts";

/**
 * A job as Nomad parses it when its secrets are withheld. It is the evidence for printing a value: one that the twin
 * has in the same field cannot have come from a secret. No list of Nomad's fields is needed for that.
 */
export class PublicTwin {
  readonly #keys: Set<string>;
  readonly #byField: Map<string, Leaf[]>;
  readonly #lines = new Map<string, Set<string>>();

  /**
   * `keys` are public although the leaves may lack them, such as the name of a variable whose value is secret.
   * With `repeatsBlocks`, a secret decides how many blocks of some kind there are, and the twin has just one of them.
   */
  constructor(
    leaves: Leaf[],
    keys: string[],
    private readonly repeatsBlocks = false,
  ) {
    this.#keys = new Set([...keys, ...leaves.flatMap((leaf) => leaf.keys)].map(keyId));
    this.#byField = Map.groupBy(leaves, (leaf) => fieldId(leaf.keys));
  }

  hasKey(key: string): boolean {
    return this.#keys.has(keyId(key));
  }

  /** How many times the field has this value. */
  count(keys: string[], text: string | undefined): number {
    return this.#byField.get(fieldId(keys))?.filter((leaf) => leaf.text === text).length ?? 0;
  }

  /** The lines of the field's longer texts. A secret may end in a line break, so what follows one can be a line too. */
  linesOf(keys: string[]): ReadonlySet<string> {
    const field = fieldId(keys);
    const known = this.#lines.get(field);
    if (known) return known;
    const all = (this.#byField.get(field) ?? []).flatMap(({ text }) => (text?.includes("\n") ? text.split("\n") : []));
    const lines = new Set(all.flatMap((line) => line.split(HOLE)));
    this.#lines.set(field, lines);
    return lines;
  }

  /** Tells what is secret in the real job: all that the twin lacks. */
  trace(leaves: Leaf[]): TracedLeaf[] {
    const fields = [...Map.groupBy(leaves, ({ keys }) => fieldId(keys)).values()];
    const unmatched = new Set(fields.flatMap((inField) => this.#unmatched(inField)));
    return leaves.map((leaf) => {
      const secretKeys = leaf.keys.filter((key) => !this.hasKey(key));
      if (secretKeys.length === 0 && !unmatched.has(leaf)) return { ...leaf, secretKeys, isSecret: false };
      return { ...leaf, secretKeys, isSecret: true, publicLines: this.linesOf(leaf.keys) };
    });
  }

  #unmatched(inField: Leaf[]): Leaf[] {
    const keys = inField[0]?.keys ?? [];
    const unmatched: Leaf[] = [];
    for (const [text, same] of Map.groupBy(inField, (leaf) => leaf.text)) {
      // If the real job has a value more often than the twin, one of them is a secret that equals a public value.
      const needed = this.repeatsBlocks ? 1 : same.length;
      if (text !== undefined && this.count(keys, text) < needed) unmatched.push(...same);
    }
    // The twin has a placeholder for each public value that hlx could not compute, and each accounts for one leaf.
    return unmatched.length <= this.count(keys, UNCOMPUTED) ? [] : unmatched;
  }
}

/** The same for `kill_timeout` in HCL and `KillTimeout` in Nomad's API. */
function keyId(key: string): string {
  return key.replaceAll("_", "").toLowerCase();
}
