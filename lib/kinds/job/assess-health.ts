import { count } from "../../core/words.ts";
import type { Verdict } from "../../engine/wait.ts";
import { explainPlacement, type Placement } from "../../explain/placement.ts";
import { type Allocation, type Deployment, isLive, type Job } from "../../nomad/api/jobs.ts";
import { wantedOf } from "./shape.ts";
import { isBeingScheduled, type JobStatus } from "./status.ts";

/** A failure may name the allocation that shows why. */
export type JobVerdict = Verdict & { culprit?: Allocation };

/** Old allocations may still be giving up their ports, memory and claims. */
const PLACEMENT_GRACE_MS = 20_000;
/** Where Nomad does not judge health, a task must at least outlive its start. */
const STEADY_MS = 3000;

/** How one version of a job is doing. Each type of job has its own signal. */
export function assessHealth(job: Job, status: JobStatus): JobVerdict {
  if (job.Periodic || job.ParameterizedJob)
    return { state: "ready", reason: job.Periodic ? "periodic" : "parameterized" };
  const isBatch = job.Type === "batch" || job.Type === "sysbatch";
  const index = job.JobModifyIndex ?? 0;
  const deployment = deploymentOf(job, status);
  const allocations = latestAllocations(job, status.allocations);
  const broken = allocations.find(hasFailed) ?? strandedAllocations(job, status)[0];
  const culprit = broken ?? allocations.find((each) => each.DeploymentStatus?.Healthy === false);

  // Nomad replaces a system job's failed allocation even after the deployment has failed. That one's fate decides.
  const isRetrying =
    isSystem(job) &&
    status.job?.JobModifyIndex === index &&
    (isBeingScheduled(status) || (!culprit && allocations.length > 0));
  if (
    deployment?.Status === "failed" &&
    !isRetrying &&
    (culprit || status.job?.JobModifyIndex !== index || !areAll("running", job, allocations))
  ) {
    const reverted = /rolling back to job version (\d+)/.exec(deployment.StatusDescription)?.[1];
    const reason = reverted
      ? `The deployment failed, and Nomad reverted the job to version ${reverted}.`
      : `The deployment failed: ${deployment.StatusDescription}.`;
    const hint = reverted ? undefined : "If the cause lay outside the job's file, mend it and apply again.";
    return { state: "failed", reason, hint, culprit: culprit ?? allocations[0] };
  }
  if (!status.job || status.job.Stop) {
    const wasCollected = !status.job && status.allocations.length === 0;
    if (isBatch && (job.Stop || wasCollected || (!broken && areAll("complete", job, allocations))))
      return { state: "ready", reason: "finished" };
    const reason = `The job has been stopped${isBatch ? " before it finished" : ""}.`;
    return { state: "failed", reason, hint: "Apply again to start it.", blameless: !isBatch };
  }
  if (status.job.JobModifyIndex > index && deployment?.Status !== "successful") {
    return {
      state: "failed",
      reason: "Something else changed the job before it became healthy.",
      hint: "Run `hlx plan` to see what.",
      confirmMs: 500,
      blameless: !isBatch,
    };
  }
  if (isBeingScheduled(status)) return { state: "waiting", reason: "being scheduled" };

  if (broken) {
    const how = wasCutOff(broken) ? "was cut off by max_run_duration" : "failed";
    const reason = `Allocation ${broken.ID.slice(0, 8)} ${how} on node ${broken.NodeName}.`;
    const willRevert = deployment?.Status === "running" && deployment.TaskGroups?.[broken.TaskGroup]?.AutoRevert;
    const willRetry = isBatch && broken.FollowupEvalID;
    // The retry of a batch allocation is decided a moment after it fails.
    if (failedInSetup(broken) || !(willRevert || willRetry))
      return { state: "failed", reason, culprit: broken, confirmMs: isBatch ? 1000 : 0 };
    return {
      state: "waiting",
      reason: `${reason} Waiting for Nomad to ${willRevert ? "revert the job" : "retry it"}.`,
    };
  }
  const stuck = unplaced(job, status, allocations);
  if (stuck)
    return {
      state: "failed",
      reason: stuck.reason,
      hint: stuck.hint,
      confirmMs: PLACEMENT_GRACE_MS,
      blameless: !isBatch,
      contended: stuck.exhausted,
    };
  if (deployment && deployment.Status !== "successful" && deployment.Status !== "failed")
    return assessDeployment(job, deployment);
  return isBatch ? assessBatch(allocations) : assessAllocations(job, allocations);
}

