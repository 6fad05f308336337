import { scopeOf } from "../../core/address.ts";
import type { Kind, Live } from "../../engine/kind.ts";
import { evaluateJob, listJobs } from "../../nomad/api/jobs.ts";
import { nomadSaid, unlessDenied } from "../../nomad/failure.ts";
import { compareJob, compareSealedJob } from "./compare.ts";
import { healthProbe } from "./health.ts";
import { identifyJob, type JobSpec } from "./identify.ts";
import type { JobMemo } from "./memo.ts";
import { removeJob } from "./remove.ts";

export const job: Kind<JobSpec, Live, JobMemo> = {
  name: "job",
  identify: identifyJob,

  async list(cluster) {
    // Nomad never denies a token that sees all. Such a denial is a proxy's, and does not mean that there are no jobs.
    const { seesAll } = await cluster.identity();
    const stubs = (await (seesAll ? listJobs(cluster) : unlessDenied(listJobs(cluster)))) ?? [];
    return new Map(
      stubs.map(({ Namespace, ID, JobModifyIndex }) => [`job/${Namespace}/${ID}`, { index: JobModifyIndex }]),
    );
  },

  holds({ live, entry }, { seesAll }) {
    if (live) return live.index === entry.index && entry.memo?.verified === true;
    // Nomad collects a finished batch job, and running it again is not what anyone asked for.
    return seesAll && entry.memo?.once !== undefined && entry.health !== "failed";
  },

  compare: compareJob,
  compareSealed: compareSealedJob,
  remove: removeJob,
  ready: (address, cluster, folder) => healthProbe(cluster, folder, address),

  async resume(address, { cluster, entry }) {
    if (entry(address)?.health !== "failed") return;
    // What made it fail may have been mended since, and Nomad's own retry can be an hour away.
    await evaluateJob(cluster.client, scopeOf(address), true).catch((error: unknown) => {
      if (!nomadSaid(error, /not found|periodic|parameterized/)) throw error;
    });
  },
};
