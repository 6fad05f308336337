import { formatNumber } from "./number.ts";
import { isNumber, Mapping, Sequence, type Value } from "./value.ts";

const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\" };

/** Writes a value as HCL on one line. Sets and lists come out as tuples, and unknown values as null. */
export function writeLiteral(value: Value): string {
  if (typeof value === "string") return quote(value);
  if (typeof value === "boolean") return String(value);
  if (isNumber(value)) return formatNumber(value);
  if (value instanceof Sequence) return `[${value.items.map(writeLiteral).join(", ")}]`;
  if (value instanceof Mapping) {
    const entries = value.sorted().map(([key, member]) => `${quote(key)} = ${writeLiteral(member)}`);
    return `{${entries.join(", ")}}`;
  }
  return "null";
}

export function quote(text: string): string {
  const escaped = text.replace(/["\\\p{Cc}\u2028\u2029\ufeff]|[$%]{1,2}\{/gu, (match) => {
    if (!match.endsWith("{")) return SHORT_ESCAPES[match] ?? escapeCode(match);
    // Doubling the sign is ambiguous after another sign, so there it is spelled by its code.
    return match.length === 2 ? match.charAt(0) + match : `${match.charAt(0)}${escapeCode(match.charAt(1))}{`;
  });
  return `"${escaped}"`;
}

function escapeCode(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
