import type { DiffEntry } from "../../../engine/plan.ts";
import { Masker } from "../../../secrets/mask.ts";
import { HIDDEN } from "../../../secrets/secret.ts";
import { fieldDiff, hiddenDiff, type LineTest } from "../../shared/diff.ts";
import { type FieldChange, readable } from "../diff.ts";
import { secretTextsOf, type TracedLeaf } from "./leaves.ts";

/** The live job and the wanted one, with what is secret in each. */
export interface TracedJobs {
  live: TracedLeaf[];
  wanted: TracedLeaf[];
}

const NUMBER_OR_SWITCH = /^(-?\d+(\.\d+)?|true|false)$/;
const NO_LINE: LineTest = () => false;
const EVERY_LINE: LineTest = () => true;

/**
 * Masks the changes of one job. Nomad's diff has names of its own for fields and gives no positions, so a change is
 * tied to the job's leaves by its value and by the last part of its name.
 */
export class ChangeMasker {
  readonly #live: Side;
  readonly #wanted: Side;
  readonly #secretKeys: string[];
  readonly #secretTexts: string[];
  readonly #ownSecrets = new Masker();

  /** `folderMasker` knows the secrets of the whole folder. */
  constructor(
    { live, wanted }: TracedJobs,
    private readonly folderMasker: Masker,
  ) {
    const secret = [...live, ...wanted].filter(({ isSecret, secretKeys }) => isSecret || secretKeys.length > 0);
    this.#live = new Side(live);
    this.#wanted = new Side(wanted);
    this.#secretKeys = [...new Set(secret.flatMap((leaf) => leaf.secretKeys))];
    // Nomad fills in `${JOB}` and the like, so the text around those is looked for too.
    this.#secretTexts = secretTextsOf(secret).flatMap((text) => [text, ...text.split(/\$\{\w+\}/).filter(Boolean)]);
    this.#ownSecrets.add(this.#secretTexts);
  }

  mask({ path, before, after, secret }: FieldChange): DiffEntry {
    const name = path.at(-1) ?? "";
    const withoutKeys = path.map((part) => this.#maskKeys(part));
    const shown = withoutKeys.map((part) => this.maskLabel(part));
    const isUnderSecretKey = withoutKeys.some((part, at) => part !== path[at]);
    if (secret || isUnderSecretKey) return hiddenDiff(shown, before, after);

    const secretLines = {
      before: this.#secretLines(this.#live, name, before),
      after: this.#secretLines(this.#wanted, name, after),
    };
    // A count or a size that equals some secret is a coincidence, and hiding it would only hint at that secret.
    const isQuantity = this.#live.isQuantity(name, before) && this.#wanted.isQuantity(name, after);
    const masker = isQuantity ? new Masker() : this.folderMasker;
    return fieldDiff(shown, readable(name, before), readable(name, after), masker, secretLines);
  }

  /** Hides the label in `Template "local/app.conf"` if it comes from a secret. */
  maskLabel(text: string): string {
    return text.replace(/"(.*)"/s, (quoted, label: string) => {
      if (this.#wanted.hasPublic(label))
        return /\b(group|task) "/.test(text) ? quoted : this.folderMasker.known(quoted);
      const isSecret = this.#secretTexts.some((secret) => label.includes(secret));
      return isSecret ? `"${HIDDEN}"` : this.folderMasker.known(quoted);
    });
  }

  #maskKeys(part: string): string {
    let masked = part;
    for (const key of this.#secretKeys) {
      if (withoutPosition(part) === key || part === key || part.startsWith(`${key}[`)) return HIDDEN;
      masked = masked.replaceAll(`[${key}]`, `[${HIDDEN}]`);
    }
    return masked;
  }

  /** Tells which lines of one side of a change come from a secret. */
  #secretLines(side: Side, name: string, text: string | undefined): LineTest {
    if (!text) return NO_LINE;
    const inField = side.inField(name);
    const same = inField.filter((leaf) => leaf.text === text);
    const secret = same.find(({ isSecret }) => isSecret);
    if (secret) return text.includes("\n") ? (line) => !secret.publicLines?.has(line) : EVERY_LINE;

    // Nomad builds some values out of others, such as a check's name out of its service's.
    const holdsSecret: LineTest = (line) => this.#ownSecrets.known(line) !== line;
    if (same.length > 0) return side.isQuantity(name, text) || this.#wanted.hasPublic(text) ? NO_LINE : holdsSecret;
    // No leaf has this value, so Nomad has spelt the value or the name in its own way.
    if (inField.some(({ isSecret }) => isSecret) || side.hasSecret(text)) return EVERY_LINE;
    return side.isQuantity(name, text) ? NO_LINE : holdsSecret;
  }
}

/** The leaves of one version of a job. */
class Side {
  readonly #byLastKey: Map<string, TracedLeaf[]>;
  readonly #public = new Set<string | undefined>();
  readonly #secret = new Set<string | undefined>();

  constructor(leaves: TracedLeaf[]) {
    this.#byLastKey = Map.groupBy(leaves, ({ keys }) => keys.at(-1)?.toLowerCase() ?? "");
    for (const { text, isSecret } of leaves) (isSecret ? this.#secret : this.#public).add(text);
  }

  hasPublic(text: string): boolean {
    return this.#public.has(text);
  }

  hasSecret(text: string): boolean {
    return this.#secret.has(text);
  }

  /** The leaves that a name in a diff can mean: `Env[KEY]`, `args[2]` or `Count`. */
  inField(name: string): TracedLeaf[] {
    const keys = new Set<string>();
    for (const spelling of [name, withoutPosition(name)]) {
      keys.add(spelling);
      if (!spelling.endsWith("]")) continue;
      // A key may hold brackets of its own, so each opening one is tried.
      for (const { index } of spelling.matchAll(/\[/g)) keys.add(spelling.slice(index + 1, -1));
    }
    return [...keys].flatMap((key) => this.#byLastKey.get(key.toLowerCase()) ?? []);
  }

  /** Whether the job has the value as a number or a boolean, rather than as text. */
  isQuantity(name: string, text: string | undefined): boolean {
    if (!text) return true;
    return NUMBER_OR_SWITCH.test(text) && !this.inField(name).some((leaf) => leaf.isString && leaf.text === text);
  }
}

/** `args` for `args[2]` and for `args 3`. */
function withoutPosition(name: string): string {
  return name.replace(/(\[\d+\]| \d+)+$/, "");
}
