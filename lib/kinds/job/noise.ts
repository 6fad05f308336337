import type { FieldChange } from "./diff.ts";
import type { JobSpec } from "./identify.ts";
import type { ParsedJob } from "./parse.ts";

const RANDOM = /[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}|\$2a\$\d\d\$[\w./]{53}/g;
/** A shorter text turns up in other fields by chance. */
const SHORTEST_VOLATILE = 4;

export interface Circumstances {
  /** The job's files are as last applied, or have never been applied. */
  isUnedited: boolean;
  /** It runs once, and was seen to finish. */
  hasFinished: boolean;
  /** From `fixedValuesOf`. */
  fixedValues: Set<string>;
}

/** The UUIDs and password hashes of a job that only look random: both of its parses have them, and no template drew them. */
export async function fixedValuesOf({ asWritten, withDefaults }: ParsedJob, spec: JobSpec): Promise<Set<string>> {
  if (!spec.volatile) return new Set();
  const drawn = spec.volatileTexts?.reveal().join("\n") ?? "";
  const second = new Set(JSON.stringify(await withDefaults()).match(RANDOM));
  const first = JSON.stringify(asWritten).match(RANDOM) ?? [];
  return new Set(first.filter((value) => second.has(value) && !drawn.includes(value)));
}

/** Whether a job differs from its file in a way that nobody meant. */
export function isNoise(change: FieldChange, spec: JobSpec, circumstances: Circumstances): boolean {
  const { isUnedited, hasFinished, fixedValues } = circumstances;
  const { path, before = "", after = "" } = change;
  // Stopping a finished batch job only tidies it away.
  if (path.join() === "Stop") return hasFinished;
  if (before === after) return false;

  // Nomad's CLI keeps Windows line endings in heredocs. Taking over such a job must not restart it.
  const expected = isUnedited ? withUnixEndings(after) : after;
  if (spec.hadCrlf && withUnixEndings(before) === expected) return true;

  if (!spec.volatile || !isUnedited) return false;
  // `uuidv4()` and `bcrypt()` give a new value at each parse.
  if (differsOnlyInRandom(before, after, fixedValues)) return true;
  return before !== "" && differsOnlyIn(spec.volatileTexts?.reveal() ?? [], before, after);
}

function differsOnlyInRandom(before: string, after: string, fixedValues: Set<string>): boolean {
  if (before.replace(RANDOM, "\0") !== after.replace(RANDOM, "\0")) return false;
  const old = before.match(RANDOM) ?? [];
  return (after.match(RANDOM) ?? []).every((value, at) => value === old[at] || !fixedValues.has(value));
}

/** Whether `before` is `after` with other text in the places of the volatile `texts`. */
function differsOnlyIn(texts: string[], before: string, after: string): boolean {
  const telling = texts.filter((text) => text.length >= SHORTEST_VOLATILE);
  const [first = "", ...others] = telling.reduce<string[]>(
    (parts, text) => parts.flatMap((part) => part.split(text)),
    [after],
  );
  const last = others.pop();
  if (last === undefined || !before.startsWith(first)) return false;
  let at = first.length;
  for (const part of others) {
    const found = before.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return before.endsWith(last) && before.length - last.length >= at;
}

function withUnixEndings(text: string): string {
  return text.replaceAll("\r\n", "\n");
}
