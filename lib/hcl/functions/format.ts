import { asBool, asInteger, asNumber, asString, stringList } from "../convert.ts";
import type { Evaluation } from "../evaluation.ts";
import { invalid, unsupported } from "../fault.ts";
import { encodeJson } from "../json.ts";
import { graphemes, normalize } from "../text.ts";
import { checkLength, isNumber, Sequence, type Value, weightOf } from "../value.ts";

const VERB = /%(?:%|([#0+ -]*)([1-9]\d*)?(?:\.(\d*))?(?:\[([1-9]\d*)\])?([a-zA-Z])|)/g;
const RADIXES: Record<string, number> = { b: 2, o: 8, d: 10, x: 16, X: 16 };

interface Verb {
  letter: string;
  flags: string;
  width: number;
  precision: number | undefined;
}

export function format(template: string, args: Value[]): string {
  let next = 0;
  let used = 0;
  let length = 0;
  const result = template.replace(
    VERB,
    (match, flags: string, width?: string, precision?: string, position?: string, letter?: string) => {
      if (match === "%%") return "%";
      if (letter === undefined) invalid("The format has a % that starts no verb");
      if (position !== undefined) next = Number(position) - 1;
      const value = args[next++];
      if (value === undefined) invalid("The format needs more arguments");
      used = Math.max(used, next);
      const verb: Verb = {
        letter,
        flags,
        width: Number(width ?? 0),
        precision: precision === undefined ? undefined : Number(precision),
      };
      checkLength(verb.width + (verb.precision ?? 0));
      const text = formatValue(verb, value);
      length += text.length;
      checkLength(length);
      return text;
    },
  );
  return used < args.length ? invalid("The format does not use all its arguments") : result;
}

export function formatList(run: Evaluation, template: string, args: Value[]): Value {
  const lengths = new Set(args.flatMap((argument) => (argument instanceof Sequence ? [argument.items.length] : [])));
  if (lengths.size > 1) invalid("The lists must have the same length");
  const [length = 1] = lengths;
  const rows = Array.from({ length }, (_, at) => {
    const row = args.map((argument) => (argument instanceof Sequence ? (argument.items[at] ?? null) : argument));
    const text = normalize(format(template, row));
    run.charge(weightOf(text) + weightOf(template) + row.length);
    return text;
  });
  return stringList(rows);
}

function formatValue(verb: Verb, value: Value): string {
  const { letter, flags, precision } = verb;
  switch (letter) {
    case "v":
      if (flags.includes("#")) return pad(verb, encodeJson(value));
      if (typeof value === "string") return pad(verb, value);
      return pad(verb, isNumber(value) ? general(asNumber(value)) : encodeJson(value));
    case "t":
      return String(asBool(value));
    case "s":
    case "q": {
      const text = precision ? graphemes(asString(value)).slice(0, precision).join("") : asString(value);
      return pad(verb, letter === "q" ? encodeJson(text) : text);
    }
    case "f":
      return padNumber(verb, asNumber(value), fixedPoint(Math.abs(asNumber(value)), precision ?? 6));
    default:
      return formatInteger(verb, value);
  }
}

function formatInteger(verb: Verb, value: Value): string {
  const radix = RADIXES[verb.letter];
  if (radix === undefined && !"eEgG".includes(verb.letter)) invalid("The format has an unknown verb");
  if (radix === undefined || verb.flags.includes("#") || verb.precision !== undefined) unsupported("this format verb");
  const integer = asInteger(value);
  const digits = Math.abs(integer).toString(radix);
  return padNumber(verb, integer, verb.letter === "X" ? digits.toUpperCase() : digits);
}

/** Go's shortest `%g`, which turns to an exponent much sooner than JavaScript does. */
function general(number: number): string {
  const [mantissa, exponent] = number.toExponential().split("e");
  const power = Number(exponent);
  if (power >= -4 && power < 6) return String(number);
  return `${mantissa}e${power < 0 ? "-" : "+"}${String(Math.abs(power)).padStart(2, "0")}`;
}

function fixedPoint(number: number, precision: number): string {
  const decimals = asString(number).split(".")[1] ?? "";
  if (decimals.length <= precision) {
    return precision === 0 ? asString(number) : `${Math.trunc(number)}.${decimals.padEnd(precision, "0")}`;
  }
  // Which way a half goes depends on the last of cty's 512 bits.
  if (decimals.slice(precision) === "5" || precision > 15) unsupported("this rounding");
  return number.toFixed(precision);
}

function pad({ flags, width }: Verb, text: string): string {
  if (width === 0) return text;
  const padding = (flags.includes("0") ? "0" : " ").repeat(Math.max(width - graphemes(text).length, 0));
  return flags.includes("-") ? text + padding : padding + text;
}

function padNumber({ flags, width }: Verb, number: number, digits: string): string {
  const sign = number < 0 ? "-" : (["+", " "].find((flag) => flags.includes(flag)) ?? "");
  if (flags.includes("-")) return (sign + digits).padEnd(width);
  return flags.includes("0") ? sign + digits.padStart(width - sign.length, "0") : (sign + digits).padStart(width);
}
