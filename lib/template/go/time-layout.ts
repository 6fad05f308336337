// Go's layouts, which spell a format as the moment "Mon Jan 2 15:04:05 MST 2006".
import { SECOND } from "./duration.ts";

export const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
export const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

const ELEMENT =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|2006|002|0[1-6]|15|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0+|9+)(?!\d))/;

/** A moment as a clock in some zone shows it. */
export interface WallClock {
  /** Its UTC fields are the clock's. */
  date: Date;
  nanoseconds: number;
  /** Seconds east of UTC. */
  offset: number;
  abbreviation: string;
}

export function dayOfYear(date: Date): number {
  const newYear = new Date(date);
  newYear.setUTCMonth(0, 1);
  return (date.getTime() - newYear.getTime()) / 86_400_000 + 1;
}

export function formatLayout(layout: string, clock: WallClock): string {
  const parts = layout.split(ELEMENT);
  return parts.map((part, at) => (at % 2 ? formatElement(part, clock) : part)).join("");
}

function padded(value: number, width = 2, filler = "0"): string {
  return String(value).padStart(width, filler);
}

function formatElement(element: string, { date, nanoseconds, offset, abbreviation }: WallClock): string {
  if (/^[-Z]/.test(element)) return formatOffset(element, offset);
  if (/^[.,]/.test(element)) {
    const fraction = element.charAt(0) + padded(nanoseconds, 9).slice(0, element.length - 1);
    return element.endsWith("9") ? fraction.replace(/[.,]?0*$/, "") : fraction;
  }
  const hour = date.getUTCHours();
  const numbers = [
    date.getUTCMonth() + 1,
    date.getUTCDate(),
    hour % 12 || 12,
    date.getUTCMinutes(),
    date.getUTCSeconds(),
  ];
  const numbered = /^0?[1-5]$/.test(element) ? numbers[Number(element) - 1] : undefined;
  if (numbered !== undefined) return padded(numbered, element.length);
  const [month = "", weekday = ""] = [MONTHS[date.getUTCMonth()], WEEKDAYS[date.getUTCDay()]];
  const texts: Record<string, string> = {
    January: month,
    Jan: month.slice(0, 3),
    Monday: weekday,
    Mon: weekday.slice(0, 3),
    MST: abbreviation || formatOffset("-0700", offset),
    "2006": padded(date.getUTCFullYear(), 4),
    "06": padded(date.getUTCFullYear() % 100),
    "002": padded(dayOfYear(date), 3),
    __2: padded(dayOfYear(date), 3, " "),
    _2: padded(date.getUTCDate(), 2, " "),
    "15": padded(hour),
    PM: hour < 12 ? "AM" : "PM",
    pm: hour < 12 ? "am" : "pm",
  };
  return texts[element] ?? element;
}

export function formatOffset(element: string, offset: number): string {
  if (offset === 0 && element.startsWith("Z")) return "Z";
  const size = Math.abs(offset);
  const numbers = [Math.floor(size / 3600), Math.floor(size / 60) % 60, size % 60];
  return (offset < 0 ? "-" : "+") + element.slice(1).replace(/\d\d/g, () => padded(numbers.shift() ?? 0));
}

/** The text that each element reads. Numbers that are not listed take exactly two digits. */
function patternOf(element: string): RegExp {
  if (/^[-Z]/.test(element)) {
    const numeric = `[+-]${element.slice(1).replace(/\d/g, "\\d")}`;
    return new RegExp(element.startsWith("Z") ? `^(?:Z|${numeric})` : `^${numeric}`);
  }
  if (/^[.,]9/.test(element)) return /^(?:[.,]\d+)?/;
  if (/^[.,]0/.test(element)) return new RegExp(`^[.,]\\d{${element.length - 1}}`);
  const names = (all: string[], length?: number): RegExp =>
    new RegExp(`^(?:${all.map((name) => name.slice(0, length)).join("|")})`, "i");
  if (element.startsWith("Jan")) return names(MONTHS, element === "Jan" ? 3 : undefined);
  if (element.startsWith("Mon")) return names(WEEKDAYS, element === "Mon" ? 3 : undefined);
  if (/^(?:[1-5]|15)$/.test(element)) return /^\d\d?/;
  const others: Record<string, RegExp> = {
    MST: /^[A-Z]{3,5}/,
    "2006": /^\d{4}/,
    "002": /^\d{3}/,
    __2: /^ {0,2}\d{1,3}/,
    _2: /^ ?\d\d?/,
    PM: /^[AP]M/,
    pm: /^[ap]m/,
  };
  return others[element] ?? /^\d\d/;
}

/** Undefined if the text does not fit the layout. With no offset in it, the time is taken for UTC. */
export function parseLayout(
  layout: string,
  text: string,
): { instant: bigint; offset: number; zone?: string } | undefined {
  const found = new Map<string, string>();
  const parts = layout.split(ELEMENT);
  let rest = text;
  for (const [at, part] of parts.entries()) {
    const literal = rest.startsWith(part) ? part : undefined;
    const read = at % 2 ? patternOf(part).exec(rest)?.[0] : literal;
    if (read === undefined) return undefined;
    rest = rest.slice(read.length);
    if (at % 2 === 0) continue;
    found.set(/^[-Z]/.test(part) ? "offset" : part.replace(/^[.,].*/, "fraction").replace(/^[0_](?=\d$)/, ""), read);
    // Seconds may be followed by a fraction that the layout does not mention.
    const isUnannounced = /^0?5$/.test(part) && !(parts[at + 1] === "" && /^[.,]/.test(parts[at + 2] ?? ""));
    const fraction = isUnannounced ? /^[.,]\d+/.exec(rest)?.[0] : undefined;
    if (fraction) found.set("fraction", fraction);
    rest = rest.slice(fraction?.length ?? 0);
  }
  return rest === "" ? assemble(found) : undefined;
}

function assemble(found: Map<string, string>): ReturnType<typeof parseLayout> {
  const number = (key: string): number | undefined => (found.has(key) ? Number(found.get(key)) : undefined);
  const shortYear = number("6");
  const year = number("2006") ?? (shortYear === undefined ? 0 : shortYear + (shortYear < 69 ? 2000 : 1900));
  const monthName = (found.get("January") ?? found.get("Jan") ?? "Jan").toLowerCase();
  const month = number("1") ?? MONTHS.findIndex((name) => name.toLowerCase().startsWith(monthName)) + 1;
  const half = (found.get("PM") ?? found.get("pm"))?.toUpperCase();
  const written = number("15") ?? number("3") ?? 0;
  const hour = half ? (written % 12) + (half === "PM" ? 12 : 0) : written;
  const [day, minute, second] = [number("2") ?? 1, number("4") ?? 0, number("5") ?? 0];

  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  const isRealDay = date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  if (!isRealDay || written > (found.has("3") ? 12 : 23) || minute > 59 || second > 59) return undefined;
  const yearDay = number("002") ?? number("__2");
  if (yearDay !== undefined) date.setUTCMonth(0, yearDay);

  const offsetText = found.get("offset") ?? "";
  const [hours = 0, minutes = 0, seconds = 0] = (offsetText.match(/\d\d/g) ?? []).map(Number);
  const offset = (offsetText.startsWith("-") ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
  const whole = BigInt(date.getTime() / 1000 + hour * 3600 + minute * 60 + second - offset);
  const fraction = BigInt((found.get("fraction") ?? "").slice(1, 10).padEnd(9, "0"));
  return { instant: whole * SECOND + fraction, offset, zone: found.get("MST") };
}
