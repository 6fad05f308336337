import { type Address, scopeOf } from "../../core/address.ts";
import { pause } from "../../core/concurrency.ts";
import { HlxError } from "../../core/error.ts";
import { count } from "../../core/words.ts";
import type { ApplyContext } from "../../engine/context.ts";
import { isProtected } from "../../engine/protection.ts";
import { type Verdict, waitFor } from "../../engine/wait.ts";
import { revertJob, scaleGroup, stopJob } from "../../nomad/api/job-state.ts";
import {
  type Allocation,
  type Deployment,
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
  isActive,
  isJudgedUnhealthy,
  isShortOfAllocations,
  latestAllocations,
  ownAllocations,
  strandedAllocations,
} from "./allocations.ts";
import { withEarlierRuns } from "./earlier-runs.ts";
import { healthProbe } from "./health.ts";
import { runsOnce, wantedOf } from "./shape.ts";
import { isBeingScheduled, type JobStatus, readJobStatus } from "./status.ts";

/** An hour and a nanosecond. No file has that delay, so it tells the interim version of a retry from any other. */
const INTERIM_DELAY_NANOS = 3600e9 + 1;
const SCHEDULING_TIMEOUT_MS = 60_000;
const START_MS = 15_000;

/** How a job stands before it is retried. */
interface Failure {
  address: Address;
  job: Job;
  status: JobStatus;
  deployment: Deployment | undefined;
  /** The failed allocations that Nomad would not replace even if it were told to reschedule them. */
  unreplaceable: Allocation[];
}

/**
 * Starts the failed parts of a job again, as the job is. Returns its index afterwards, or undefined if nothing
 * had failed. Registering the same job again would do nothing, so each kind of failure needs its own remedy.
 */
export async function retryJob(address: Address, run: ApplyContext): Promise<number | undefined> {
  const { client } = run.cluster;
  const where = scopeOf(address);
  const failure = await findFailure(address, run);
  if (!failure) return undefined;
  if (failure.job.Type === "service") refuseToStopHealthyAllocations(failure);

  // This replaces the failed allocations of a system job, and those of any group that may reschedule.
  await evaluateJob(client, where, true);
  if (failure.unreplaceable.length === 0) await restartFailedDeployment(failure, run);
  else if (runsOnce(failure.job)) await runAgain(failure, run);
  else if (!isAboutToRevert(failure)) await rescheduleOnce(failure, run);

  await awaitScheduling(address, run);
  return (await readJob(client, where))?.JobModifyIndex ?? 0;
}

async function findFailure(address: Address, { cluster }: ApplyContext): Promise<Failure | undefined> {
  const job = await readJob(cluster.client, scopeOf(address));
  if (!job || job.Stop || job.Periodic || job.ParameterizedJob) return undefined;
  const status = await withEarlierRuns(cluster, job, await readJobStatus(cluster, address));
  const deployment = deploymentOf(job, status);
  const failed = [...latestAllocations(job, status.allocations).filter(hasFailed), ...strandedAllocations(job, status)];
  // A rollout is short of allocations until it ends. Only the scheduler knows how many a system job should have.
  const mayLackAllocations = !isRollingOut(deployment) && (job.Type === "system" || isShortOfAllocations(job, status));
  if (failed.length === 0 && deployment?.Status !== "failed" && !mayLackAllocations) return undefined;

  const unreplaceable = failed.filter((allocation) => !isReplacedByEvaluation(job, allocation, deployment));
  return { address, job, status, deployment, unreplaceable };
}

function isRollingOut(deployment: Deployment | undefined): boolean {
  return deployment?.Status === "running" || deployment?.Status === "paused";
}

/** A new version would take Nomad's own revert away from a deployment that is about to fail. */
function isAboutToRevert({ deployment }: Failure): boolean {
  if (deployment?.Status !== "running") return false;
  return Object.values(deployment.TaskGroups ?? {}).some((group) => group.AutoRevert);
}

