import { scopeOf } from "../../core/address.ts";
import type { Declared } from "../../folder/declared.ts";
import { type Job, jobPath, readJob } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { nomadSaid } from "../../nomad/failure.ts";
import { changedSincePlan } from "../shared/common.ts";
import type { JobSpec } from "./identify.ts";
import { askPlan, changesOf } from "./preview.ts";
import { fingerprint, keepScaledCounts, stringsIn } from "./shape.ts";

/** Nomad drops a larger source, and then shows that of version 0 in its place. */
const MAX_SUBMISSION_BYTES = 1_000_000;

/** Submits a job over the version that was planned against. Returns it with its new version and indexes. */
export async function register(
  cluster: Cluster,
  { address, spec }: Declared<JobSpec>,
  parsed: Job,
  planned: Job | undefined,
): Promise<Job> {
  const { client } = cluster;
  const where = scopeOf(address);
  let live = planned;
  for (let attempt = 0; ; attempt++) {
    const job = keepScaledCounts(parsed, live);
    try {
      const { JobModifyIndex } = await client.write<{ JobModifyIndex: number }>({
        method: "POST",
        path: jobPath(where),
        query: { namespace: where.namespace },
        body: {
          Job: job,
          EnforceIndex: true,
          JobModifyIndex: live?.JobModifyIndex ?? 0,
          Submission: submissionOf(spec, parsed),
        },
        repeatable: true,
      });
      return {
        ...job,
        JobModifyIndex,
        Version: live ? (live.Version ?? 0) + 1 : 0,
        CreateIndex: live?.CreateIndex ?? JobModifyIndex,
      };
    } catch (error) {
      if (!nomadSaid(error, /Enforcing job modify index/)) throw error;
    }
    live = await readJob(client, where);
    // An autoscaler may have moved the index, which changes nothing that the plan showed.
    if (fingerprint(live) === fingerprint(planned) && attempt < 3) continue;
    // So does this very write, when its reply is lost and it is sent again.
    if (live && (await isRegistered(cluster, keepScaledCounts(parsed, live), live))) return live;
    throw changedSincePlan(address);
  }
}

async function isRegistered(cluster: Cluster, job: Job, live: Job): Promise<boolean> {
  const plan = await askPlan(cluster, job, true);
  return plan.JobModifyIndex === live.JobModifyIndex && changesOf(plan, live, job).length === 0;
}

/**
 * The source that Nomad's UI shows, to anyone with read-job. HCL is used only if all that was written into it
 * is in the job anyway; otherwise the job itself stands in as its own source.
 */
function submissionOf(spec: JobSpec, job: Job): { Source: string; Format: string } | undefined {
  const source = spec.source.reveal();
  const texts = spec.embedded ? stringsIn(job).flat() : [];
  const addsNothing = (spec.embedded?.reveal() ?? []).every((value) =>
    texts.some((text) => text.includes(value.trim())),
  );
  const fits = (text: string): boolean => Buffer.byteLength(text) <= MAX_SUBMISSION_BYTES;
  if (typeof source === "string" && addsNothing && !spec.encrypted && fits(source))
    return { Source: source, Format: "hcl2" };
  const json = JSON.stringify({ Job: job }, (_key, value: unknown) => value ?? undefined, 2);
  return fits(json) ? { Source: json, Format: "json" } : undefined;
}
