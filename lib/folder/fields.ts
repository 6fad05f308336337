import { type Data, isRecord } from "../core/data.ts";
import { parseDuration } from "../core/duration.ts";
import { HlxError } from "../core/error.ts";
import { throwAll } from "../core/finding.ts";
import { didYouMean, listOf } from "../core/words.ts";
import type { Tree } from "../hcl/tree.ts";
import { treeOf } from "../hcl/tree.ts";

/** Nomad's CLI matches keys loosely, so `PluginID` in JSON is `plugin_id`. */
function loose(key: string): string {
  return key.toLowerCase().replaceAll("_", "");
}

/** A scalar as Nomad's CLI turns it into a string: `true` becomes "1". */
function weakString(value: Data | undefined): string | undefined {
  if (typeof value === "boolean") return value ? "1" : "0";
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

/** Reads typed values from a block. It collects faults, without quoting values, until `finish` throws them all. */
export class Fields {
  readonly #asked = new Set<string>();
  readonly #children: Fields[] = [];

  constructor(
    readonly tree: Tree,
    private readonly faults: HlxError[] = [],
  ) {}

  get label(): string {
    if (this.tree.labels.length !== 1)
      this.fault(`A ${this.tree.type} block needs one name: ${this.tree.type} "NAME" { … }`);
    return this.tree.labels[0] ?? "";
  }

  has(name: string): boolean {
    return this.#key(name) in this.tree.attributes || this.#trees(name).length > 0;
  }

  lineOf(name: string): number {
    return this.tree.lines[this.#key(name)] ?? this.#trees(name)[0]?.line ?? this.tree.line;
  }

  /** Notes a fault at the line of the key `name`. It returns undefined, so that it can stand in for a bad value. */
  fault(message: string, name = "", hint?: string): undefined {
    this.faults.push(new HlxError("invalid", message, { line: this.lineOf(name), hint }));
  }

  raw(name: string): Data | undefined {
    this.#asked.add(name);
    return this.tree.attributes[this.#key(name)] ?? undefined;
  }

  string(name: string): string | undefined {
    const value = this.raw(name);
    if (value === undefined && this.#trees(name).length === 0) return undefined;
    return weakString(value) ?? this.fault(`${name} must be a string.`, name);
  }

  required(name: string): string {
    const value = this.string(name);
    if (value) return value;
    // A key that is there without a value depends on a file that is still encrypted.
    const isEncrypted = this.has(name) && this.tree.attributes[this.#key(name)] === undefined;
    if (!isEncrypted) this.fault(`${name} is required.`, name);
    return "";
  }

  oneOf<T extends string>(name: string, allowed: readonly T[]): T | undefined {
    const value = this.string(name);
    if (value === undefined || allowed.includes(value as T)) return value as T | undefined;
    const choices = allowed.map((each) => `"${each}"`).join(", ");
    return this.fault(`${name} must be one of ${choices}.${didYouMean(value, allowed)}`, name);
  }

  boolean(name: string): boolean | undefined {
    const value = this.raw(name);
    if (value === undefined || typeof value === "boolean") return value;
    if (value === "true" || value === "false") return value === "true";
    return this.fault(`${name} must be true or false.`, name);
  }

  /** Milliseconds. */
  duration(name: string): number | undefined {
    const text = this.string(name);
    if (text === undefined) return undefined;
    return parseDuration(text) ?? this.fault(`${name} must be a duration such as "30m" or "24h".`, name);
  }

  strings(name: string): string[] | undefined {
    const value = this.raw(name);
    if (value === undefined) return undefined;
    const texts = Array.isArray(value) ? value.map(weakString) : [undefined];
    return texts.every((text) => text !== undefined) ? texts : this.fault(`${name} must be a list of strings.`, name);
  }

  /** `name = { … }` or `name { … }`, with repeated blocks merged. */
  record(name: string): Record<string, Data | undefined> | undefined {
    const value = this.raw(name);
    if (isRecord(value)) return value;
    const trees = this.#trees(name);
    if (value !== undefined) return this.fault(`${name} must be a map.`, name);
    const nested = trees.flatMap((tree) => tree.blocks.map((block): [string, Data] => [block.type, {}]));
    const entries = [...trees.flatMap((tree) => Object.entries(tree.attributes)), ...nested];
    return trees.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  stringMap(name: string): Record<string, string> | undefined {
    const record = this.record(name);
    const text = ([key, value]: [string, Data | undefined]): [string, string] => [
      key,
      weakString(value ?? "") ?? this.fault(`${name}.${key} must be a string.`, name) ?? "",
    ];
    return record && Object.fromEntries(Object.entries(record).map(text));
  }

  blocks(name: string): Fields[] {
    const value = this.raw(name);
    const inline = isRecord(value) ? [{ ...treeOf(value, [], name), line: this.lineOf(name) }] : [];
    const isEmptyList = Array.isArray(value) && value.length === 0;
    if (value !== undefined && !isRecord(value) && !isEmptyList) this.fault(`${name} must be a block.`, name);
    const children = [...this.#trees(name), ...inline].map((tree) => new Fields(tree, this.faults));
    this.#children.push(...children);
    return children;
  }

  block(name: string): Fields | undefined {
    const [first, second] = this.blocks(name);
    second?.fault(`Only one ${name} block is allowed here.`);
    return first;
  }

  /** Keys that nothing asked for, here and in the blocks that were read. */
  unknown(): HlxError[] {
    const known = new Set([...this.#asked].map(loose));
    const keys = new Set([...Object.keys(this.tree.attributes), ...this.tree.blocks.map((block) => block.type)]);
    const where = this.tree.type ? ` in ${this.tree.type}` : "";
    const errors = [...keys]
      .filter((key) => !known.has(loose(key)))
      .map(
        (key) =>
          new HlxError("unknown-key", `Unknown key "${key}"${where}.${didYouMean(key, this.#asked)}`, {
            line: this.lineOf(key),
            hint: `The keys here are ${listOf([...this.#asked].sort(), 30)}.`,
          }),
      );
    return [...errors, ...this.#children.flatMap((child) => child.unknown())];
  }

  /** `lenient` is for Nomad's own formats, where its CLI drops unknown keys. */
  finish(mode: "strict" | "lenient" = "strict"): void {
    throwAll([...(mode === "strict" ? this.unknown() : []), ...this.faults]);
  }

  #key(name: string): string {
    if (name in this.tree.attributes) return name;
    return Object.keys(this.tree.attributes).find((key) => loose(key) === loose(name)) ?? name;
  }

  #trees(name: string): Tree[] {
    return this.tree.blocks.filter((block) => loose(block.type) === loose(name));
  }
}
