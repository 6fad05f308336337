/** A number with more digits than a double holds. cty keeps them, so it travels as decimal text. */
export class LongNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

const DECIMAL = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/;

/** Beyond this an exponent is kept as written, since its digits would fill memory. */
const MAX_SPELLED_EXPONENT = 1000;

export function parseNumber(text: string): number | LongNumber | undefined {
  const double = Number(text);
  if (Number.isSafeInteger(double) && String(double) === text) return double;
  const exact = spellOut(text);
  if (exact === undefined) return undefined;
  const fitsDouble = Math.abs(double) <= Number.MAX_SAFE_INTEGER && formatNumber(double) === exact;
  return fitsDouble ? double : new LongNumber(exact);
}

/** cty never prints an exponent. */
export function formatNumber(value: number | LongNumber): string {
  if (value instanceof LongNumber) return value.text;
  const text = String(value);
  return text.includes("e") ? (spellOut(text) ?? text) : text;
}

/** A decimal number without its exponent and needless zeros: `1.50e2` is `150`. Undefined if it is no number. */
function spellOut(text: string): string | undefined {
  const [, sign, whole = "", fraction = "", exponent = "0"] = DECIMAL.exec(text) ?? [];
  const digits = whole + fraction;
  if (digits === "") return undefined;
  if (Math.abs(Number(exponent)) > MAX_SPELLED_EXPONENT) return text.replace(/^\+/, "");
  const point = whole.length + Number(exponent);
  const padded = "0".repeat(Math.max(1 - point, 0)) + digits.padEnd(point, "0");
  const split = Math.max(point, 1);
  let end = padded.length;
  while (end > split && padded[end - 1] === "0") end--;
  const integerPart = padded.slice(0, split).replace(/^0+(?=\d)/, "");
  const spelled = end > split ? `${integerPart}.${padded.slice(split, end)}` : integerPart;
  return sign === "-" && spelled !== "0" ? `-${spelled}` : spelled;
}