function groupOf(job: Job, { TaskGroup }: Allocation): Group | undefined {
  return job.TaskGroups?.find(({ Name }) => Name === TaskGroup);
}

function mayReschedule(job: Job, allocation: Allocation): boolean {
  const policy = groupOf(job, allocation)?.ReschedulePolicy;
  return Boolean(policy?.Unlimited || policy?.Attempts);
}

function isReplacedByEvaluation(job: Job, allocation: Allocation, deployment: Deployment | undefined): boolean {
  if (job.Type === "system") return true;
  // During a deployment, the scheduler replaces only what the deployment has given up on.
  if (isRollingOut(deployment) && !allocation.DesiredTransition?.Reschedule) return false;
  return mayReschedule(job, allocation) && allocation.ClientStatus === "failed";
}

/** The allocations that a half-finished rollout has not reached, and that a new deployment would stop with no canary first. */
function outdatedAllocations({ job, status }: Failure): Allocation[] {
  const outdated = ownAllocations(job, status.allocations).filter((each) => each.JobVersion !== job.Version);
  return outdated.filter((each) => isActive(each) && !groupOf(job, each)?.Update?.Canary);
}

/**
 * Each new deployment begins by stopping `max_parallel` outdated allocations, less the number that it places itself.
 * A broken allocation that it does not replace is not counted, so every retry would take down more of the service.
 */
function refuseToStopHealthyAllocations(failure: Failure): void {
  const { job, status, deployment, unreplaceable } = failure;
  const outdated = outdatedAllocations(failure);
  if (outdated.length === 0 || isAboutToRevert(failure)) return;
  const unhealthy = latestAllocations(job, status.allocations).filter(
    (each) => isLive(each) && isJudgedUnhealthy(each),
  );
  // A deployment that is still under way counts its own unhealthy allocations.
  const [broken] = isRollingOut(deployment) ? unreplaceable : [...unreplaceable, ...unhealthy];
  if (!broken) return;

  const message = `It is not retried. Allocation ${broken.ID.slice(0, 8)} of the new version is broken, and a retry would stop more of the ${count(outdated.length, "healthy allocation")} of an earlier version.`;
  throw new HlxError("unhealthy", message, { hint: wayToRetry(job, broken) });
}

function wayToRetry(job: Job, broken: Allocation): string {
  const scope = broken.Namespace === "default" ? "" : `-namespace ${broken.Namespace} `;
  const otherwise = "Change the job's tasks, or put back its previous file.";
  if (isLive(broken)) {
    return `${otherwise} If the cause is mended, run \`nomad alloc stop ${scope}${broken.ID.slice(0, 8)}\` and apply again.`;
  }
  if (mayReschedule(job, broken))
    return `${otherwise} If the cause is mended, apply again once the deployment has failed.`;
  return `${otherwise} Nomad replaces a failed allocation in no other way, in a group that may not reschedule.`;
}

/** A batch job is run again as a whole, so only when none of it is still running. */
async function runAgain(failure: Failure, run: ApplyContext): Promise<void> {
  if (failure.status.allocations.some(isLive)) return;
  if (failure.job.Type === "sysbatch") return purgeAndSubmit(failure, run);
  // Nomad runs a batch job anew for each version.
  await stopJob(run.cluster.client, scopeOf(failure.address));
  await restoreVersion(failure, run);
}

/** Nomad runs a sysbatch job's tasks on a node again only if they have changed, or it has forgotten the last run. */
async function purgeAndSubmit({ address, job }: Failure, run: ApplyContext): Promise<void> {
  const refusal = (why: string, wayOn: string): HlxError =>
    new HlxError("unhealthy", `It has failed, and is not run again: that takes a purge, and ${why}.`, {
      hint: `Change its tasks, or ${wayOn}.`,
    });
  if (isProtected(run.folder.config, address, run.current(address)))
    throw refusal("it is protected", "set protect = false");
  if (run.options.noPurge) throw refusal("this run purges nothing", "apply without --no-purge");

  // Purging a job while one of its evaluations is pending can crash a Nomad server.
  await awaitScheduling(address, run);
  await stopJob(run.cluster.client, scopeOf(address), { purge: true });
  await submitJob(run.cluster.client, job, 0);
}

