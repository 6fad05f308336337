import { type Address, type Scoped, scopeOf } from "../../core/address.ts";
import type { ApplyContext } from "../../engine/context.ts";
import type { Verdict } from "../../engine/wait.ts";
import { revertJob, scaleGroup, stopJob } from "../../nomad/api/job-state.ts";
import {
  type Allocation,
  evaluateJob,
  type Group,
  isLive,
  type Job,
  readJob,
  submitJob,
} from "../../nomad/api/jobs.ts";
import {
  deploymentOf,
  hasFailed,
  isShortOfAllocations,
  latestAllocations,
  strandedAllocations,
} from "./assess-health.ts";
import { runsOnce, wantedOf } from "./shape.ts";
import { isBeingScheduled, type JobStatus, readJobStatus } from "./status.ts";

const HOUR_NANOS = 3600e9;

/**
 * Starts the failed parts of a job again, as the job is. Returns its index afterwards, or undefined if nothing
 * had failed. Registering the same job again would do nothing, so each kind of failure needs its own remedy.
 */
export async function retryJob(address: Address, run: ApplyContext): Promise<number | undefined> {
  const { client } = run.cluster;
  const where = scopeOf(address);
  const job = await readJob(client, where);
  if (!job || job.Stop || job.Periodic || job.ParameterizedJob) return undefined;
  const status = await readJobStatus(run.cluster, address);
  const deployment = deploymentOf(job, status);
  const failed = [...latestAllocations(job, status.allocations).filter(hasFailed), ...strandedAllocations(job, status)];
  const deploymentFailed = deployment?.Status === "failed";
  // A rollout is short of allocations until it ends. Only the scheduler knows how many a system job should have.
  const isRollingOut = deployment?.Status === "running" || deployment?.Status === "paused";
  const mayLackAllocations = !isRollingOut && (job.Type === "system" || isShortOfAllocations(job, status));
  if (failed.length === 0 && !deploymentFailed && !mayLackAllocations) return undefined;

  // This replaces the failed allocations of a system job, and those of any group that may reschedule.
  await evaluateJob(client, where, true);
  const stranded = failed.filter((allocation) => !isReplacedByEvaluation(job, allocation, isRollingOut));
  const willRevert =
    deployment?.Status === "running" && Object.values(deployment.TaskGroups ?? {}).some((group) => group.AutoRevert);
  if (stranded.length > 0 && runsOnce(job)) {
    const runAgain = job.Type === "sysbatch" ? purgeAndSubmit : stopAndStart;
    if (!status.allocations.some(isLive)) await runAgain(job, address, run);
  } else if (stranded.length > 0) {
    // A new version would take Nomad's own revert away from a deployment that is about to fail.
    if (!willRevert) await rescheduleOnce(job, address, run);
  } else if (deploymentFailed) await startNewDeployment(job, where, run);

  await awaitScheduling(address, run);
  return (await readJob(client, where))?.JobModifyIndex ?? 0;
}

function isReplacedByEvaluation(job: Job, allocation: Allocation, isRollingOut: boolean): boolean {
  if (job.Type === "system") return true;
  // During a deployment, the scheduler replaces only what the deployment has given up on.
  if (isRollingOut && !allocation.DesiredTransition?.Reschedule) return false;
  const policy = job.TaskGroups?.find(({ Name }) => Name === allocation.TaskGroup)?.ReschedulePolicy;
  const mayReschedule = Boolean(policy?.Unlimited || policy?.Attempts);
  return mayReschedule && allocation.ClientStatus === "failed";
}

/** Nomad runs a batch job anew for each version. Nothing of it is running, so the stop interrupts nothing. */
async function stopAndStart(job: Job, address: Address, run: ApplyContext): Promise<void> {
  await stopJob(run.cluster.client, scopeOf(address));
  await restoreVersion(job, address, run);
}

/** Nomad runs a sysbatch job's tasks on a node again only if they have changed, or it has forgotten the last run. */
async function purgeAndSubmit(job: Job, address: Address, run: ApplyContext): Promise<void> {
  // Purging a job while one of its evaluations is pending can crash a Nomad server.
  await awaitScheduling(address, run);
  await stopJob(run.cluster.client, scopeOf(address), { purge: true });
  await submitJob(run.cluster.client, job, 0);
}

/**
 * In a group that may not reschedule, a failed allocation keeps its place through any number of versions. So the
 * job is allowed to reschedule for one evaluation, which changes healthy allocations in place and stops none.
 */
async function rescheduleOnce(job: Job, address: Address, run: ApplyContext): Promise<void> {
  const { client } = run.cluster;
  const where = scopeOf(address);
  const ReschedulePolicy = { Attempts: 0, Unlimited: true, Delay: HOUR_NANOS, DelayFunction: "constant" };
  const TaskGroups = job.TaskGroups?.map((group): Group => ({ ...group, ReschedulePolicy }));
  await submitJob(client, { ...job, TaskGroups }, job.JobModifyIndex ?? 0);
  await evaluateJob(client, where, true);
  await restoreVersion(job, address, run);
}

async function restoreVersion({ Version }: Job, address: Address, run: ApplyContext): Promise<void> {
  const to = Version ?? 0;
  await awaitScheduling(address, run);
  await revertJob(run.cluster.client, scopeOf(address), { from: to + 1, to });
}

/** Nomad places nothing more for a failed deployment, and only a new version starts another. */
async function startNewDeployment({ TaskGroups }: Job, where: Scoped, { cluster }: ApplyContext): Promise<void> {
  const [group] = TaskGroups ?? [];
  if (group) await scaleGroup(cluster.client, where, group.Name, wantedOf(group), "hlx retries a failed deployment");
}

/** It also ends when the run is stopped. A job left on its interim version then is drift, which the next run repairs. */
function awaitScheduling(address: Address, { cluster, wait }: ApplyContext): Promise<void> {
  const verdictOf = (status: JobStatus): Verdict =>
    isBeingScheduled(status)
      ? { state: "waiting", reason: "being scheduled" }
      : { state: "ready", reason: "scheduled" };
  return wait(async () => verdictOf(await readJobStatus(cluster, address)));
}
