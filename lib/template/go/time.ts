// Go's time.Time. The local zone is always UTC, so that a job does not depend on where it is rendered.
import { invalid } from "../../hcl/fault.ts";
import { formatDuration, SECOND } from "./duration.ts";
import { type Functions, fn, type GoFunction } from "./function.ts";
import { dayOfYear, formatLayout, formatOffset, MONTHS, type WallClock, WEEKDAYS } from "./time-layout.ts";
import { GoObject, type GoValue, int64, integerOf, typeOf } from "./value.ts";

export const RFC_3339 = "2006-01-02T15:04:05Z07:00";

/** Gives the offset and its name at a moment, in milliseconds. */
export type Zone = (moment: number) => Pick<WallClock, "offset" | "abbreviation">;
export const UTC: Zone = () => ({ offset: 0, abbreviation: "UTC" });

/** Undefined for a name that is not in the time zone database. */
export function zoneNamed(timeZone: string): Zone | undefined {
  if (["", "UTC", "Local"].includes(timeZone)) return UTC;
  const nameAt = (moment: number, locale: string, timeZoneName: "short" | "longOffset"): string => {
    const parts = new Intl.DateTimeFormat(locale, { timeZone, timeZoneName }).formatToParts(moment);
    return parts.find(({ type }) => type === "timeZoneName")?.value ?? "";
  };
  try {
    nameAt(0, "en-US", "short");
  } catch {
    return undefined;
  }
  return (moment) => {
    const written = nameAt(moment, "en-US", "longOffset");
    const [hours = 0, minutes = 0, seconds = 0] = (written.match(/\d\d/g) ?? []).map(Number);
    const offset = (written.includes("-") ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    // Each locale has the abbreviations of its own part of the world only.
    const names = ["en-US", "en-GB", "en-AU", "en-IN", "en-ZA", "ja-JP"].values();
    const abbreviation = names.map((locale) => nameAt(moment, locale, "short")).find((name) => /^[A-Z]+$/.test(name));
    return { offset, abbreviation: abbreviation ?? formatOffset(minutes ? "-0700" : "-07", offset) };
  };
}

/** An integer that prints as a name: a month, a weekday or a duration. */
class NamedInteger extends GoObject {
  override readonly kind = "int";

  constructor(
    readonly type: string,
    private readonly value: bigint,
    private readonly name: string,
  ) {
    super();
  }

  override integer(): bigint {
    return this.value;
  }

  override marshal(): GoValue {
    return this.value;
  }

  override toString(): string {
    return this.name;
  }

  method(name: string): GoFunction | undefined {
    if (name === "String") return fn([], () => this.name);
    const seconds = this.type === "time.Duration" ? ["Seconds", "Minutes", "Hours"].indexOf(name) : -1;
    return seconds === -1 ? undefined : fn([], () => Number(this.value) / 1e9 / 60 ** seconds);
  }
}

export class GoTime extends GoObject {
  readonly type = "time.Time";

  constructor(
    /** Nanoseconds since 1970. */
    readonly instant: bigint,
    readonly zone: Zone = UTC,
  ) {
    super();
  }

  static now(): GoTime {
    return new GoTime(BigInt(Date.now()) * 1_000_000n);
  }

  static from(value: GoValue): GoTime {
    return value instanceof GoTime ? value : invalid(`Expected a time, got ${typeOf(value)}`);
  }

  get unix(): bigint {
    return (this.instant - this.#nanoseconds) / SECOND;
  }

  get #nanoseconds(): bigint {
    return ((this.instant % SECOND) + SECOND) % SECOND;
  }

  get clock(): WallClock {
    const moment = Number(this.unix) * 1000;
    if (Math.abs(moment) > 8e15) invalid("The time is out of range");
    const { offset, abbreviation } = this.zone(moment);
    return { date: new Date(moment + offset * 1000), nanoseconds: Number(this.#nanoseconds), offset, abbreviation };
  }

  plus(duration: bigint): GoTime {
    return new GoTime(this.instant + duration, this.zone);
  }

  format(layout: string): string {
    return formatLayout(layout, this.clock);
  }

  override toString(): string {
    return this.format("2006-01-02 15:04:05.999999999 -0700 MST");
  }

  override marshal(): GoValue {
    return this.format("2006-01-02T15:04:05.999999999Z07:00");
  }

  method(name: string): GoFunction | undefined {
    const { date, nanoseconds } = this.clock;
    const giving = (value: GoValue): GoFunction => fn([], () => value);
    const named = (type: string, value: number, text = ""): GoFunction =>
      giving(new NamedInteger(type, BigInt(value), text));
    const since = (other: GoValue): bigint => this.instant - GoTime.from(other).instant;
    const methods: Functions = {
      Year: giving(BigInt(date.getUTCFullYear())),
      Month: named("time.Month", date.getUTCMonth() + 1, MONTHS[date.getUTCMonth()]),
      Weekday: named("time.Weekday", date.getUTCDay(), WEEKDAYS[date.getUTCDay()]),
      Day: giving(BigInt(date.getUTCDate())),
      YearDay: giving(BigInt(dayOfYear(date))),
      Hour: giving(BigInt(date.getUTCHours())),
      Minute: giving(BigInt(date.getUTCMinutes())),
      Second: giving(BigInt(date.getUTCSeconds())),
      Nanosecond: giving(BigInt(nanoseconds)),
      Unix: giving(int64(this.unix)),
      UnixMilli: giving(int64(this.instant / 1_000_000n)),
      UnixMicro: giving(int64(this.instant / 1000n)),
      UnixNano: giving(int64(this.instant)),
      UTC: giving(new GoTime(this.instant)),
      Local: giving(new GoTime(this.instant)),
      IsZero: giving(this.instant === ZERO_TIME.instant),
      String: fn([], () => String(this)),
      Format: fn(["string"], (layout) => this.format(layout)),
      Before: fn(["any"], (other) => since(other) < 0n),
      After: fn(["any"], (other) => since(other) > 0n),
      Equal: fn(["any"], (other) => since(other) === 0n),
      Sub: fn(["any"], (other) => new NamedInteger("time.Duration", since(other), formatDuration(since(other)))),
      Add: fn(["any"], (duration) => this.plus(integerOf(duration) ?? invalid("Expected a duration"))),
      AddDate: fn(["int", "int", "int"], (years, months, days) => {
        const moved = new Date(date);
        moved.setUTCFullYear(date.getUTCFullYear() + years, date.getUTCMonth() + months, date.getUTCDate() + days);
        if (Number.isNaN(moved.getTime())) invalid("The time is out of range");
        return this.plus(BigInt(moved.getTime() - date.getTime()) * 1_000_000n);
      }),
    };
    return Object.hasOwn(methods, name) ? methods[name] : undefined;
  }
}

/** The start of year 1. */
export const ZERO_TIME: GoTime = new GoTime(-62_135_596_800n * SECOND);
