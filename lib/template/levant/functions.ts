// The functions of a Levant template. Where Sprig has the same name, Sprig's wins, and Levant's gets a prefix.
import { invalid } from "../../hcl/fault.ts";
import { BUILTINS } from "../go/builtins.ts";
import { toLower, toUpper } from "../go/bytes.ts";
import { type Functions, fn, type GoFunction, refused, variadic } from "../go/function.ts";
import { decodeJson } from "../go/json.ts";
import { fitsInt64, parseDecimalInteger, parseFloat64 } from "../go/strconv.ts";
import { RFC_3339, zoneNamed } from "../go/time.ts";
import { GoList, GoMap, type GoValue, int64, integerOf, SizedInt, typeOf } from "../go/value.ts";
import { formatInZone, now } from "../sprig/dates.ts";
import { SPRIG } from "../sprig/index.ts";
import { countUp, divisor } from "../sprig/numbers.ts";
import { readFile } from "../sprig/outside.ts";
import { replaceAll } from "../sprig/strings.ts";

const timeNow = fn([], (caller) => now(caller).format(RFC_3339));

export const LEVANT_FUNCTIONS: Functions = {
  ...BUILTINS,
  ...SPRIG,
  levantEnv: SPRIG.env as GoFunction,
  levantReplace: fn(["string", "string", "string"], (text, from, to) => replaceAll(text, from, to)),
  fileContents: fn(["string"], (path, caller) => (path === "" ? "" : readFile(path, caller))),
  loop: variadic(["int64"], "int64", (first, [second, extra], caller) => {
    if (extra !== undefined) invalid("Wrong number of arguments: expected 1 or 2");
    const [from, to] = second === undefined ? [0n, first] : [first, second];
    return new GoList(countUp(Number(from), Number(to), 1, caller).map(int64), "int64");
  }),
  parseBool: fn(["string"], (text) => {
    if (/^(1|t|T|true|TRUE|True)$/.test(text)) return true;
    return /^(0|f|F|false|FALSE|False|)$/.test(text) ? false : invalid("The text is not a boolean");
  }),
  parseFloat: fn(["string"], (text) => parseFloat64(text || "0") ?? invalid("The text is not a number")),
  parseInt: fn(["string"], (text) => {
    const value = parseDecimalInteger(text || "0");
    return fitsInt64(value) ? int64(value) : invalid("The text is not an integer");
  }),
  parseUint: fn(["string"], (text) => {
    const value = /^[+-]/.test(text) ? undefined : parseDecimalInteger(text || "0");
    return value !== undefined && value < 2n ** 64n
      ? new SizedInt("uint64", value)
      : invalid("The text is not a count");
  }),
  parseJSON: fn(["string"], (text) => (text === "" ? new GoMap() : decodeJson(text))),
  timeNow,
  timeNowUTC: timeNow,
  timeNowTimezone: fn(["string"], (zone, caller) => {
    if (zone === "") return "";
    return zoneNamed(zone) ? formatInZone(RFC_3339, now(caller), zone, caller) : invalid("The time zone is not known");
  }),
  toLower: fn(["string"], toLower),
  toUpper: fn(["string"], toUpper),
  firstRuneToUpper: fn(["string"], (text) => changeAt(text, 0, toUpper)),
  firstRuneToLower: fn(["string"], (text) => changeAt(text, 0, toLower)),
  runeToUpper: fn(["string", "int"], (text, at) => changeAt(text, at, toUpper)),
  runeToLower: fn(["string", "int"], (text, at) => changeAt(text, at, toLower)),
  levantAdd: arithmetic(
    (a, b) => a + b,
    (a, b) => a + b,
  ),
  subtract: arithmetic(
    (a, b) => a - b,
    (a, b) => a - b,
  ),
  multiply: arithmetic(
    (a, b) => a * b,
    (a, b) => a * b,
  ),
  divide: arithmetic(
    (a, b) => a / divisor(b),
    (a, b) => a / b,
  ),
  modulo: arithmetic(
    (a, b) => a % divisor(b),
    () => invalid("Expected integers"),
  ),
  ...refused(
    ["consulKey", "consulKeyExists", "consulKeyOrDefault"],
    "a template cannot reach Consul",
    'Pass the value in as a variable, or read it at run time in a template block, with {{ key "…" }}.',
  ),
  ...refused(["spewDump", "spewPrintf", "sprigVersion"], "it only serves to debug Levant", "Use toPrettyJson."),
};

function changeAt(text: string, at: number, change: (character: string) => string): string {
  const characters = [...text];
  return characters.with(at, change(characters[at] ?? invalid("The index is out of range"))).join("");
}

/** The operands come in reverse, to suit a pipeline: `10 | subtract 3` is 7. One float makes the result a float. */
function arithmetic(
  onIntegers: (a: bigint, b: bigint) => bigint,
  onFloats: (a: number, b: number) => number,
): GoFunction {
  const numberOf = (value: GoValue): bigint | number =>
    typeof value === "number" ? value : (integerOf(value) ?? invalid(`Expected a number, got ${typeOf(value)}`));
  return fn(["any", "any"], (second, first) => {
    const [a, b] = [numberOf(first), numberOf(second)];
    if (typeof a === "number" || typeof b === "number") return onFloats(Number(a), Number(b));
    const isUnsigned = [first, second].every((each) => typeOf(each).startsWith("uint"));
    return isUnsigned ? new SizedInt("uint64", BigInt.asUintN(64, onIntegers(a, b))) : int64(onIntegers(a, b));
  });
}
