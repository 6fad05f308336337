import { isRecord } from "../../core/data.ts";
import { canonical } from "../../core/digest.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import { Masker } from "../../secrets/mask.ts";
import { HIDDEN } from "../../secrets/secret.ts";

/** Past this many edits a line diff is slow to find and no help to read. */
const MAX_EDITS = 2000;

/** Whether a line of a value comes from a secret. */
export type LineTest = (line: string) => boolean;

export interface SecretLines {
  before: LineTest;
  after: LineTest;
}

const NO_SECRET_LINES: SecretLines = { before: () => false, after: () => false };

/** The entry for one field, masked. Undefined on a side means that the field is not there. */
export function fieldDiff(
  path: string[],
  before: string | undefined,
  after: string | undefined,
  masker: Masker,
  isSecret: SecretLines = NO_SECRET_LINES,
): DiffEntry {
  const op = opOf(before, after);
  if (before?.includes("\n") || after?.includes("\n")) {
    const isAllSecret = (text = "", test: LineTest): boolean => text.split("\n").every((line) => !line || test(line));
    const hasText = `${before ?? ""}${after ?? ""}`.trim() !== "";
    if (hasText && isAllSecret(before, isSecret.before) && isAllSecret(after, isSecret.after))
      return hiddenDiff(path, before, after);
    return { path, op, lines: lineDiff(before ?? "", after ?? "", masker, isSecret) };
  }
  if ((before && isSecret.before(before)) || (after && isSecret.after(after))) return hiddenDiff(path, before, after);
  const name = path.at(-1) ?? "";
  const [old, now] = [before && masker.field(name, before), after && masker.field(name, after)];
  // What a secret replaces was most likely a secret too, and nobody knows that value any more.
  const replacesSecret = after !== undefined && before !== undefined && masker.known(after) !== after;
  const differsOnlyWhereMasked = old === now;
  return replacesSecret || differsOnlyWhereMasked ? hiddenDiff(path, before, after) : { path, op, old, new: now };
}

export function hiddenDiff(path: string[], before: unknown, after: unknown): DiffEntry {
  return { path, op: opOf(before, after), sensitive: true };
}

/** For an object from an encrypted file, any of whose values may be secret. */
export function withoutValues(diff: DiffEntry[]): DiffEntry[] {
  return diff.map(({ path, op }) => ({ path, op, sensitive: true }));
}

function opOf(before: unknown, after: unknown): DiffEntry["op"] {
  if (before === undefined) return "add";
  return after === undefined ? "remove" : "change";
}

/** Lines are compared in the clear and shown masked, so a changed secret still shows as a changed line. */
function lineDiff(before: string, after: string, masker: Masker, isSecret: SecretLines): string[] {
  const { structuredPatch } = require("diff") as typeof import("diff");
  const ended = (text: string): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);
  const patch = structuredPatch("", "", ended(before), ended(after), "", "", { context: 2, maxEditLength: MAX_EDITS });
  if (!patch) return ["@@ too many changed lines to show @@"];
  if (patch.hunks.length === 0) return ["@@ only the final newline differs @@"];
  const [old, now] = [masker.text(before).split("\n"), masker.text(after).split("\n")];
  return patch.hunks.flatMap((hunk) => {
    let [oldAt, newAt] = [hunk.oldStart - 1, hunk.newStart - 1];
    // A new line holds a known secret that `isSecret` did not trace. Any removed line may then hold the secret that
    // it replaces, whose value nobody knows any more, so all of them are hidden.
    const gainsUntracedSecret = hunk.lines.some(
      (line) => line.startsWith("+") && !isSecret.after(line.slice(1)) && masker.known(line) !== line,
    );
    const lines = hunk.lines.map((line) => {
      const sign = line[0];
      if (sign !== "+") oldAt++;
      if (sign !== "-") newAt++;
      const text = line.slice(1);
      const wasSecret = sign !== "+" && isSecret.before(text);
      const isNowSecret = sign !== "-" && isSecret.after(text);
      if (text !== "" && (wasSecret || isNowSecret)) return `${sign}${HIDDEN}`;
      if (sign !== "-") return `${sign}${now[newAt - 1] ?? ""}`;
      return `-${gainsUntracedSecret ? HIDDEN : (old[oldAt - 1] ?? "")}`;
    });
    return [`@@ line ${Math.max(1, hunk.newStart)} @@`, ...lines];
  });
}

/** Nomad spells "not set" in several ways. Without any of them, equal objects compare equal. */
export function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutEmpty) : undefined;
  if (!isRecord(value)) return value || undefined;
  const entries = Object.entries(value).flatMap(([key, each]) => {
    // A key of `Meta` is the user's own, and is stored even with an empty value.
    const hasUsersKeys = key === "Meta" && isRecord(each) && Object.keys(each).length > 0;
    const kept = hasUsersKeys ? each : withoutEmpty(each);
    return kept === undefined ? [] : [[key, kept]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The differences between two plain values, field by field. */
export function valueDiff(before: unknown, after: unknown, masker: Masker, path: string[] = []): DiffEntry[] {
  const [old, now] = path.length === 0 ? [withoutEmpty(before), withoutEmpty(after)] : [before, after];
  if (canonical(old) === canonical(now)) return [];
  // A number that equals some secret is a coincidence, and hiding it would only hint at that secret.
  if ([old, now].every((side) => side === undefined || typeof side === "number"))
    return [fieldDiff(path, textOf(old), textOf(now), new Masker())];
  if (![old, now].every((side) => side === undefined || isRecord(side)))
    return [fieldDiff(path, textOf(old), textOf(now), masker)];
  const [a, b] = [(old ?? {}) as Record<string, unknown>, (now ?? {}) as Record<string, unknown>];
  return Object.keys({ ...b, ...a }).flatMap((key) => valueDiff(a[key], b[key], masker, [...path, key]));
}

function textOf(value: unknown): string | undefined {
  if (Array.isArray(value)) return value.map((each) => (typeof each === "string" ? each : canonical(each))).join(", ");
  if (value === undefined) return undefined;
  return isRecord(value) ? canonical(value) : String(value);
}
