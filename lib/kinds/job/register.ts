import { scopeOf } from "../../core/address.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import { askPlan, type Job, type JobPlan, type JobSource, readJob, submitJob } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { nomadSaid } from "../../nomad/failure.ts";
import { changedSincePlan, notStored } from "../shared/common.ts";
import type { FieldChange } from "./diff.ts";
import { changesTo } from "./equality.ts";
import type { JobSpec } from "./identify.ts";
import { fixedValuesOf, isNoise } from "./noise.ts";
import type { ParsedJob } from "./parse.ts";
import { cannotPlan } from "./preview.ts";
import { fingerprint, holdsText, keepScaledCounts } from "./shape.ts";

/** Nomad drops a larger source, and then shows that of version 0 in its place. */
const MAX_SUBMISSION_BYTES = 1_000_000;

export interface Registered {
  /** The job with its new version and indexes. */
  written: Job;
  /** The job as it was read back. Undefined if something else has written it again since. */
  stored?: Job;
}

/** Submits a job over the version that was planned against, and reads it back. It need not differ from that one. */
export async function register(
  cluster: Cluster,
  desired: DesiredObject<JobSpec>,
  parsed: ParsedJob,
  planned: Job | undefined,
): Promise<Registered> {
  const { client } = cluster;
  const { address, spec } = desired;
  const source = submissionOf(spec, parsed.asWritten);
  let live = planned;
  for (let attempt = 0; ; attempt++) {
    const job = keepScaledCounts(parsed.asWritten, live);
    try {
      const index = await submitJob(client, job, live?.JobModifyIndex ?? 0, source);
      return await readBack(cluster, address, { job, index, previous: live });
    } catch (error) {
      if (!nomadSaid(error, /Enforcing job modify index/)) throw error;
    }
    live = await readJob(client, scopeOf(address));
    // An autoscaler may have moved the index, which changes nothing that the plan showed.
    if (fingerprint(live) === fingerprint(planned) && attempt < 3) continue;
    // So does this very write, when its reply is lost and it is sent again.
    if (live && (await isRegistered(cluster, spec, parsed, live))) return { written: live, stored: live };
    throw changedSincePlan(address);
  }
}

interface Submitted {
  job: Job;
  /** The modify index in Nomad's reply. */
  index: number;
  previous: Job | undefined;
}

async function readBack({ client }: Cluster, address: string, submitted: Submitted): Promise<Registered> {
  const { job, index, previous } = submitted;
  const stored = await readJob(client, scopeOf(address));
  if (!stored) throw notStored(address);
  const storedIndex = stored.JobModifyIndex ?? 0;
  if (storedIndex === index) return { written: stored, stored };
  if (storedIndex > index) {
    // Something else has written the job since. What this write stored can only be worked out.
    const Version = previous ? (previous.Version ?? 0) + 1 : 0;
    return { written: { ...job, JobModifyIndex: index, Version, CreateIndex: previous?.CreateIndex ?? index } };
  }
  // When the job is stored already, newer versions of Nomad answer with its other index, which can be higher.
  if (index <= Number(stored.ModifyIndex)) return { written: stored, stored };
  throw notStored(address);
}

async function isRegistered(cluster: Cluster, spec: JobSpec, parsed: ParsedJob, live: Job): Promise<boolean> {
  let plan: JobPlan | undefined;
  try {
    plan = await askPlan(cluster.client, keepScaledCounts(parsed.asWritten, live), true);
  } catch (error) {
    if (!cannotPlan(error)) throw error;
  }
  if (plan && plan.JobModifyIndex !== live.JobModifyIndex) return false;
  const circumstances = { isUnedited: true, hasFinished: false, fixedValues: await fixedValuesOf(parsed, spec) };
  const ignores = (change: FieldChange): boolean => isNoise(change, spec, circumstances);
  return (await changesTo(cluster, live, parsed, { plan, isNoise: ignores })).length === 0;
}

/**
 * The source that Nomad's UI shows, to anyone with read-job. HCL is used only if it has no secrets, and all that
 * was written into it is in the job anyway; otherwise the job itself stands in as its own source.
 */
function submissionOf(spec: JobSpec, job: Job): JobSource | undefined {
  const source = spec.source.reveal();
  const addsNothing = (spec.embedded?.reveal() ?? []).every((value) => holdsText(job, value.trim()));
  const hasSecrets = spec.provenance.reveal() !== undefined;
  // A repair submits the random values that were applied, and the text has new ones.
  const isSameJob = spec.volatileTexts === undefined;
  if (typeof source === "string" && addsNothing && !hasSecrets && isSameJob && fits(source))
    return { Source: source, Format: "hcl2" };
  return jsonSubmission(job);
}

/** Whether Nomad will keep the HCL that a job was parsed from. */
export async function keepsSource(cluster: Cluster, spec: JobSpec, job: Job): Promise<boolean> {
  return submissionOf(spec, job)?.Format === "hcl2" && cluster.supports("job-submissions");
}

export function jsonSubmission(job: Job): JobSource | undefined {
  const json = JSON.stringify({ Job: job }, (_key, value: unknown) => value ?? undefined, 2);
  return fits(json) ? { Source: json, Format: "json" } : undefined;
}

function fits(source: string): boolean {
  return Buffer.byteLength(source) <= MAX_SUBMISSION_BYTES;
}
