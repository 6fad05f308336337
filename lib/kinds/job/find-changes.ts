import { type Address, scopeOf } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Live, Subject } from "../../engine/kind.ts";
import type { Job, JobPlan } from "../../nomad/api/jobs.ts";
import { readSubmissionAt } from "../../nomad/api/submissions.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { isOutage } from "../../nomad/failure.ts";
import { changesIn, type FieldChange } from "./diff.ts";
import { changesBetween, changesTo } from "./equality.ts";
import type { JobSpec } from "./identify.ts";
import { type JobMemo, sentDigest } from "./memo.ts";
import { type ParsedJob, parseWithDefaults } from "./parse.ts";
import { fingerprint } from "./shape.ts";
import { appliedVersion } from "./versions.ts";

interface Sides {
  subject: Subject<JobSpec, Live, JobMemo>;
  live: Job;
  parsed: ParsedJob;
  /** What the ledger would hold for the files as they are now. */
  memo: JobMemo;
  plan: JobPlan | undefined;
  ignores(change: FieldChange): boolean;
}

const UNSEEN_EDIT: FieldChange = { path: ["job"], before: "as last applied", after: "as its file has it now" };

/** Compares the two jobs, with what the ledger knows of how the last write was stored. */
export async function findChanges(sides: Sides, { cluster, options }: PlanContext): Promise<FieldChange[]> {
  const { subject, live, parsed, memo, plan, ignores } = sides;
  const { address, desired, entry } = subject;
  const compareWhole = (): Promise<FieldChange[]> => changesTo(cluster, live, parsed, { plan, isNoise: ignores });
  if (!entry?.memo?.verified) return compareWhole();

  const applied = entry.memo;
  const canCompareDigests = (applied.written ?? applied.sent) !== undefined && !desired.spec.volatile;
  const isFileAsApplied = canCompareDigests
    ? await isSameJob(memo, applied, address, cluster)
    : entry.digest === desired.digest;
  const isLiveAsApplied = applied.live ? applied.live === fingerprint(live) : live.JobModifyIndex === entry.index;
  if (isFileAsApplied && isLiveAsApplied) {
    // This very job was stored as that one. Only a newer Nomad could store it differently, which --full looks for.
    return options.full ? changesIn(plan?.Diff).filter((change) => !ignores(change)) : [];
  }

  const changes = await compareWhole();
  if (changes.length > 0) return changes;
  if (isFileAsApplied) {
    // A hand edit may be to something that Nomad itself adds, which the file says nothing of.
    const version = await appliedVersion(cluster, address, entry);
    const handEdits = version ? changesBetween(live, version) : [];
    return handEdits.filter((change) => !ignores(change));
  }
  // Only the planner can tell a setting of zero from none, so without it an edit gets the benefit of the doubt.
  return isLiveAsApplied && canCompareDigests && !plan ? [UNSEEN_EDIT] : [];
}

/** Adds the digest of the job with its defaults. A job that parses just as it did when applied needs no second parse. */
export async function withSentDigest(
  memo: JobMemo,
  parsed: ParsedJob,
  applied: JobMemo | undefined,
  live: Job | undefined,
): Promise<JobMemo> {
  if (memo.written === undefined) return memo;
  // A missing digest can be worked out later only for the version that was submitted with its source.
  const isKnown = applied?.sent !== undefined || (live !== undefined && live.Version === applied?.version);
  const isAsApplied = memo.written === applied?.written;
  return { ...memo, sent: isAsApplied && isKnown ? applied.sent : sentDigest(await parsed.withDefaults()) };
}

/** Whether the files give the job that was applied, apart from defaults that are written out or left out. */
async function isSameJob(now: JobMemo, applied: JobMemo, address: Address, cluster: Cluster): Promise<boolean> {
  if (now.written === undefined) return false;
  if (now.written === applied.written) return true;
  return now.sent === (applied.sent ?? (await sentDigestOfSource(cluster, address, applied.version ?? 0)));
}

/** Undefined if Nomad no longer has that version's HCL, or no longer parses it. */
async function sentDigestOfSource(cluster: Cluster, address: Address, version: number): Promise<string | undefined> {
  const where = scopeOf(address);
  try {
    const submission = await readSubmissionAt(cluster.client, where, version);
    if (submission?.Format !== "hcl2") return undefined;
    return sentDigest(await parseWithDefaults(cluster, submission.Source, where.namespace));
  } catch (error) {
    if (error instanceof HlxError && !isOutage(error)) return undefined;
    throw error;
  }
}
