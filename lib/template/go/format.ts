// Go's fmt package.
import { unsupported } from "../../hcl/fault.ts";
import { checkDepth, checkSize, joinBounded } from "../budget.ts";
import { toBytes } from "./bytes.ts";
import { formatFloat } from "./format-float.ts";
import { isCodePoint, quote } from "./strconv.ts";
import { ANY, GoList, GoMap, GoObject, type GoValue, integerOf, isNil, SizedInt, typeOf } from "./value.ts";

interface Verb {
  letter: string;
  flags: string;
  width?: number;
  precision?: number;
}

const PLAIN: Verb = { letter: "v", flags: "" };
const DIRECTIVE = /%([-+# 0]*)(?:\[(\d+)\])?(\*|\d+)?(?:(\.)(?:\[(\d+)\])?(\*|\d+)?)?(?:\[(\d+)\])?(.?)/gsu;
/** Go's own bound on a width or a precision. */
const MAX_WIDTH = 1_000_000;
const BASES: Record<string, number> = { v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 };
const BASE_PREFIXES: Record<string, string> = { b: "0b", o: "0", x: "0x", X: "0X" };

/** As `%v` prints it. */
export function show(value: GoValue): string {
  if (typeof value === "string") return value;
  return typeof value === "bigint" ? String(value) : formatValue(value, PLAIN, 0);
}

/** A space goes between two values if neither is a string. */
export function sprint(values: GoValue[]): string {
  return joinBounded(values.entries(), "", ([at, value]) => {
    const isSpaced = at > 0 && typeof value !== "string" && typeof values[at - 1] !== "string";
    return isSpaced ? ` ${show(value)}` : show(value);
  });
}

/** As in Go, a verb that does not fit its value is no error: it prints as `%!d(string=text)`. */
export function sprintf(format: string, values: GoValue[]): string {
  let next = 0;
  let isReordered = false;
  let length = 0;

  const formatDirective = (parts: (string | undefined)[]): string => {
    const [flags = "", widthIndex, width, dot, precisionIndex, precision, index, letter = ""] = parts;
    const verb: Verb = { letter, flags };
    let complaints = "";
    let isBadIndex = false;
    const jumpTo = (position: string | undefined): void => {
      if (position === undefined) return;
      isReordered = true;
      if (Number(position) >= 1 && Number(position) <= values.length) next = Number(position) - 1;
      else isBadIndex = true;
    };
    const readNumber = (written: string, complaint: string): number | undefined => {
      const size = written === "*" ? Number(next < values.length ? integerOf(values[next++]) : undefined) : +written;
      if (Math.abs(size) <= MAX_WIDTH) return size;
      complaints += complaint;
      return undefined;
    };

    jumpTo(widthIndex);
    if (width) verb.width = readNumber(width, "%!(BADWIDTH)");
    if (verb.width && verb.width < 0) Object.assign(verb, { width: -verb.width, flags: `${flags}-` });
    jumpTo(precisionIndex);
    if (dot) verb.precision = readNumber(precision ?? "0", "%!(BADPREC)");
    if (verb.precision && verb.precision < 0) {
      verb.precision = undefined;
      complaints += "%!(BADPREC)";
    }
    jumpTo(index);
    if (letter === "") return `${complaints}%!(NOVERB)`;
    if (letter === "%") return `${complaints}%`;
    if (isBadIndex) return `${complaints}%!${letter}(BADINDEX)`;
    if (next >= values.length) return `${complaints}%!${letter}(MISSING)`;
    return complaints + formatValue(values[next++], verb, 0);
  };

  const text = format.replace(DIRECTIVE, (_, ...parts: (string | undefined)[]) => {
    const formatted = formatDirective(parts);
    length += formatted.length;
    checkSize(length);
    return formatted;
  });
  if (isReordered || next >= values.length) return text;
  const describe = (value: GoValue): string => (isNil(value) ? "<nil>" : `${typeOf(value)}=${show(value)}`);
  return `${text}%!(EXTRA ${joinBounded(values.slice(next), ", ", describe)})`;
}

function formatValue(value: GoValue, verb: Verb, depth: number): string {
  checkDepth(depth);
  const { letter } = verb;
  if (letter === "T") return pad(truncate(typeOf(value), isNil(value) ? PLAIN : verb), verb);
  if (letter === "p") unsupported("the verb %p");
  if (isNil(value)) {
    if (depth > 0) return isGoSyntax(verb) ? `${ANY}(nil)` : "<nil>";
    return letter === "v" ? pad("<nil>", verb) : `%!${letter}(<nil>)`;
  }
  if (value instanceof GoList || value instanceof GoMap) return formatCollection(value, verb, depth + 1);
  return (
    formatScalar(value, verb) ?? `%!${letter}(${typeOf(value)}=${formatScalar(value, { ...verb, letter: "v" }, false)})`
  );
}

function isGoSyntax({ letter, flags }: Verb): boolean {
  return letter === "v" && flags.includes("#");
}

function formatCollection(value: GoList | GoMap, verb: Verb, depth: number): string {
  const member = (item: GoValue): string => formatValue(item, verb, depth);
  const separator = isGoSyntax(verb) ? ", " : " ";
  const members =
    value instanceof GoList
      ? joinBounded(value.items, separator, member)
      : joinBounded(value.sorted(), separator, ([key, item]) => `${member(key)}:${member(item)}`);
  if (!isGoSyntax(verb)) return value instanceof GoList ? `[${members}]` : `map[${members}]`;
  return typeOf(value) + (value instanceof GoList && value.isNil ? "(nil)" : `{${members}}`);
}

/** Undefined if the verb does not apply. With `%v`, the flags `+` and `#` choose a notation and not a sign or prefix. */
function formatScalar(value: GoValue, given: Verb, isOwnVerb = true): string | undefined {
  const isPlain = given.letter === "v" && isOwnVerb;
  const verb = isPlain && given.flags ? { ...given, flags: given.flags.replace(/[+#]/g, "") } : given;
  const wantsSyntax = isOwnVerb && isGoSyntax(given);
  if (typeof value === "boolean") return "tv".includes(verb.letter) ? pad(String(value), verb) : undefined;
  if (typeof value === "string") return formatString(value, wantsSyntax ? { ...verb, letter: "q" } : verb);
  if (typeof value === "number") return formatNumber(value, verb);
  if (value instanceof GoObject && "vsqxX".includes(verb.letter)) return formatString(String(value), verb);
  const integer = integerOf(value);
  const isHex = wantsSyntax && value instanceof SizedInt && value.type !== "int64";
  if (integer === undefined) return undefined;
  return formatInteger(integer, isHex ? { ...verb, letter: "x", flags: `${verb.flags}#` } : verb);
}

function formatString(text: string, verb: Verb): string | undefined {
  const { letter, flags, precision } = verb;
  if (letter === "v" || letter === "s") return pad(truncate(text, verb), verb);
  if (letter === "q") {
    const kept = truncate(text, verb);
    const isRaw = flags.includes("#") && !/[`\ufeff\p{Cs}]|[^\t -~\u0080-\u{10ffff}]/u.test(kept);
    return pad(isRaw ? `\`${kept}\`` : quote(kept, '"', flags.includes("+")), verb);
  }
  if (letter !== "x" && letter !== "X") return undefined;
  const hex = toBytes(text).subarray(0, precision).toString("hex");
  const groups = hex.match(flags.includes(" ") ? /../g : /.+/g) ?? [];
  const spelt = groups.map((group) => (flags.includes("#") ? `0x${group}` : group)).join(" ");
  return pad(letter === "X" ? spelt.toUpperCase() : spelt, verb);
}

function formatInteger(value: bigint, verb: Verb): string | undefined {
  const { letter, flags, width, precision } = verb;
  if (letter === "c" || letter === "q") {
    const character = String.fromCodePoint(isCodePoint(Number(value)) ? Number(value) : 0xfffd);
    return pad(letter === "c" ? character : quote(character, "'", flags.includes("+")), verb);
  }
  const unpadded = { ...verb, flags: flags.replaceAll("0", "") };
  if (letter === "U") {
    const hex = BigInt.asUintN(64, value).toString(16).toUpperCase();
    return pad(`U+${hex.padStart(Math.max(precision ?? 4, 4), "0")}`, unpadded);
  }
  const base = BASES[letter];
  if (base === undefined) return undefined;
  if (precision === 0 && value === 0n) return pad("", unpadded);

  const sign = signOf(value < 0n, flags);
  const least = precision ?? (padsWithZeros(verb) ? (width ?? 0) - sign.length : 0);
  const digits = (value < 0n ? -value : value).toString(base).padStart(least, "0");
  const hasPrefix = flags.includes("#") && !(letter === "o" && digits.startsWith("0"));
  const prefix = letter === "O" ? "0o" : hasPrefix ? (BASE_PREFIXES[letter] ?? "") : "";
  return pad(sign + prefix + (letter === "X" ? digits.toUpperCase() : digits), unpadded);
}

function formatNumber(value: number, verb: Verb): string | undefined {
  const { letter, flags, width = 0 } = verb;
  if ("bxX".includes(letter)) unsupported(`the verb %${letter} for a float`);
  const style = letter === "v" ? "g" : letter.toLowerCase();
  if (style !== "e" && style !== "f" && style !== "g") return undefined;
  if (flags.includes("#")) unsupported("the flag # for a float");
  const sign = signOf(value < 0 || Object.is(value, -0), flags);
  if (!Number.isFinite(value)) {
    const name = Number.isNaN(value) ? `${sign}NaN` : `${sign || "+"}Inf`;
    return pad(name, { ...verb, flags: flags.replaceAll("0", "") });
  }
  const digits = formatFloat(Math.abs(value), style, verb.precision ?? (style === "g" ? undefined : 6));
  const cased = letter === "E" || letter === "G" ? digits.toUpperCase() : digits;
  return padsWithZeros(verb) ? sign + cased.padStart(width - sign.length, "0") : pad(sign + cased, verb);
}

function signOf(isNegative: boolean, flags: string): string {
  if (isNegative) return "-";
  if (flags.includes("+")) return "+";
  return flags.includes(" ") ? " " : "";
}

function padsWithZeros({ flags }: Verb): boolean {
  return flags.includes("0") && !flags.includes("-");
}

function truncate(text: string, { precision }: Verb): string {
  return precision === undefined ? text : [...text].slice(0, precision).join("");
}

function pad(text: string, verb: Verb): string {
  if (!verb.width) return text;
  const padding = (padsWithZeros(verb) ? "0" : " ").repeat(Math.max(verb.width - [...text].length, 0));
  return verb.flags.includes("-") ? text + padding : padding + text;
}
