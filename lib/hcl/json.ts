import type { Data } from "../core/data.ts";
import { invalid } from "./fault.ts";
import { formatNumber, type LongNumber, parseNumber } from "./number.ts";
import { fromData, isNumber, Mapping, Sequence, type Value } from "./value.ts";

/** Keeps every digit of a long number. */
export function decodeJson(text: string): Value {
  let data: Data | LongNumber;
  try {
    data = JSON.parse(text, (_key: string, value: unknown, context?: { source?: string }) =>
      typeof value === "number" ? (parseNumber(context?.source ?? "") ?? value) : value,
    );
  } catch {
    // The parser's own message quotes the text.
    return invalid("This is not valid JSON");
  }
  return fromData(data);
}

/** As Go writes JSON: keys sorted, and HTML's special characters escaped. */
export function encodeJson(value: Value): string {
  if (typeof value === "string") {
    return JSON.stringify(value).replace(
      /[<>&\u2028\u2029]/g,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  }
  if (typeof value === "boolean") return String(value);
  if (isNumber(value)) return formatNumber(value);
  if (value instanceof Sequence) return `[${value.items.map(encodeJson).join(",")}]`;
  if (value instanceof Mapping) {
    const members = value.sorted().map(([key, member]) => `${encodeJson(key)}:${encodeJson(member)}`);
    return `{${members.join(",")}}`;
  }
  return "null";
}
