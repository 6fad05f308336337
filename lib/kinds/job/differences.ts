// Compares two jobs value by value. It knows nothing of what a job may hold, so it covers every field of every Nomad.
import { isRecord } from "../../core/data.ts";

export type Json = Record<string, unknown>;

/** One step from a job down to a value. */
export type Step =
  | { type: "field"; name: string }
  | { type: "key"; name: string }
  /** `value` is the item itself, and `siblings` are the items of the list on each side. */
  | { type: "item"; index: number; value: unknown; siblings: [live: unknown[], wanted: unknown[]] }
  | { type: "order" };

/** A place where two jobs differ. A side is undefined or null where it has nothing. */
export interface Difference {
  path: Step[];
  live: unknown;
  wanted: unknown;
}

export function differences(live: unknown, wanted: unknown, path: Step[] = []): Difference[] {
  if (live === wanted) return [];
  if (Array.isArray(live) && Array.isArray(wanted)) return listDifferences(live, wanted, path);
  if (isRecord(live) && isRecord(wanted)) return objectDifferences(live, wanted, path);

  const present = live ?? wanted;
  if (isMissing(present)) return [];
  const isOneSided = isMissing(live) || isMissing(wanted);
  // Go stores a field that is not set as zero. In a map or a list, a zero is a value like any other.
  if (isOneSided && path.at(-1)?.type === "field") {
    if (isZero(present)) return [];
    if (Array.isArray(present)) return listDifferences(listed(live), listed(wanted), path);
  }
  return [{ path, live, wanted }];
}

function objectDifferences(live: Json, wanted: Json, path: Step[]): Difference[] {
  const type = isMap({ ...live, ...wanted }) ? "key" : "field";
  return Object.keys({ ...wanted, ...live }).flatMap((name) =>
    differences(live[name], wanted[name], [...path, { type, name }]),
  );
}

/** Order always counts. Items are matched by name where they can be, only so that the result reads well. */
function listDifferences(live: unknown[], wanted: unknown[], path: Step[]): Difference[] {
  const compare = (old: unknown, now: unknown, index: number): Difference[] =>
    differences(old, now, [...path, { type: "item", index, value: now ?? old, siblings: [live, wanted] }]);

  const [liveNames, wantedNames] = [distinctNames(live), distinctNames(wanted)];
  if (liveNames && wantedNames) {
    const names = [...new Set([...wantedNames, ...liveNames])];
    const found = names.flatMap((name, index) =>
      compare(live[liveNames.indexOf(name)], wanted[wantedNames.indexOf(name)], index),
    );
    const liveOrder = liveNames.filter((name) => wantedNames.includes(name));
    const wantedOrder = wantedNames.filter((name) => liveNames.includes(name));
    if (liveOrder.every((name, index) => name === wantedOrder[index])) return found;
    return [...found, { path: [...path, { type: "order" }], live: liveOrder, wanted: wantedOrder }];
  }

  // Without their common end, an item added or removed in the middle does not seem to shift all that follow it.
  const [old, now] = [[...live], [...wanted]];
  const isOfBlocks = [...old, ...now].some(isRecord);
  if (isOfBlocks && old.length !== now.length) {
    while (old.length > 0 && now.length > 0 && differences(old.at(-1), now.at(-1)).length === 0) {
      old.pop();
      now.pop();
    }
  }
  const longer = old.length > now.length ? old : now;
  return longer.flatMap((_, index) => compare(old[index], now[index], index));
}

function distinctNames(items: unknown[]): string[] | undefined {
  const names = items.map((item) => record(item).Name).filter((name): name is string => Boolean(name));
  return new Set(names).size === items.length ? names : undefined;
}

const GO_FIELD_NAME = /^[A-Z][A-Za-z0-9]*$/;

/** JSON does not tell a Go map from a Go struct, but a struct has only exported names, and seldom only strings. */
export function isMap(object: Json): boolean {
  const hasOwnKeys = Object.keys(object).some((name) => !GO_FIELD_NAME.test(name));
  return hasOwnKeys || Object.values(object).every((value) => typeof value === "string");
}

export function isMissing(value: unknown): value is null | undefined {
  return value === null || value === undefined;
}

/** What Go holds in a field that was never set. */
export function isZero(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isRecord(value) ? Object.keys(value).length === 0 : !value;
}

/** Every plain value below `value`, with the name of the field or key that holds it. */
export function leavesOf(value: unknown, name = ""): [name: string, value: unknown][] {
  if (Array.isArray(value)) return value.flatMap((each) => leavesOf(each, name));
  if (isRecord(value)) return Object.entries(value).flatMap(([key, each]) => leavesOf(each, key));
  return isMissing(value) ? [] : [[name, value]];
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