/**
 * In a group that may not reschedule, a failed allocation keeps its place through any number of versions. So an
 * interim version allows rescheduling for one evaluation. It changes healthy allocations in place.
 */
async function rescheduleOnce(failure: Failure, run: ApplyContext): Promise<void> {
  const { address, job } = failure;
  const { client } = run.cluster;
  // The forced reschedule uses up the one attempt, so a replacement that fails at once leaves no evaluation for later.
  const ReschedulePolicy = {
    Attempts: 1,
    Interval: 2 * INTERIM_DELAY_NANOS,
    Unlimited: false,
    Delay: INTERIM_DELAY_NANOS,
    DelayFunction: "constant",
  };
  const TaskGroups = job.TaskGroups?.map((group): Group => ({ ...group, ReschedulePolicy }));
  await submitJob(client, { ...job, TaskGroups }, job.JobModifyIndex ?? 0);
  await replaceFailedAllocations(address, run);
  await restoreVersion(failure, run);
}

/** What the interim version is for. Once this returns, the job's own version can be put back. */
export async function replaceFailedAllocations(address: Address, run: ApplyContext): Promise<void> {
  await evaluateJob(run.cluster.client, scopeOf(address), true);
  await awaitScheduling(address, run);
  await awaitStart(address, run);
}

/**
 * A client that gets a new version of an allocation just as its task starts may miss the start, and then never finds
 * the allocation healthy. One that takes longer than this to start is unlikely to do so at that very moment.
 */
async function awaitStart(address: Address, { cluster }: ApplyContext): Promise<void> {
  const isStarting = (each: Allocation): boolean => isActive(each) && each.ClientStatus === "pending";
  const deadline = Date.now() + START_MS;
  while (Date.now() < deadline && (await readJobStatus(cluster, address)).allocations.some(isStarting))
    await pause(250);
}

/** Whether a run died in the middle of a retry, and left the job on the version that allows rescheduling. */
export function isInterimVersion({ TaskGroups }: Job): boolean {
  return TaskGroups?.some(({ ReschedulePolicy }) => ReschedulePolicy?.Delay === INTERIM_DELAY_NANOS) ?? false;
}

async function restoreVersion({ address, job }: Failure, run: ApplyContext): Promise<void> {
  const to = job.Version ?? 0;
  await awaitScheduling(address, run);
  await revertJob(run.cluster.client, scopeOf(address), { from: to + 1, to });
}

/** Nomad places nothing more for a failed deployment, and only a new version starts another. */
async function restartFailedDeployment(failure: Failure, run: ApplyContext): Promise<void> {
  const { address, job, deployment } = failure;
  const { cluster, folder } = run;
  const [group] = job.TaskGroups ?? [];
  if (deployment?.Status !== "failed" || !group) return;
  // A system job's replacements are placed outside any deployment, so the new one would not wait for them.
  if (job.Type === "system" && outdatedAllocations(failure).length > 0)
    await run.wait(healthProbe(cluster, folder, address));
  await scaleGroup(cluster.client, scopeOf(address), group.Name, wantedOf(group), "hlx retries a failed deployment");
}

/** A retry is several writes that belong together, so this short wait between them goes on when the run is stopped. */
function awaitScheduling(address: Address, { cluster }: ApplyContext): Promise<void> {
  const probe = async (): Promise<Verdict> =>
    isBeingScheduled(await readJobStatus(cluster, address))
      ? { state: "waiting", reason: "being scheduled" }
      : { state: "ready", reason: "scheduled" };
  const neverAborted = new AbortController().signal;
  return waitFor(probe, { timeoutMs: SCHEDULING_TIMEOUT_MS, signal: neverAborted, onProgress: () => undefined });
}
