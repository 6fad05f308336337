import { scopeOf } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import type { Finding } from "../../core/finding.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import { isMissingKey } from "../../engine/encrypted.ts";
import type { Comparison, Live, Owned, PlannedWrite, Subject, UnknownDiff } from "../../engine/kind.ts";
import { asOpened, type DesiredObject } from "../../folder/desired.ts";
import type { Entry } from "../../ledger/entry.ts";
import { listJobDeployments } from "../../nomad/api/job-state.ts";
import { type Job, readJob } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { listProvesAbsence } from "../shared/common.ts";
import { type FieldChange, summaryOf } from "./diff.ts";
import { changesBetween } from "./equality.ts";
import { findChanges, withSentDigest } from "./find-changes.ts";
import { healthProbe } from "./health.ts";
import type { JobSpec } from "./identify.ts";
import { asParsed, withPackMeta } from "./instance/carry-over.ts";
import { inTemplate } from "./instance/locate.ts";
import { type JobMemo, liveDigest, memoOfFiles, ranBefore } from "./memo.ts";
import { fixedValuesOf, isNoise } from "./noise.ts";
import { type ParsedJob, packed, parseJob } from "./parse.ts";
import { preview } from "./preview.ts";
import { redeployNotes, withRedeployMeta } from "./redeploy.ts";
import { keepsSource, register } from "./register.ts";
import { isInterimVersion, replaceFailedAllocations } from "./retry.ts";
import type { JobSecrets } from "./secrets/job-secrets.ts";
import { areSecretsRecorded, withMasking } from "./secrets/masked-comparison.ts";
import { fingerprint, keepScaledCounts } from "./shape.ts";
import { undoOfJob } from "./undo.ts";
import { appliedVersion } from "./versions.ts";

type JobSubject<Spec = JobSpec> = Subject<Spec, Live, JobMemo>;

/** Undefined only if the job surely is absent: for a token with narrow rights, the list proves nothing. */
async function lookUp(context: PlanContext, { address, live }: Omit<Owned, "entry">): Promise<Job | undefined> {
  if (!live && listProvesAbsence(address, context)) return undefined;
  return readJob(context.cluster.client, scopeOf(address));
}

function hasFinished(entry: Entry<JobMemo> | undefined): entry is Entry<JobMemo> {
  return entry?.memo?.once !== undefined && entry.health !== "failed";
}

export async function compareEncryptedJob(
  subject: JobSubject<JobSpec | undefined>,
  context: PlanContext,
): Promise<Comparison<JobMemo> | UnknownDiff> {
  const { address, desired, entry } = subject;
  const sameInputs = entry?.digest === desired.digest;
  const isEntryComplete = entry?.memo?.verified && areSecretsRecorded(desired, entry.memo);
  if (sameInputs && !isEntryComplete) {
    // The entry may record an edit that never shipped, or lack a new mark. Only a run with the key can mend that.
    const opened = await openIfPossible(desired, context);
    if (opened) return compareJob({ ...subject, desired: asOpened(desired, opened) }, context);
    if (subject.live?.index === entry.index) return { index: entry.index, memo: entry.memo, liveFingerprint: "" };
  }
  const live = await lookUp(context, subject);
  const liveFingerprint = fingerprint(live);
  const isAsApplied = async (applied: Entry<JobMemo>): Promise<boolean> => {
    if (!live) return hasFinished(applied);
    if (applied.memo?.live === liveFingerprint) return true;
    const version = await appliedVersion(context.cluster, address, applied);
    return version !== undefined && changesBetween(live, version).length === 0;
  };
  if (sameInputs && (await isAsApplied(entry)))
    return { index: live?.JobModifyIndex ?? entry.index, memo: entry.memo, liveFingerprint };
  return { action: "opaque", exists: live !== undefined, liveFingerprint, diff: [] };
}

async function openIfPossible(
  { file, address }: DesiredObject,
  { folder }: PlanContext,
): Promise<DesiredObject<JobSpec> | undefined> {
  try {
    return (await folder.open(file)).find((each) => each.address === address) as DesiredObject<JobSpec> | undefined;
  } catch (error) {
    if (isMissingKey(error)) return undefined;
    throw error;
  }
}

export async function compareJob(subject: JobSubject, context: PlanContext): Promise<Comparison<JobMemo>> {
  try {
    return await withMasking(subject, context, (secrets) => compareWithLive(subject, context, secrets));
  } catch (error) {
    const { origin } = subject.desired.spec;
    throw origin && error instanceof HlxError && error.code === "job-invalid" ? inTemplate(error, origin) : error;
  }
}

/** The job that the cluster should hold. For an instance, that may rest on what the cluster has held. */
async function wantedJob(fresh: ParsedJob, live: Job, subject: JobSubject, cluster: Cluster): Promise<ParsedJob> {
  const { address, desired, entry } = subject;
  const { volatileTexts, keepsPackMeta } = desired.spec;
  // Repairing drift must not draw new random values, which may well be passwords that are in use.
  const isAsApplied = entry?.digest === desired.digest && entry.memo?.verified;
  const applied = volatileTexts && isAsApplied ? await appliedVersion(cluster, address, entry) : undefined;
  if (applied) return asParsed(applied);
  return keepsPackMeta ? withPackMeta(fresh, live) : fresh;
}

