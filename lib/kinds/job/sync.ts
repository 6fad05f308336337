import type { Live, Sync } from "../../engine/kind.ts";
import { jobAddress, listJobs } from "../../nomad/api/jobs.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { compareEncryptedJob, compareJob } from "./compare.ts";
import { withCsiWaits } from "./csi.ts";
import type { JobSpec } from "./identify.ts";
import type { JobMemo } from "./memo.ts";
import { removeJob } from "./remove.ts";
import { areSecretsRecorded } from "./secrets/masked-comparison.ts";
import { findJobUses } from "./uses.ts";
import { jobVersions } from "./versions.ts";

export const jobSync: Sync<JobSpec, Live, JobMemo> = {
  redeploys: true,

  async list(cluster) {
    // Nomad never denies a token that sees all. Such a denial is a proxy's, and does not mean that there are no jobs.
    const { seesAll } = await cluster.identity();
    const stubs = seesAll ? await listJobs(cluster) : await unlessDenied(listJobs(cluster));
    return new Map((stubs ?? []).map((stub) => [jobAddress(stub), { index: stub.JobModifyIndex }]));
  },

  isUpToDate({ desired, live, entry }, { seesAll }) {
    if (!areSecretsRecorded(desired, entry.memo)) return false;
    if (live) return live.index === entry.index && entry.memo?.verified === true;
    // Nomad collects a finished batch job, and running it again is not what anyone asked for.
    return seesAll && entry.memo?.once !== undefined && entry.health !== "failed";
  },

  compare: async (subject, context) => withCsiWaits(subject.desired, await compareJob(subject, context)),
  compareEncrypted: compareEncryptedJob,
  planRemoval: removeJob,
  findUses: findJobUses,
  versions: jobVersions,
};
