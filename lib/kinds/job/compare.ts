import { scopeOf } from "../../core/address.ts";
import { canonical, digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { Finding } from "../../core/finding.ts";
import { listOf } from "../../core/words.ts";
import type { Comparison, Live, Opaque, Owned, Subject, Survey } from "../../engine/kind.ts";
import type { Entry } from "../../ledger/entry.ts";
import { type Deployment, type Job, jobPath, readJob } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { listProvesAbsence } from "../shared/common.ts";
import { type FieldChange, maskChanges, summaryOf } from "./diff.ts";
import { healthProbe } from "./health.ts";
import type { JobSpec } from "./identify.ts";
import { parseJob } from "./parse.ts";
import { preview } from "./preview.ts";
import { register } from "./register.ts";
import { fieldsHolding, fingerprint, keepScaledCounts, runsOnce } from "./shape.ts";

export interface JobMemo {
  /** For a job that runs once: a digest of the parsed job, to know it again after Nomad has collected it. */
  once?: string;
  /** The names of the fields that hold decrypted values. Their old values stay hidden in the next diff. */
  hidden?: string[];
  /** For a job with encrypted inputs: the live job's fingerprint, to tell scaling from drift without the key. */
  live?: string;
}

type JobSubject<Spec = JobSpec> = Subject<Spec, Live, JobMemo>;

const RANDOM = /[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}|\$2a\$\d\d\$[\w./]{53}/g;

/** Undefined only if the job surely is absent: for a token with narrow rights, the list proves nothing. */
async function lookUp(survey: Survey, { address, live }: Omit<Owned, "entry">): Promise<Job | undefined> {
  return live || !listProvesAbsence(address, survey) ? readJob(survey.cluster.client, scopeOf(address)) : undefined;
}

function hasFinished(entry: Entry<JobMemo> | undefined): entry is Entry<JobMemo> {
  return entry?.memo?.once !== undefined && entry.health !== "failed";
}

export async function compareSealedJob(
  subject: JobSubject<unknown>,
  survey: Survey,
): Promise<Comparison<JobMemo> | Opaque> {
  const { declared, entry } = subject;
  const live = await lookUp(survey, subject);
  const seen = fingerprint(live);
  const asApplied = entry?.digest === declared.digest && (live ? entry.memo?.live === seen : hasFinished(entry));
  if (asApplied) return { index: live?.JobModifyIndex ?? entry.index, memo: entry.memo, seen };
  return { action: "opaque", exists: live !== undefined, seen, diff: [] };
}

export async function compareJob(subject: JobSubject, survey: Survey): Promise<Comparison<JobMemo>> {
  const { address, declared, entry } = subject;
  const { cluster, folder } = survey;
  const { spec } = declared;
  const [parsed, live] = await Promise.all([parseJob(cluster, spec), lookUp(survey, subject)]);
  const job = keepScaledCounts(parsed, live);
  const seen = fingerprint(live);
  const sameInputs = entry?.digest === declared.digest;
  const hidden = fieldsHolding(job, declared.secrets?.reveal() ?? []);
  const once = runsOnce(job) ? digestOf(canonical(parsed)) : undefined;
  const memoFor = (stored: Job | undefined): JobMemo | undefined =>
    once || spec.encrypted
      ? { once, hidden: hidden.length > 0 ? hidden : undefined, live: spec.encrypted ? fingerprint(stored) : undefined }
      : undefined;
  const ranAlready = hasFinished(entry) && (sameInputs || entry.memo?.once === once);
  if (!live && ranAlready) return { index: entry.index, memo: entry.memo, seen };

  const result = await preview(declared, job, live, survey);
  const unix = (text: string): string => text.replaceAll("\r\n", "\n");
  const isNoise = ({ path, before = "", after = "" }: FieldChange): boolean =>
    // Stopping a batch job tidies it away, unless it had not been seen to finish.
    (ranAlready && !entry.health && path.join() === "Stop") ||
    // Nomad's CLI keeps Windows line endings in heredocs. Taking over such a job must not restart it.
    (spec.hadCrlf === true &&
      before !== after &&
      unix(before) === (sameInputs || !entry?.digest ? unix(after) : after)) ||
    (spec.volatile === true &&
      (sameInputs || !entry?.digest) &&
      before !== after &&
      before.replace(RANDOM, "") === after.replace(RANDOM, ""));
  const changes = result.changes.filter((change) => !isNoise(change));
  const findings = hidden.length > 0 ? [secretInJob(hidden)] : [];
  if (live && changes.length === 0) return { index: live.JobModifyIndex ?? 0, memo: memoFor(live), seen, findings };

  await cluster.once("secrets learnt", () => folder.learnSecrets());
  const unplaceable = (survey.options.serverOnly ? [] : result.unplaceable).map(
    (message): Finding => ({ severity: "warning", code: "unplaceable", line: declared.line, message }),
  );
  return {
    action: live ? "update" : "create",
    seen,
    diff: maskChanges(live ? changes : summaryOf(job), [...hidden, ...(entry?.memo?.hidden ?? [])], folder.masker),
    notes: result.notes,
    restarts: result.restarts,
    findings: [...findings, ...unplaceable],
    refusal: live && refuseNewType(live, job),
    reverted: live && sameInputs && (await wasReverted(cluster, address, entry.index)),
    async write() {
      const written = await register(cluster, declared, parsed, live);
      const stored = spec.encrypted ? await readJob(cluster.client, scopeOf(address)) : undefined;
      const memo = memoFor(stored?.JobModifyIndex === written.JobModifyIndex ? stored : undefined);
      return { index: written.JobModifyIndex ?? 0, memo, ready: healthProbe(cluster, folder, address, written) };
    },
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
    hint: `Give the job a new name, or run \`nomad job stop -purge ${job.ID}\` and apply again.`,
  });
}

async function wasReverted({ client }: Cluster, address: string, index: number): Promise<boolean> {
  const where = scopeOf(address);
  const deployments = await client.list<Deployment>(jobPath(where, "/deployments"), { namespace: where.namespace });
  return deployments.some(
    (each) =>
      each.JobSpecModifyIndex === index && each.Status === "failed" && /rolling back/.test(each.StatusDescription),
  );
}
