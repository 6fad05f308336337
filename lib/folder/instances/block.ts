// Reads `instance` blocks, each of which makes jobs out of a template.
import { HlxError } from "../../core/error.ts";
import { throwAll } from "../../core/finding.ts";
import { didYouMean, listOf } from "../../core/words.ts";
import { type Block, findAttribute } from "../../hcl/ast.ts";
import { asString } from "../../hcl/convert.ts";
import { evaluateAttribute } from "../../hcl/evaluate.ts";
import { Evaluation, type Globals, type Scope } from "../../hcl/evaluation.ts";
import { invalid } from "../../hcl/fault.ts";
import type { FileHost } from "../../hcl/files.ts";
import { isNumber, Mapping, Sequence, type Value } from "../../hcl/value.ts";
import type { Budget } from "../../template/budget.ts";

export const ENGINES = ["nomad", "pack", "terraform", "levant"] as const;
export type Engine = (typeof ENGINES)[number];

const KEYS = ["source", "engine", "for_each", "job_id", "namespace", "vars", "var_files"];

const NO_GLOBALS: Globals = {
  members: () => undefined,
  member: () => undefined,
  fallback: () => invalid("An instance can refer only to each.key and each.value, and only with for_each"),
};

/** An `instance` block, for one element of its `for_each`. */
export interface Instance {
  /** `instance "shop"`, or `instance "shop" (key "a")`. */
  title: string;
  /** The file that holds the block. */
  file: string;
  line: number;
  source: string;
  engine?: Engine;
  jobId?: string;
  namespace?: string;
  vars: ReadonlyMap<string, Value>;
  /** As written. Undefined if the block does not have the key. */
  varFiles?: string[];
}

export class InstanceBlock {
  readonly title: string;

  /** `files` is for the filesystem functions, as in `for_each = yamldecode(file("tenants.yaml"))`. */
  constructor(
    readonly block: Block,
    readonly file: string,
    private readonly files: FileHost,
    private readonly budget: Budget,
  ) {
    this.title = `instance "${block.labels[0] ?? ""}"`;
  }

  lineOf(key: string): number {
    return findAttribute(this.block.body, key)?.line ?? this.block.line;
  }

  /** One instance for each element of `for_each`, or just one without it. */
  *expand(): Iterable<Instance> {
    this.#checkShape();
    if (!findAttribute(this.block.body, "for_each")) return yield this.#instance(this.title, undefined);
    for (const [key, value] of this.#elements()) {
      const each = new Mapping(new Map<string, Value>().set("key", key).set("value", value));
      const scope: Scope = { name: "each", value: each, secret: false, outer: undefined };
      yield this.#instance(`${this.title} (key ${JSON.stringify(key)})`, scope);
    }
  }

  /** The source and the engine, if they are the same for every element. They can be told even if the rest is broken. */
  fixedSource(): Pick<Instance, "source" | "engine"> | undefined {
    try {
      const source = this.#text("source", undefined);
      return source === undefined ? undefined : { source, engine: this.#engine(undefined) };
    } catch (error) {
      if (error instanceof HlxError) return undefined;
      throw error;
    }
  }

  #checkShape(): void {
    const { labels, line, body } = this.block;
    if (labels.length !== 1)
      throw new HlxError("invalid", 'An instance block needs one name: instance "NAME" { … }', { line });
    const hint = `The keys here are ${listOf(KEYS.toSorted(), KEYS.length)}.`;
    const unknown = body.attributes.filter(({ name }) => !KEYS.includes(name));
    throwAll([
      ...unknown.map(
        ({ name, line }) =>
          new HlxError("unknown-key", `Unknown key "${name}" in instance.${didYouMean(name, KEYS)}`, { line, hint }),
      ),
      ...body.blocks.map(
        ({ type, line }) =>
          new HlxError("invalid", "An instance block holds no other blocks.", {
            line,
            hint: type === "vars" ? "Write vars = { … }." : hint,
          }),
      ),
    ]);
  }

  #elements(): [string, Value][] {
    const collection = this.#value("for_each", undefined);
    if (collection instanceof Mapping) return collection.sorted();
    const keys = this.#textsIn(collection, "for_each", "a map, or a list of strings");
    const seen = new Set<string>();
    for (const key of keys) {
      if (seen.has(key)) throw this.#fault("for_each", `for_each lists "${key}" twice.`);
      seen.add(key);
    }
    return keys.map((key) => [key, key]);
  }

  #instance(title: string, scope: Scope | undefined): Instance {
    const source = this.#text("source", scope);
    if (source === undefined) throw this.#fault("source", "source is required.", "Name a file, a glob or a pack.");
    const vars = this.#value("vars", scope) ?? new Mapping(new Map());
    if (!(vars instanceof Mapping)) throw this.#fault("vars", "vars must be a map.");
    const [jobId, namespace] = ["job_id", "namespace"].map((key) => this.#text(key, scope));
    const varFiles = this.#value("var_files", scope);
    return {
      title,
      file: this.file,
      line: this.block.line,
      source,
      engine: this.#engine(scope),
      jobId,
      namespace,
      vars: vars.entries,
      varFiles: varFiles === null ? undefined : this.#textsIn(varFiles, "var_files", "a list of strings"),
    };
  }

  #engine(scope: Scope | undefined): Engine | undefined {
    const name = this.#text("engine", scope);
    const engine = ENGINES.find((each) => each === name);
    if (engine || name === undefined) return engine;
    const choices = ENGINES.map((each) => `"${each}"`).join(", ");
    throw this.#fault("engine", `engine must be one of ${choices}.${didYouMean(name, ENGINES)}`);
  }

  #text(key: string, scope: Scope | undefined): string | undefined {
    const value = this.#value(key, scope);
    if (value === null) return undefined;
    if (!isText(value)) throw this.#fault(key, `${key} must be a string.`);
    if (value === "") throw this.#fault(key, `${key} must not be empty.`);
    return asString(value);
  }

  #textsIn(value: Value, key: string, expected: string): string[] {
    if (value instanceof Sequence && value.items.every(isText)) return value.items.map((item) => asString(item));
    throw this.#fault(key, `${key} must be ${expected}.`);
  }

  /** Null if the block does not have the key. */
  #value(key: string, scope: Scope | undefined): Value {
    const attribute = findAttribute(this.block.body, key);
    if (!attribute) return null;
    if (attribute.expression.kind === "literal") return attribute.expression.value;
    const run = new Evaluation({ strict: true, functions: true, files: this.files, budget: this.budget });
    run.globals = NO_GLOBALS;
    const value = evaluateAttribute(run, attribute, scope);
    run.finish();
    return value;
  }

  #fault(key: string, message: string, hint?: string): HlxError {
    return new HlxError("invalid", message, { line: this.lineOf(key), hint });
  }
}

function isText(value: Value): boolean {
  return typeof value === "string" || isNumber(value);
}
