import type { Address } from "./address.ts";
import type { Code } from "./codes/index.ts";
import { HlxError, type Place } from "./error.ts";

/** Something a person should know about the folder. An error stops a run before its first write. */
export interface Finding extends Place {
  severity: "error" | "warning" | "note";
  code: Code;
  message: string;
  hint?: string;
  address?: Address;
}

/** The finding for an expected failure; `fallback` says where, if the error does not. Bugs are thrown on. */
export function findingOf(error: unknown, fallback: Place & { address?: Address } = {}): Finding {
  if (!(error instanceof HlxError)) throw error;
  const { code, message, hint, place } = error;
  const where = place.file !== undefined && place.file !== fallback.file ? { address: fallback.address } : fallback;
  return { severity: "error", code, message, hint, ...where, ...withoutGaps(place) };
}

function withoutGaps(place: Place): Place {
  return Object.fromEntries(Object.entries(place).filter(([, value]) => value !== undefined));
}

export function errorsIn(findings: Finding[]): Finding[] {
  return findings.filter((finding) => finding.severity === "error");
}

export function hasErrors(findings: Finding[]): boolean {
  return findings.some((finding) => finding.severity === "error");
}

/** Several faults found in one step, so that all can be listed at once. */
export class Faults extends HlxError {
  constructor(readonly all: [HlxError, ...HlxError[]]) {
    super(all[0].code, all[0].message, { ...all[0].place, hint: all[0].hint });
  }
}

export function findingsOf(error: unknown, fallback?: Place & { address?: Address }): Finding[] {
  return (error instanceof Faults ? error.all : [error]).map((each) => findingOf(each, fallback));
}

export function throwAll(errors: HlxError[]): void {
  const [first, ...rest] = errors;
  if (first) throw new Faults([first, ...rest]);
}
