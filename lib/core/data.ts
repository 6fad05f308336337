export type Data = null | boolean | number | string | Data[] | { [key: string]: Data };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A shallow copy. It is for records whose keys are field names, so `__proto__` is dropped too. */
export function withoutFields<T extends Record<string, unknown>>(record: T, isDropped: (field: string) => boolean): T {
  const copy: Record<string, unknown> = {};
  for (const field of Object.keys(record)) if (field !== "__proto__" && !isDropped(field)) copy[field] = record[field];
  return copy as T;
}
