import { isRecord } from "./data.ts";

/** 128 bits of SHA-256 over the parts. Each part's length goes in too, so that no two lists collide. */
export function digestOf(...parts: (string | Uint8Array)[]): string {
  return digestOfAll(parts);
}

/** The same, for more parts than a call can take. */
export function digestOfAll(parts: (string | Uint8Array)[]): string {
  const hasher = new Bun.CryptoHasher("sha256");
  for (const part of parts) hasher.update(`${part.length}:`).update(part);
  return hasher.digest("base64url").slice(0, 22);
}

/** Each guess takes 128 MB and a good part of a second. */
const SCRYPT = { N: 2 ** 17, r: 8, p: 1, maxmem: 2 ** 28 };

/** A password's hash, for text that has a part which must not be guessed. */
export function slowDigestOf(text: string, salt: string): string {
  const { scryptSync } = require("node:crypto") as typeof import("node:crypto");
  return scryptSync(text, salt, 16, SCRYPT).toString("base64url");
}

/** JSON with sorted keys: equal values give equal text. */
export function canonical(value: unknown): string {
  return JSON.stringify(sorted(value));
}

/** A replacer function would do the same at several times the cost, and this runs on every job of a full plan. */
function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isRecord(value)) return value;
  // An object with no prototype is slower to fill and to print, so only a key that needs one gets one.
  const copy: Record<string, unknown> = Object.hasOwn(value, "__proto__") ? Object.create(null) : {};
  for (const key of Object.keys(value).sort()) copy[key] = sorted(value[key]);
  return copy;
}
