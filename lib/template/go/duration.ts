// Go's time.Duration, in nanoseconds.

export const SECOND = 1_000_000_000n;
const UNITS: Record<string, bigint> = {
  ns: 1n,
  us: 1000n,
  µs: 1000n,
  μs: 1000n,
  ms: 1_000_000n,
  s: SECOND,
  m: 60n * SECOND,
  h: 3600n * SECOND,
};
const PART = /(\d{0,19})(?:\.(\d{0,30}))?(ns|[uµμm]s|[smh])/gy;

export function parseDuration(text: string): bigint | undefined {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0n;
  let total = 0n;
  let length = 0;
  for (const [part, whole = "", fraction = "", unit = ""] of unsigned.matchAll(PART)) {
    if (whole + fraction === "") return undefined;
    total += (BigInt(whole + fraction) * (UNITS[unit] ?? 0n)) / 10n ** BigInt(fraction.length);
    length += part.length;
  }
  if (length === 0 || length < unsigned.length || total >= 2n ** 63n) return undefined;
  return text.startsWith("-") ? -total : total;
}

export function formatDuration(duration: bigint): string {
  if (duration < 0n) return `-${formatDuration(-duration)}`;
  if (duration === 0n) return "0s";
  if (duration < 1000n) return `${duration}ns`;
  if (duration < SECOND) return duration < 1_000_000n ? `${Number(duration) / 1e3}µs` : `${Number(duration) / 1e6}ms`;
  const minutes = duration / (60n * SECOND);
  const seconds = `${(Number(duration % (60n * SECOND)) / 1e9).toFixed(9).replace(/\.?0+$/, "")}s`;
  if (minutes === 0n) return seconds;
  return minutes < 60n ? `${minutes}m${seconds}` : `${minutes / 60n}h${minutes % 60n}m${seconds}`;
}
