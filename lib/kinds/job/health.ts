import { type Address, scopeOf } from "../../core/address.ts";
import type { Probe } from "../../engine/wait.ts";
import type { Folder } from "../../folder/folder.ts";
import { type Job, readJob } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { assessHealth } from "./assess-health.ts";
import { withEarlierRuns } from "./earlier-runs.ts";
import { explainFailure } from "./explain-failure.ts";
import { maskReason } from "./secrets/running-job.ts";
import { readJobStatus } from "./status.ts";

/** Watches the version of a job that was just written, or with no `written`, whichever is live. */
export function healthProbe(cluster: Cluster, folder: Folder, address: Address, written?: Job): Probe {
  let job = written;
  return async () => {
    const status = await readJobStatus(cluster, address);
    // Submitting a job that Nomad finds unchanged makes no version, and its reply then has the wrong index.
    const hasWrongIndex = status.job !== undefined && status.job.JobModifyIndex < (job?.JobModifyIndex ?? 0);
    if (!job || hasWrongIndex) job = await readJob(cluster.client, scopeOf(address));
    if (!job) return { state: "ready", reason: "finished" };
    if (!status.job) {
      // Only a direct read tells a job that is gone from one that the token may not list.
      const live = await readJob(cluster.client, scopeOf(address));
      status.job = live && { Stop: Boolean(live.Stop), JobModifyIndex: live.JobModifyIndex ?? 0 };
    }
    const { culprit, ...verdict } = assessHealth(job, await withEarlierRuns(cluster, job, status));
    if (verdict.state === "failed") verdict.reason = await maskReason(cluster, folder, job, verdict.reason);
    const current = job;
    return verdict.state === "failed" && culprit
      ? { ...verdict, explain: () => explainFailure(cluster, folder, current, culprit) }
      : verdict;
  };
}
