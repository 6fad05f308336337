import { isRecord } from "../../core/data.ts";
import { unreadable } from "../errors.ts";
import { lineAt, type Splice, withFinalNewline } from "../text.ts";
import type { Leaf, Tree } from "./tree.ts";
import { literalOf, typed, type Value } from "./value.ts";

const PREFIX = "sops_";

/** To SOPS a value is all that follows the `=`, quotes included, so the line comes back as it was written. */
export function readDotenv(source: string, name: string): Tree {
  const text = withFinalNewline(source);
  const leaves: Leaf[] = [];
  const fields: Record<string, unknown> = Object.create(null);
  const removal: Splice[] = [];
  let comments: string[] = [];
  for (const { 0: whole, index: start } of text.matchAll(/[^\n]*\n/g)) {
    const line = whole.slice(0, -1);
    const end = start + line.length;
    const equals = line.indexOf("=");
    if (line.trim() === "") continue;
    if (line.startsWith("#")) {
      leaves.push(leaf([], typed("comment", line.slice(1)), comments, start + 1, end));
      comments = [...comments, line.slice(1)];
      continue;
    }
    if (equals < 0) throw unreadable(name, "has a line that is not KEY=VALUE", lineAt(text, start));
    const key = line.slice(0, equals);
    const value = line.slice(equals + 1).replaceAll("\\n", "\n");
    if (key.startsWith(PREFIX)) {
      unflatten(fields, key.slice(PREFIX.length), value);
      removal.push({ start, end: end + 1, text: "" });
    } else {
      leaves.push(leaf([key], typed("str", value), comments, start + equals + 1, end));
    }
    comments = [];
  }
  const metadataSource = removal.map(({ start, end }) => text.slice(start, end)).join("");
  return {
    text,
    leaves,
    metadata: removal.length > 0 ? { fields, source: metadataSource, removal } : undefined,
    spellMetadata: (all) =>
      Object.entries(all)
        .flatMap(([key, value]) => flatten(PREFIX + key, value))
        .join(""),
    addMetadata: (lines) => [{ start: text.length, end: text.length, text: lines }],
  };
}

/**
 * Respells what dotenv allows and SOPS does not: indented comments, and quoted values of several lines.
 * SOPS would take a later line of such a value for a key, and leave it in the clear.
 */
export function prepareDotenv(text: string): string {
  const pieces = /^([^#=\n]+=[ \t]*)(?:"((?:[^"\\]|\\[\s\S])*)"|'([^']*)')|^[ \t\r]+(?=#|$)/gm;
  return text.replace(pieces, (whole: string, key?: string, double?: string, single?: string): string => {
    if (key === undefined) return "";
    if (!whole.includes("\n")) return whole;
    // A backslash that ends a line must not join the `\n` that replaces the line break.
    const escaped = double?.replace(/\\[\s\S]/g, (pair) => (pair === "\\\n" ? "\\\\\n" : pair));
    return `${key}"${(escaped ?? single?.replace(/["\\]/g, "\\$&") ?? "").replaceAll("\n", "\\n")}"`;
  });
}

function leaf(path: string[], value: Value, comments: string[], start: number, end: number): Leaf {
  return {
    path,
    value,
    comments,
    writePlain(plain) {
      // A comment cannot stand where a value did, nor the other way round.
      if ((plain.type === "comment") !== (value.type === "comment")) return undefined;
      return [{ start, end, text: literalOf(plain).replaceAll("\n", "\\n") }];
    },
    writeSealed: (ciphertext) => [{ start, end, text: ciphertext }],
  };
}

function flatten(key: string, value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => flatten(`${key}__list_${index}`, item));
  if (isRecord(value)) return Object.entries(value).flatMap(([field, item]) => flatten(`${key}__map_${field}`, item));
  return [`${key}=${String(value).replaceAll("\n", "\\n")}\n`];
}

/** `age__list_0__map_enc` is `age[0].enc`. */
function unflatten(fields: Record<string, unknown>, flatKey: string, value: string): void {
  const [first = "", ...steps] = flatKey.split(/__(?=map_|list_\d{1,3}(?:__|$))/);
  let parent: object = fields;
  let key = first;
  for (const step of steps) {
    const list = step.startsWith("list_");
    let child: unknown = Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;
    if (list && !Array.isArray(child)) child = [];
    if (!list && !isRecord(child)) child = Object.create(null);
    Reflect.set(parent, key, child);
    parent = child as object;
    key = step.slice(step.indexOf("_") + 1);
  }
  Reflect.set(parent, key, value);
}
