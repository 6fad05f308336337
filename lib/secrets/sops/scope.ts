import { createHash, type Hash } from "node:crypto";
import { unreadable } from "../errors.ts";
import type { Leaf } from "./tree.ts";
import { macBytes, type Value } from "./value.ts";

export const SELECTORS = [
  "unencrypted_suffix",
  "encrypted_suffix",
  "unencrypted_regex",
  "encrypted_regex",
  "unencrypted_comment_regex",
  "encrypted_comment_regex",
] as const;

/** Which values are encrypted and which the MAC covers, under the names that `.sops.yaml` and the metadata share. */
export type Scope = { [Selector in (typeof SELECTORS)[number]]?: string } & { mac_only_encrypted?: true };

export const DEFAULT_SCOPE: Scope = { unencrypted_suffix: "_unencrypted" };

export function readScope(fields: Record<string, unknown>, name: string): Scope {
  const scope: Scope = {};
  for (const selector of SELECTORS) {
    const value = fields[selector];
    if (typeof value === "string" && value !== "") scope[selector] = value;
  }
  const chosen = Object.keys(scope);
  if (chosen.length > 1) throw unreadable(name, `sets ${chosen.join(" and ")}, but SOPS allows only one`);
  if (chosen.length === 0) Object.assign(scope, DEFAULT_SCOPE);
  if (String(fields.mac_only_encrypted).toLowerCase() === "true") scope.mac_only_encrypted = true;
  return scope;
}

/** Tells whether a leaf is one to encrypt. */
export function selector(scope: Scope, name: string): (leaf: Leaf) => boolean {
  const [setting = "unencrypted_suffix"] = SELECTORS.filter((candidate) => scope[candidate]);
  const wanted = scope[setting] ?? "_unencrypted";
  const pattern = setting.endsWith("regex") ? goRegex(wanted, name) : undefined;
  const matches = (text: string): boolean => (pattern ? pattern.test(text) : text.endsWith(wanted));
  return ({ path, comments, value }) => {
    // A comment that turns encryption off stays readable itself, and so does one that turns it on.
    const own = setting === "unencrypted_comment_regex" && value.type === "comment" ? [value.data.toString()] : [];
    const subjects = setting.includes("comment") ? [...comments, ...own] : path;
    const isSelected = subjects.some(matches);
    return setting.startsWith("encrypted") ? isSelected : !isSelected;
  };
}

const POSIX_CLASSES: Record<string, string> = {
  alnum: "0-9A-Za-z",
  alpha: "A-Za-z",
  digit: "0-9",
  lower: "a-z",
  space: "\\s",
  upper: "A-Z",
  word: "\\w",
};

/** Translates the parts of Go's syntax that JavaScript spells differently. */
export function goRegex(source: string, name: string): RegExp {
  const [prefix = "", flags = ""] = /^\^?\(\?([ims]+)\)/.exec(source) ?? [];
  const body = ((prefix.startsWith("^") ? "^" : "") + source.slice(prefix.length))
    .replace(/\\./g, (escaped) => ({ "\\A": "^", "\\z": "$" })[escaped] ?? escaped)
    .replace(/\[:(\w+):\]/g, (whole: string, kind: string) => POSIX_CLASSES[kind] ?? whole)
    .replaceAll("(?P<", "(?<");
  try {
    return new RegExp(body, /\\p\{/i.test(body) ? `${flags}u` : flags);
  } catch {
    throw unreadable(name, `has a regular expression that hlx cannot read: ${source}`);
  }
}

/** The hash over a file's values, in order. */
export class Mac {
  readonly #hash: Hash = createHash("sha512");
  readonly #onlyEncrypted: boolean;

  constructor(scope: Scope) {
    this.#onlyEncrypted = scope.mac_only_encrypted === true;
    // SOPS starts this kind of MAC differently, so that the setting cannot be switched on afterwards.
    if (this.#onlyEncrypted) this.#hash.update(createHash("sha256").update("sops").digest());
  }

  add(value: Value, encrypted: boolean): void {
    if (value.type !== "comment" && (encrypted || !this.#onlyEncrypted)) this.#hash.update(macBytes(value));
  }

  finish(): string {
    return this.#hash.digest("hex").toUpperCase();
  }
}
