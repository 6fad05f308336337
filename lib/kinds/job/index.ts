import type { Kind, Live } from "../../engine/kind.ts";
import { jobAddress, listJobs } from "../../nomad/api/jobs.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { compareJob, compareSealedJob } from "./compare.ts";
import { healthProbe } from "./health.ts";
import { identifyJob, type JobSpec } from "./identify.ts";
import type { JobMemo } from "./memo.ts";
import { removeJob } from "./remove.ts";
import { watchRestart } from "./restarts.ts";
import { retryJob } from "./retry.ts";
import { areSecretsRecorded } from "./secrets/masked-comparison.ts";
import { findUnhealthyJobs } from "./unhealthy.ts";
import { findJobUses, isJobRunning } from "./uses.ts";

export const job: Kind<JobSpec, Live, JobMemo> = {
  name: "job",
  identify: identifyJob,

  async list(cluster) {
    // Nomad never denies a token that sees all. Such a denial is a proxy's, and does not mean that there are no jobs.
    const { seesAll } = await cluster.identity();
    const stubs = (await (seesAll ? listJobs(cluster) : unlessDenied(listJobs(cluster)))) ?? [];
    return new Map(stubs.map((stub) => [jobAddress(stub), { index: stub.JobModifyIndex }]));
  },

  holds({ declared, live, entry }, { seesAll }) {
    if (!areSecretsRecorded(declared, entry.memo)) return false;
    if (live) return live.index === entry.index && entry.memo?.verified === true;
    // Nomad collects a finished batch job, and running it again is not what anyone asked for.
    return seesAll && entry.memo?.once !== undefined && entry.health !== "failed";
  },

  compare: compareJob,
  compareSealed: compareSealedJob,
  remove: removeJob,
  ready: (address, cluster, folder) => healthProbe(cluster, folder, address),
  retry: retryJob,
  findUnhealthy: findUnhealthyJobs,
  watchRestart,
  isRunning: isJobRunning,
  findUses: findJobUses,
};
