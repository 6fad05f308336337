const UNITS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
const PART = /(\d+(?:\.\d+)?)(ns|us|µs|ms|s|m|h|d)/g;

export const NANOS_PER_MS = 1e6;

/** Milliseconds in a Go duration such as `1h30m`, with `d` for days too. Undefined if it is not one. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  if (text === "" || text.replace(PART, "") !== "") return undefined;
  return [...text.matchAll(PART)].reduce((sum, [, count, unit]) => sum + Number(count) * (UNITS[unit ?? ""] ?? 0), 0);
}

/** The two largest units of a span: `2d3h`, `10m`, `1.5s`. */
export function formatDuration(ms: number): string {
  if (ms < 9950) return `${Number((Math.max(ms, 0) / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  // Under two days, hours say more: `36h`, not `1d12h`.
  const days = seconds >= 2 * 86_400 ? Math.floor(seconds / 86_400) : 0;
  const parts: [number, string][] = [
    [days, "d"],
    [Math.floor(seconds / 3600) - days * 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count > 0);
  return parts
    .slice(first, first + 2)
    .map(([count, unit]) => (count > 0 ? `${count}${unit}` : ""))
    .join("");
}

/** Without rounding, for comparing: whole minutes under two days as `1h30m`, and all else in seconds. */
export function formatExactDuration(ms: number): string {
  return ms % 60_000 === 0 && ms < 172_800_000 ? formatDuration(ms) : `${ms / 1000}s`;
}

/** Milliseconds in a duration from Nomad's API, which gives nanoseconds or a Go duration, by version. */
export function readDuration(value: unknown): number | undefined {
  return typeof value === "number" ? value / NANOS_PER_MS : parseDuration(String(value));
}

/** An ISO time in UTC, for people: `2026-01-31 09:15:00 UTC`. */
export function formatTime(iso: string): string {
  return `${iso.slice(0, 19).replace("T", " ")} UTC`;
}