async function compareWithLive(
  subject: JobSubject,
  context: PlanContext,
  secrets: JobSecrets,
): Promise<Comparison<JobMemo>> {
  const { address, desired, entry } = subject;
  const { cluster, folder } = context;
  const { spec } = desired;
  const [ofFile, live] = await Promise.all([parseJob(cluster, spec), lookUp(context, subject)]);
  const fresh = withRedeployMeta(ofFile, address, context);
  const parsed = live ? await wantedJob(fresh, live, subject, cluster) : fresh;
  const job = keepScaledCounts(parsed.asWritten, live);
  const liveFingerprint = fingerprint(live);
  const sameInputs = entry?.digest === desired.digest;
  await secrets.locate(cluster, ofFile, live);
  const ofFiles = memoOfFiles(spec, fresh.asWritten);
  const isCreatedFromSource = !live && fresh === ofFile && (await keepsSource(cluster, spec, job));
  const memo = isCreatedFromSource ? ofFiles : await withSentDigest(ofFiles, fresh, entry?.memo, live);
  const ranAlready = hasFinished(entry) && (sameInputs || ranBefore(entry.memo ?? {}, memo, fresh.asWritten));
  if (!live && ranAlready) return { index: entry.index, memo, liveFingerprint };

  const result = await preview(desired, job, live, context);
  const circumstances = {
    isUnedited: sameInputs || !entry?.digest,
    hasFinished: ranAlready && !entry.health,
    fixedValues: await fixedValuesOf(fresh, spec),
  };
  const ignores = (change: FieldChange): boolean => isNoise(change, spec, circumstances);
  const changes = live
    ? await findChanges({ subject, live, parsed, memo, plan: result.plan, ignores }, context)
    : summaryOf(job);
  const warnings = result.warnings.map((each) => ({ ...each, message: folder.masker.known(each.message) }));
  const holdsDecrypted = spec.encrypted && !spec.isRecalled && secrets.fields.length > 0;
  const findings = [...(holdsDecrypted ? [secretInJob(secrets.fields)] : []), ...warnings];
  if (live && changes.length === 0)
    return {
      index: live.JobModifyIndex ?? 0,
      memo: { ...memo, version: live.Version ?? 0, live: liveDigest(spec, live) },
      liveFingerprint,
      findings,
    };

  await cluster.once("secrets learnt", () => folder.learnSecrets());
  const unplaceable = (context.options.serverOnly ? [] : result.unplaceable).map(
    (message): Finding => ({ severity: "warning", code: "unplaceable", line: desired.line, message }),
  );
  // Nobody has touched the job since it was recorded as applied, so it is the file's edit that is still to ship.
  const neverShipped = sameInputs && !entry.memo?.verified && live?.JobModifyIndex === entry.index;
  const finishesRetry = live !== undefined && isInterimVersion(live);
  return {
    action: live ? "update" : "create",
    cause: neverShipped ? "file" : undefined,
    liveFingerprint,
    diff: secrets.maskChanges(changes),
    notes: [...redeployNotes(address, job, live, context), ...result.notes],
    restarts: result.restarts,
    findings: [...findings, ...unplaceable],
    refusal: live && refuseNewType(live, job),
    reverted: live && sameInputs && (await wasReverted(cluster, address, entry.index)),
    finishesRetry,
    undo: live && undoOfJob(address, live, entry),
    write: writeOf(
      { desired, live, memo, finishesRetry },
      parsed === ofFile ? packed(cluster, spec, parsed) : kept(parsed),
    ),
  };
}

function kept(parsed: ParsedJob): () => ParsedJob {
  return () => parsed;
}

interface Planned {
  desired: DesiredObject<JobSpec>;
  live: Job | undefined;
  memo: JobMemo;
  finishesRetry: boolean;
}

/** It stands apart so that the plan keeps nothing else of the comparison alive. */
function writeOf(
  { desired, live, memo, finishesRetry }: Planned,
  job: () => ParsedJob,
): PlannedWrite<JobMemo>["write"] {
  const { address, spec } = desired;
  return async (run) => {
    const { cluster, folder } = run;
    if (finishesRetry) await replaceFailedAllocations(address, run);
    const { written, stored } = await register(cluster, desired, job(), live);
    return {
      index: written.JobModifyIndex ?? 0,
      memo: { ...memo, version: written.Version ?? 0, live: liveDigest(spec, stored) },
      ready: healthProbe(cluster, folder, address, written),
    };
  };
}

function secretInJob(fields: string[]): Finding {
  return {
    severity: "warning",
    code: "secret-in-job",
    message: `A decrypted value ends up in this job's spec (in ${listOf(fields)}), where anyone with read-job can read it.`,
    hint: "Put it in a variable file instead, and read it in a template with nomadVar.",
  };
}

/** Nomad plans such a change happily, then refuses to register it. */
function refuseNewType(live: Job, job: Job): HlxError | undefined {
  const typeOf = ({ Type, Periodic, ParameterizedJob }: Job): string =>
    `${Periodic ? "periodic " : ""}${ParameterizedJob ? "parameterized " : ""}${Type || "service"}`;
  if (typeOf(live) === typeOf(job)) return undefined;
  return new HlxError("immutable", `Nomad cannot turn a ${typeOf(live)} job into a ${typeOf(job)} job.`, {
    hint: `To purge it and create it again, run \`hlx apply --replace job/${job.Namespace}/${job.ID}\`.`,
  });
}

async function wasReverted({ client }: Cluster, address: string, index: number): Promise<boolean> {
  const where = scopeOf(address);
  const deployments = await listJobDeployments(client, where);
  return deployments.some(
    (each) =>
      each.JobSpecModifyIndex === index && each.Status === "failed" && /rolling back/.test(each.StatusDescription),
  );
}