/** The newest deployment of this version of the job. */
export function deploymentOf(job: Job, { deployments }: JobStatus): Deployment | undefined {
  const own = deployments.filter(
    (each) => each.JobVersion === job.Version && each.CreateIndex >= (job.JobModifyIndex ?? 0),
  );
  return own.sort((a, b) => b.CreateIndex - a.CreateIndex)[0];
}

export function hasFailed(allocation: Allocation): boolean {
  return allocation.ClientStatus === "failed" || wasCutOff(allocation);
}

/** From Nomad 2.0. Such an allocation is "complete", although its work is not. */
function wasCutOff({ ClientStatus, ClientDescription }: Allocation): boolean {
  return ClientStatus === "complete" && ClientDescription === "allocation exceeded max_run_duration";
}

/** Whether a service runs fewer allocations than it asks for. */
export function isShortOfAllocations(job: Job, status: JobStatus): boolean {
  if (job.Type !== "service") return false;
  const wanted = (job.TaskGroups ?? []).reduce((sum, group) => sum + wantedOf(group), 0);
  return status.allocations.filter((each) => isLive(each) && each.DesiredStatus === "run").length < wanted;
}

function failedInSetup({ TaskStates }: Allocation): boolean {
  return Object.values(TaskStates ?? {}).some(({ Events }) => Events?.some(({ Type }) => Type === "Setup Failure"));
}

function isSystem({ Type }: Job): boolean {
  return Type === "system" || Type === "sysbatch";
}

/** The newest allocation of this version in each slot. A purged job of the same name can leave older ones. */
export function latestAllocations(job: Job, all: Allocation[]): Allocation[] {
  const own = all.filter((each) => each.CreateIndex >= (job.CreateIndex ?? 0));
  own.sort((a, b) => a.CreateIndex - b.CreateIndex);
  const slotOf = (each: Allocation): string => (isSystem(job) ? each.Name + each.NodeID : each.Name);
  const latest = new Map(own.filter((each) => each.JobVersion === job.Version).map((each) => [slotOf(each), each]));
  return [...latest.values()].filter(
    ({ DesiredStatus, ClientStatus }) => DesiredStatus === "run" || ClientStatus === "failed",
  );
}

/**
 * A service's failed allocations of earlier versions that still hold their slots. Where a group may not reschedule,
 * Nomad replaces them only for a version that changes their tasks, and calls the deployment a success all the same.
 */
export function strandedAllocations(job: Job, status: JobStatus): Allocation[] {
  if (job.Type !== "service" || deploymentOf(job, status)?.Status === "running") return [];
  const own = status.allocations.filter((each) => each.CreateIndex >= (job.CreateIndex ?? 0));
  const latest = new Map(own.toSorted((a, b) => a.CreateIndex - b.CreateIndex).map((each) => [each.Name, each]));
  const isStranded = (each: Allocation): boolean =>
    each.JobVersion !== job.Version &&
    each.ClientStatus === "failed" &&
    each.DesiredStatus === "run" &&
    !each.NextAllocation;
  return isShortOfAllocations(job, status) ? [...latest.values()].filter(isStranded) : [];
}

/** Whether every allocation that the job wants is there, with this status. */
function areAll(status: string, job: Job, allocations: Allocation[]): boolean {
  const wanted = isSystem(job)
    ? Math.max(1, allocations.length)
    : (job.TaskGroups ?? []).reduce((sum, group) => sum + wantedOf(group), 0);
  return allocations.filter(({ ClientStatus }) => ClientStatus === status).length >= wanted;
}

