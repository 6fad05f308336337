/** The number 0.DIGITS × 10^point. The digits end in no zero, so zero has none. */
interface Decimal {
  digits: string;
  point: number;
}

/** Go's `strconv.FormatFloat`, for a finite number without its sign. With no precision, as few digits as identify it. */
export function formatFloat(size: number, style: "e" | "f" | "g", precision: number | undefined): string {
  if (precision === undefined) {
    const shortest = shortestDecimal(size);
    return style === "g" ? general(shortest, 6) : styled(shortest, style);
  }
  const exact = exactDecimal(size);
  if (style === "e") return scientific(round(exact, precision + 1), precision);
  if (style === "f") return plain(round(exact, exact.point + precision), precision);
  const significant = Math.max(precision, 1);
  return general(round(exact, significant), significant);
}

function general(decimal: Decimal, limit: number): string {
  const exponent = decimal.digits === "" ? 0 : decimal.point - 1;
  return styled(decimal, exponent < -4 || exponent >= limit ? "e" : "f");
}

/** With all its digits and no more. */
function styled(decimal: Decimal, style: "e" | "f"): string {
  const { length } = decimal.digits;
  if (style === "e") return scientific(decimal, Math.max(length - 1, 0));
  return plain(decimal, length === 0 ? 0 : Math.max(length - decimal.point, 0));
}

function scientific({ digits, point }: Decimal, places: number): string {
  const padded = digits.padEnd(places + 1, "0");
  const exponent = digits === "" ? 0 : point - 1;
  const fraction = places > 0 ? `.${padded.slice(1)}` : "";
  return `${padded.charAt(0)}${fraction}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}

function plain({ digits, point }: Decimal, places: number): string {
  const whole = point > 0 && digits !== "" ? digits.slice(0, point).padEnd(point, "0") : "0";
  const fraction = point < 0 ? "0".repeat(-point) + digits : digits.slice(point);
  return places > 0 ? `${whole}.${fraction.padEnd(places, "0").slice(0, places)}` : whole;
}

export function shortestDecimal(size: number): Decimal {
  const [mantissa = "", exponent] = size.toExponential().split("e");
  return trimmed(mantissa.replace(".", ""), Number(exponent) + 1);
}

/** JavaScript's own rounding takes halves up, and Go's to even, so the rounding is done here on every digit. */
function exactDecimal(size: number): Decimal {
  let doublings = 0;
  let whole = size;
  for (; !Number.isInteger(whole); doublings++) whole *= 2;
  const digits = String(BigInt(whole) * 5n ** BigInt(doublings));
  return trimmed(digits, digits.length - doublings);
}

function round(decimal: Decimal, count: number): Decimal {
  const { digits, point } = decimal;
  if (count >= digits.length) return decimal;
  if (count < 0) return { digits: "", point: 0 };
  const kept = digits.slice(0, count);
  const dropped = digits.slice(count);
  const goesUp = dropped === "5" ? /[13579]$/.test(kept) : dropped > "5";
  if (!goesUp) return trimmed(kept, point);
  const raised = String(BigInt(kept) + 1n);
  return trimmed(raised, point + raised.length - kept.length);
}

function trimmed(digits: string, point: number): Decimal {
  return { digits: digits.replace(/0+$/, ""), point };
}
