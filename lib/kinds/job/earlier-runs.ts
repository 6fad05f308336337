import { type Allocation, askPlan, isLive, type Job } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { latestAllocations, ownAllocations } from "./allocations.ts";
import { isBeingScheduled, type JobStatus } from "./status.ts";

/**
 * Nomad does not run a sysbatch job again for a version that leaves its tasks alone, and the allocations that have
 * ended keep their old version. This gives them the job's version, since their outcome stands for it.
 */
export async function withEarlierRuns(cluster: Cluster, job: Job, status: JobStatus): Promise<JobStatus> {
  if (job.Type !== "sysbatch" || job.Stop || isBeingScheduled(status)) return status;
  if (latestAllocations(job, status.allocations).length > 0) return status;
  const earlier = ownAllocations(job, status.allocations).filter((each) => mayStandFor(job, each));
  if (earlier.length === 0 || !(await countsAsUpdatedInPlace(cluster, job))) return status;
  const allocations = status.allocations.map((each) =>
    earlier.includes(each) ? { ...each, JobVersion: job.Version ?? 0 } : each,
  );
  return { ...status, allocations };
}

function mayStandFor(job: Job, allocation: Allocation): boolean {
  const isOfEarlierVersion = allocation.JobVersion < (job.Version ?? 0);
  const hasGroup = job.TaskGroups?.some(({ Name }) => Name === allocation.TaskGroup) ?? false;
  return isOfEarlierVersion && hasGroup && allocation.DesiredStatus === "run" && !isLive(allocation);
}

/**
 * Changed tasks that no node can take leave the same allocations behind, and only the planner tells the two apart.
 * A token that may not ask it cannot apply either, so what it assumes is never recorded.
 */
async function countsAsUpdatedInPlace({ client }: Cluster, job: Job): Promise<boolean> {
  const plan = await unlessDenied(askPlan(client, job, true));
  if (!plan) return true;
  return Object.values(plan.Annotations?.DesiredTGUpdates ?? {}).some(({ InPlaceUpdate = 0 }) => InPlaceUpdate > 0);
}
