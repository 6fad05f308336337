import { matchesGlob } from "../../core/address.ts";

/** OpenSSH's pattern lists: one pattern must match, and none that starts with `!` may. Case counts. */
export function matchesPatterns(patterns: string[], name: string): boolean {
  const matches = (pattern: string): boolean => matchesGlob(pattern, name);
  if (patterns.some((pattern) => pattern.startsWith("!") && matches(pattern.slice(1)))) return false;
  return patterns.some((pattern) => !pattern.startsWith("!") && matches(pattern));
}
