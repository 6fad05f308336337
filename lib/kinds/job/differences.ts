import { isRecord } from "../../core/data.ts";
import { looksSecret } from "../../secrets/mask.ts";
import type { FieldChange } from "./diff.ts";

export type Json = Record<string, unknown>;

/** Where a block differs, taking zero and unset to be the same. */
export function differences(path: string[], live: unknown, wanted: unknown): FieldChange[] {
  if (Array.isArray(live) || Array.isArray(wanted)) {
    const [old, now] = [list(live), list(wanted)];
    return (old.length > now.length ? old : now).flatMap((_, at) =>
      differences([...path.slice(0, -1), `${path.at(-1)} ${at + 1}`], old[at], now[at]),
    );
  }
  if (isRecord(live) || isRecord(wanted)) {
    // A field that the stored block lacks is one that this Nomad does not know, and would drop again.
    return Object.keys(isRecord(live) ? live : record(wanted)).flatMap((key) =>
      differences([...path, key], record(live)[key], record(wanted)[key]),
    );
  }
  // Nomad stores what is not set as zero.
  if (live === wanted || (!live && !wanted)) return [];
  return [{ path, before: textOf(live), after: textOf(wanted) }];
}

function textOf(value: unknown): string | undefined {
  return value === null || value === undefined ? undefined : String(value);
}

/** Where a value differs in any way. `secret` is for one that follows a flag such as `--password`. */
export function exactDifferences(path: string[], live: unknown, wanted: unknown, secret = false): FieldChange[] {
  const sides = [live, wanted].filter((side) => side !== null && side !== undefined);
  if (sides.length === 0 || live === wanted) return [];
  if (!sides.some((side) => typeof side === "object")) {
    const show = textOf(live) === textOf(wanted) ? JSON.stringify : textOf;
    return [{ path, before: show(live), after: show(wanted), secret }];
  }
  const [old, now] = [Object(live ?? {}) as Json, Object(wanted ?? {}) as Json];
  const isList = sides.some(Array.isArray);
  const changes = Object.keys({ ...old, ...now }).flatMap((key) => {
    if (!isList) return exactDifferences([...path, key], old[key], now[key]);
    const flags = [old, now].map((side) => String(side[Number(key) - 1]));
    const followsFlag = flags.some((flag) => flag.startsWith("-") && looksSecret(flag));
    return exactDifferences([...path.slice(0, -1), `${path.at(-1)}[${key}]`], old[key], now[key], followsFlag);
  });
  // An empty list or map has nothing below it to show that it came or went.
  const empty = (side: unknown): string | undefined => (side ? (isList ? "[]" : "{}") : undefined);
  return changes.length === 0 && sides.length === 1 ? [{ path, before: empty(live), after: empty(wanted) }] : changes;
}

export function listed(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function record(value: unknown): Json {
  return isRecord(value) ? value : {};
}

export function list(value: unknown): Json[] {
  return listed(value).map(record);
}
