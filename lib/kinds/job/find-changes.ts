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
import { type JobMemo, sentDigest, writtenDigest } from "./memo.ts";
import { type ParsedJob, parseInNamespace } from "./parse.ts";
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

/** The one that creates a job. An undo restores its content under a new number, but not its source. */
const FIRST_VERSION = 0;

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
  // A missing digest must be worked out before later versions push the first one's source out of Nomad.
  const isKnown = applied?.sent !== undefined || live?.Version === FIRST_VERSION;
  const isAsApplied = memo.written === applied?.written;
  return { ...memo, sent: isAsApplied && isKnown ? applied.sent : sentDigest(await parsed.withDefaults()) };
}

/** Whether the files give the job that was applied, apart from defaults that are written out or left out. */
async function isSameJob(now: JobMemo, applied: JobMemo, address: Address, cluster: Cluster): Promise<boolean> {
  if (now.written === undefined) return false;
  if (now.written === applied.written) return true;
  if (applied.sent !== undefined) return now.sent === applied.sent;
  return isSameAsSource(now, applied, address, cluster);
}

/** Tells it from the HCL that Nomad keeps. False if Nomad no longer has the HCL that was applied, or cannot parse it. */
async function isSameAsSource(now: JobMemo, applied: JobMemo, address: Address, cluster: Cluster): Promise<boolean> {
  const where = scopeOf(address);
  try {
    const submission = await readSubmissionAt(cluster.client, where, FIRST_VERSION);
    if (submission?.Format !== "hcl2") return false;
    const parse = (defaults: boolean): Promise<Job> =>
      parseInNamespace(cluster, submission.Source, where.namespace, defaults);
    if (sentDigest(await parse(true)) !== now.sent) return false;
    // A purged job starts its versions again, so the number may now be that of a job that someone ran by hand.
    return writtenDigest(await parse(false)) === applied.written;
  } catch (error) {
    if (error instanceof HlxError && !isOutage(error)) return false;
    throw error;
  }
}
