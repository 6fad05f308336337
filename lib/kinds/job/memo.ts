// What the ledger remembers of a job. A pull request's token can read it, and has the job's file too, so a plain
// digest of a job with a decrypted value would let that value be guessed.
import { isRecord } from "../../core/data.ts";
import { canonical, digestOf, slowDigestOf } from "../../core/digest.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import { isMap, isMissing, isZero } from "./differences.ts";
import type { JobSpec } from "./identify.ts";
import { normalize } from "./normalize.ts";
import type { SecretMemory } from "./secrets/memory.ts";
import { fingerprint, isScaled, runsOnce, specOf } from "./shape.ts";

export interface JobMemo {
  /** The job was compared whole, or written. Without this, the entry may record an edit that never shipped. */
  verified?: true;
  /** Nomad's number for the version. */
  version?: number;
  /** A digest of the parsed job, which an edit to a comment leaves as it is. */
  written?: string;
  /**
   * The same with Nomad's defaults, which writing out a default leaves as it is too. A job that has only been created
   * may lack it, if Nomad keeps the source from which it can be worked out.
   */
  sent?: string;
  /** The fingerprint of the job as Nomad stored it, which scaling leaves as it is. */
  live?: string;
  /** For a job that runs once: a digest of the parsed job, to know it again after Nomad has collected it. */
  once?: string;
  /** Which of its fields have ever held a secret. */
  secrets?: SecretMemory;
  /** What format 1 kept of that: the last keys of the fields that held decrypted values. */
  hidden?: string[];
}

/** The part of a memo that follows from one parse of the job's files. */
export function memoOfFiles(spec: JobSpec, asWritten: Job): JobMemo {
  return {
    verified: true,
    written: spec.encrypted ? undefined : writtenDigest(asWritten),
    once: runsOnce(asWritten) ? onceDigest(asWritten, spec) : undefined,
  };
}

export function writtenDigest(asWritten: Job): string {
  return digestOf(canonical(asWritten));
}

export function sentDigest(withDefaults: Job): string {
  return digestOf(canonical(withoutUnset(specOf(normalize(withDefaults)))));
}

/**
 * The live job's fingerprint, if the ledger may hold it. That of a job with a decrypted value is safe only if the job
 * has a scaling policy: its random ID salts the fingerprint, and only a token that can read the job knows it.
 */
export function liveDigest(spec: JobSpec, stored: Job | undefined): string | undefined {
  if (!stored) return undefined;
  const isSafe = !spec.encrypted || stored.TaskGroups?.some(isScaled);
  return isSafe ? fingerprint(stored) : undefined;
}

/** Whether a job that runs once is the one that a memo was made for. Older memos hold the plain digest. */
export function ranBefore(memo: JobMemo, now: JobMemo, job: Job): boolean {
  return now.once !== undefined && (memo.once === now.once || memo.once === digestOf(canonical(job)));
}

/** Once the job is collected, nothing but the ledger is left to compare with, so a secret gets a password's hash. */
function onceDigest(job: Job, { encrypted }: JobSpec): string {
  const digest = digestOf(canonical(job));
  return encrypted ? slowDigestOf(digest, `${job.Namespace}/${job.ID}`) : digest;
}

/** Without the fields that JSON may as well leave out. A 0 stays, since Nomad can store it apart from no number. */
function withoutUnset(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutUnset);
  if (!isRecord(value)) return value;
  const keepsZeros = isMap(value);
  const isUnset = (each: unknown): boolean => {
    if (isMissing(each)) return true;
    return !keepsZeros && isZero(each) && each !== 0 && !isRecord(each);
  };
  const kept = Object.entries(value).filter(([, each]) => !isUnset(each));
  return Object.fromEntries(kept.map(([name, each]) => [name, withoutUnset(each)]));
}
