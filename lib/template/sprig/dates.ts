import { invalid } from "../../hcl/fault.ts";
import { formatDuration, parseDuration, SECOND } from "../go/duration.ts";
import { type Caller, type Functions, fn } from "../go/function.ts";
import { parseDecimalInteger } from "../go/strconv.ts";
import { GoTime, UTC, ZERO_TIME, zoneNamed } from "../go/time.ts";
import { parseLayout } from "../go/time-layout.ts";
import { type GoValue, integerOf, typeOf } from "../go/value.ts";
import { VOLATILE } from "../rendered.ts";
import { forgiving } from "./encoding.ts";

const HTML_DATE = "2006-01-02";
const ZONE_COST = 2000;
const DAY = 86_400n;
const ROUNDED_UNITS = Object.entries({ y: 365n * DAY, mo: 30n * DAY, d: DAY, h: 3600n, m: 60n, s: 1n });

const dateInZone = fn(["string", "any", "string"], formatInZone);
const dateModify = fn(["string", "any"], (change, time) => GoTime.from(time).plus(parseDuration(change) ?? 0n));
const mustDateModify = fn(["string", "any"], (change, time) =>
  GoTime.from(time).plus(parseDuration(change) ?? invalid("This is not a duration")),
);
const mustToDate = fn(["string", "string"], (layout, text, { host }) => {
  host.budget.spend(layout.length * 4);
  const { instant, offset, zone } = parseLayout(layout, text) ?? invalid("The text does not fit the layout");
  return new GoTime(instant, offset === 0 && !zone ? UTC : () => ({ offset, abbreviation: zone ?? "" }));
});

export const DATE_FUNCTIONS: Functions = {
  now: fn([], now),
  date: fn(["string", "any"], (layout, time, caller) => formatInZone(layout, time, "UTC", caller)),
  htmlDate: fn(["any"], (time, caller) => formatInZone(HTML_DATE, time, "UTC", caller)),
  htmlDateInZone: fn(["any", "string"], (time, zone, caller) => formatInZone(HTML_DATE, time, zone, caller)),
  ...{ dateInZone, dateModify, mustDateModify, mustToDate },
  ...{ date_in_zone: dateInZone, date_modify: dateModify, must_date_modify: mustDateModify },
  toDate: forgiving(mustToDate, ZERO_TIME),
  unixEpoch: fn(["any"], (time) => String(GoTime.from(time).unix)),
  ago: fn(["any"], (time, caller) => formatDuration((now(caller).unix - timeOf(time, caller).unix) * SECOND)),
  duration: fn(["any"], (seconds) => {
    const count = typeof seconds === "string" ? parseDecimalInteger(seconds) : onlyInt64(seconds);
    return formatDuration(BigInt.asIntN(64, (count ?? 0n) * SECOND));
  }),
  durationRound: fn(["any"], (value, caller) => {
    const given = typeof value === "string" ? parseDuration(value) : onlyInt64(value);
    const duration = value instanceof GoTime ? now(caller).instant - value.instant : (given ?? 0n);
    const size = duration < 0n ? -duration : duration;
    const [unit, seconds] = ROUNDED_UNITS.find(([, each]) => size > each * SECOND) ?? [];
    return seconds ? `${size / (seconds * SECOND)}${unit}` : "0s";
  }),
};

export function now(caller: Caller): GoTime {
  caller.addTaint(VOLATILE);
  return GoTime.now();
}

/** Sprig takes a plain `int` here for no duration at all. */
function onlyInt64(value: GoValue): bigint | undefined {
  return typeOf(value) === "int64" ? integerOf(value) : undefined;
}

/** An integer is seconds since 1970. Anything else that is no time stands for now. */
function timeOf(value: GoValue, caller: Caller): GoTime {
  if (value instanceof GoTime) return value;
  const seconds = typeof value === "bigint" ? value : onlyInt64(value);
  return seconds === undefined ? now(caller) : new GoTime(seconds * SECOND);
}

export function formatInZone(layout: string, time: GoValue, zone: string, caller: Caller): string {
  caller.host.budget.spend(layout.length * 4 + (zone === "UTC" ? 0 : ZONE_COST));
  return new GoTime(timeOf(time, caller).instant, zoneNamed(zone) ?? UTC).format(layout);
}
