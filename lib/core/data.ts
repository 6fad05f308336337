export type Data = null | boolean | number | string | Data[] | { [key: string]: Data };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
