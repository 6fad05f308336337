// Go's encoding/json.
import { invalid } from "../../hcl/fault.ts";
import { checkDepth, joinBounded } from "../budget.ts";
import { GoList, GoMap, GoObject, type GoValue, isNil, SizedInt } from "./value.ts";

interface Style {
  indent?: string;
  /** Leave `<`, `>` and `&` as they are. */
  isRaw?: boolean;
}

export function encodeJson(value: GoValue, style: Style = {}, depth = 0): string {
  checkDepth(depth);
  if (isNil(value) || (value instanceof GoList && value.isNil)) return "null";
  if (typeof value === "string") return encodeString(value, style);
  if (typeof value === "number" && !Number.isFinite(value)) invalid("JSON has no infinity and no NaN");
  if (typeof value !== "object") return Object.is(value, -0) ? "-0" : String(value);
  if (value instanceof SizedInt) return String(value.value);
  if (value instanceof GoObject) return encodeJson(value.marshal(), style, depth);

  const lineAt = (level: number): string => (style.indent ? `\n${style.indent.repeat(level)}` : "");
  const inner = lineAt(depth + 1);
  const member = (item: GoValue): string => encodeJson(item, style, depth + 1);
  const wrap = (open: string, members: string, close: string): string =>
    members === "" ? open + close : open + inner + members + lineAt(depth) + close;
  if (value instanceof GoList) return wrap("[", joinBounded(value.items, `,${inner}`, member), "]");
  if (value.key !== "string") invalid(`JSON cannot hold a ${value.type}`);
  const colon = style.indent ? ": " : ":";
  const entries = joinBounded(value.sorted(), `,${inner}`, ([key, item]) => member(key) + colon + member(item));
  return wrap("{", entries, "}");
}

function encodeString(text: string, { isRaw }: Style): string {
  const escapeByCode = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const quoted = JSON.stringify(text).replace(isRaw ? /[\u2028\u2029]/g : /[<>&\u2028\u2029]/g, escapeByCode);
  return text.isWellFormed() ? quoted : quoted.replace(/\\\\|\\udc../g, (each) => (each[1] === "u" ? "\\ufffd" : each));
}

/** Every number becomes a float, as in Go. */
export function decodeJson(text: string): GoValue {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    invalid("The text is not valid JSON");
  }
  return fromJson(data, 0);
}

function fromJson(data: unknown, depth: number): GoValue {
  checkDepth(depth);
  if (Array.isArray(data)) return new GoList(data.map((item) => fromJson(item, depth + 1)));
  if (typeof data !== "object" || data === null) return data as GoValue;
  return new GoMap(new Map(Object.entries(data).map(([key, item]) => [key, fromJson(item, depth + 1)])));
}