function unplaced(job: Job, { evaluations }: JobStatus, allocations: Allocation[]): Placement | undefined {
  const decided = evaluations.filter(
    (each) => each.ModifyIndex >= (job.JobModifyIndex ?? 0) && (each.Status === "complete" || each.FailedTGAllocs),
  );
  const [latest] = decided.sort((a, b) => b.ModifyIndex - a.ModifyIndex);
  for (const group of job.TaskGroups ?? []) {
    const metric = latest?.FailedTGAllocs?.[group.Name];
    const placed = allocations.filter(({ TaskGroup }) => TaskGroup === group.Name).length;
    const placement = metric && explainPlacement(group.Name, metric);
    // A system job is meant to skip the nodes that its constraints rule out.
    if (placement && (isSystem(job) ? placement.exhausted || allocations.length === 0 : placed < wantedOf(group)))
      return placement;
  }
  const idleGroup = job.TaskGroups?.find((group) => wantedOf(group) > 0);
  // With no node to try, the scheduler reports nothing. A sysbatch job's allocations go with their evaluation.
  const shouldHaveSome = job.Type === "system" || (job.Type === "sysbatch" && latest !== undefined);
  if (!shouldHaveSome || allocations.length > 0 || !idleGroup) return undefined;
  return explainPlacement(idleGroup.Name, { NodesEvaluated: 0, NodesExhausted: 0 });
}

function assessDeployment({ ID, Namespace }: Job, deployment: Deployment): Verdict {
  const groups = Object.values(deployment.TaskGroups ?? {});
  const canaries = groups.filter((group) => group.DesiredCanaries > 0 && !group.Promoted);
  const command = (verb: string): string =>
    `nomad deployment ${verb} ${Namespace === "default" ? "" : `-namespace ${Namespace} `}${deployment.ID.slice(0, 8)}`;
  if (deployment.Status === "paused")
    return {
      state: "needs-person",
      reason: "Its deployment is paused.",
      hint: `Run \`${command("resume")}\`, then apply again.`,
    };
  if (
    canaries.some((group) => !group.AutoPromote) &&
    canaries.every((group) => group.HealthyAllocs >= group.DesiredCanaries)
  ) {
    const hint = `Promote it with \`${command("promote")}\`, then apply again.`;
    return { state: "needs-person", reason: `The canary of ${ID} is healthy and waits for manual promotion.`, hint };
  }
  const sum = (of: (group: (typeof groups)[number]) => number): number =>
    groups.reduce((total, group) => total + of(group), 0);
  return {
    state: "waiting",
    reason: `${sum((group) => group.HealthyAllocs)} of ${sum((group) => group.DesiredTotal)} healthy`,
  };
}

function assessBatch(allocations: Allocation[]): Verdict {
  const done = allocations.filter(({ ClientStatus }) => ClientStatus === "complete").length;
  return done === allocations.length
    ? { state: "ready", reason: "finished" }
    : { state: "waiting", reason: `${done} of ${allocations.length} finished` };
}

/** For what no deployment covers: `max_parallel = 0`, older system jobs, and deployments already collected. */
function assessAllocations(job: Job, allocations: Allocation[]): JobVerdict {
  const culprit = allocations.find((each) => each.DeploymentStatus?.Healthy === false);
  if (culprit)
    return {
      state: "failed",
      reason: `Allocation ${culprit.ID.slice(0, 8)} on node ${culprit.NodeName} is unhealthy.`,
      culprit,
    };
  const isJudged = (each: Allocation): boolean => each.DeploymentStatus?.Healthy === true;
  // The client judges a service's allocations even without a deployment.
  const up = allocations.filter((each) => each.ClientStatus === "running" && (isJudged(each) || isSystem(job)));
  const wanted = isSystem(job)
    ? allocations.length
    : (job.TaskGroups ?? []).reduce((sum, group) => sum + wantedOf(group), 0);
  if (up.length < wanted) return { state: "waiting", reason: `${up.length} of ${wanted} healthy` };
  const confirmMs = up.every(isJudged) ? 0 : STEADY_MS;
  return {
    state: "ready",
    reason: wanted === 0 ? "count is 0" : `${count(up.length, "allocation")} running`,
    confirmMs,
  };
}
