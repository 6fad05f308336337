import { count } from "../../core/words.ts";
import type { Verdict } from "../../engine/wait.ts";
import { explainPlacement, type Placement } from "../../explain/placement.ts";
import type { Allocation, Deployment, Evaluation, Job, TaskState } from "../../nomad/api/jobs.ts";
import {
  deploymentOf,
  hasFailed,
  isActive,
  isBetweenRestarts,
  isJudgedUnhealthy,
  isOutOfRestarts,
  isShortOfAllocations,
  isStopping,
  latestAllocations,
  runsOnEveryNode,
  STEADY_MS,
  steadyMsOf,
  strandedAllocations,
  tasksOf,
  totalCount,
  unpromotedGroups,
  wasCutOff,
} from "./allocations.ts";
import { runsOnce, wantedOf } from "./shape.ts";
import { isBeingScheduled, type JobStatus } from "./status.ts";

/** A failure may name the allocation that shows why. */
export type JobVerdict = Verdict & { culprit?: Allocation };

/** What is known of one version of a job. */
interface Evidence {
  job: Job;
  status: JobStatus;
  deployment: Deployment | undefined;
  /** The newest of this version in each slot. */
  allocations: Allocation[];
  /** One that has failed and has not been replaced. */
  failed: Allocation | undefined;
}

/** Old allocations may still be giving up their ports, memory and claims. */
const PLACEMENT_GRACE_MS = 20_000;
/** Nomad's lists are read one after another, so for a moment they can disagree. */
const RECHECK_MS = 1000;

/** How one version of a job is doing. The first rule that has something to say decides. */
export function assessHealth(job: Job, status: JobStatus): JobVerdict {
  if (job.Periodic) return { state: "ready", reason: "periodic" };
  if (job.ParameterizedJob) return { state: "ready", reason: "parameterized" };
  const allocations = latestAllocations(job, status.allocations);
  const failed = allocations.find(hasFailed) ?? strandedAllocations(job, status)[0];
  const evidence = { job, status, deployment: deploymentOf(job, status), allocations, failed };
  return (
    ifDeploymentFailed(evidence) ??
    ifStopped(evidence) ??
    ifSuperseded(evidence) ??
    ifBeingScheduled(evidence) ??
    ifAllocationFailed(evidence) ??
    ifTakenForPurgedJob(evidence) ??
    ifUnplaced(evidence) ??
    ifRollingOut(evidence) ??
    ifAbandoned(evidence) ??
    (runsOnce(job) ? assessBatch(allocations) : assessAllocations(job, allocations))
  );
}

function ifDeploymentFailed({ job, status, deployment, allocations, failed }: Evidence): JobVerdict | undefined {
  if (deployment?.Status !== "failed") return undefined;
  const culprit = failed ?? allocations.find(isJudgedUnhealthy);
  const isStillLiveVersion = status.job?.JobModifyIndex === (job.JobModifyIndex ?? 0);
  if (isStillLiveVersion) {
    const hasRecovered = !culprit && areAll("running", job, allocations);
    if (hasRecovered) return undefined;
    // Nomad replaces a system job's failed allocation even after the deployment has failed. That one's fate decides.
    const isReplacing = isBeingScheduled(status) || (!culprit && allocations.length > 0);
    if (runsOnEveryNode(job) && isReplacing) return undefined;
  }

  const failure = { state: "failed", culprit: culprit ?? allocations[0] } as const;
  const reverted = /rolling back to job version (\d+)/.exec(deployment.StatusDescription)?.[1];
  if (reverted)
    return { ...failure, reason: `The deployment failed, and Nomad reverted the job to version ${reverted}.` };
  return {
    ...failure,
    reason: `The deployment failed: ${deployment.StatusDescription}.`,
    hint: "If the cause lay outside the job's file, mend it and apply again.",
  };
}

function ifStopped({ job, status, allocations, failed }: Evidence): JobVerdict | undefined {
  if (status.job && !status.job.Stop) return undefined;
  const hint = "Apply again to start it.";
  if (!runsOnce(job)) return { state: "failed", reason: "The job has been stopped.", hint, blameless: true };

  const wasCollected = !status.job && status.allocations.length === 0;
  const hasCompleted = !failed && areAll("complete", job, allocations);
  if (job.Stop || wasCollected || hasCompleted) return { state: "ready", reason: "finished" };
  return { state: "failed", reason: "The job has been stopped before it finished.", hint };
}

function ifSuperseded({ job, status, deployment }: Evidence): JobVerdict | undefined {
  const hasNewerVersion = (status.job?.JobModifyIndex ?? 0) > (job.JobModifyIndex ?? 0);
  if (!hasNewerVersion || deployment?.Status === "successful") return undefined;
  return {
    state: "failed",
    reason: "Something else changed the job before it became healthy.",
    hint: "Run `hlx plan` to see what.",
    confirmMs: 500,
    blameless: !runsOnce(job),
  };
}

function ifBeingScheduled({ status }: Evidence): JobVerdict | undefined {
  return isBeingScheduled(status) ? { state: "waiting", reason: "being scheduled" } : undefined;
}

function ifAllocationFailed({ job, deployment, failed }: Evidence): JobVerdict | undefined {
  if (!failed) return undefined;
  const how = wasCutOff(failed) ? "was cut off by max_run_duration" : "failed";
  const reason = `Allocation ${failed.ID.slice(0, 8)} ${how} on node ${failed.NodeName}.`;
  // The retry of a batch allocation is decided a moment after it fails.
  const failure = { state: "failed", reason, culprit: failed, confirmMs: runsOnce(job) ? RECHECK_MS : 0 } as const;
  if (failedInSetup(failed)) return failure;

  const willRevert = deployment?.Status === "running" && deployment.TaskGroups?.[failed.TaskGroup]?.AutoRevert;
  if (willRevert) return { state: "waiting", reason: `${reason} Waiting for Nomad to revert the job.` };
  const willRetry = runsOnce(job) && failed.FollowupEvalID;
  if (willRetry) return { state: "waiting", reason: `${reason} Waiting for Nomad to retry it.` };
  return failure;
}

function failedInSetup(allocation: Allocation): boolean {
  return tasksOf(allocation).some(({ Events }) => Events?.some(({ Type }) => Type === "Setup Failure"));
}

/** Whether every allocation that the job wants is there, with this status. */
function areAll(status: string, job: Job, allocations: Allocation[]): boolean {
  const wanted = runsOnEveryNode(job) ? Math.max(1, allocations.length) : totalCount(job);
  return allocations.filter(({ ClientStatus }) => ClientStatus === status).length >= wanted;
}

/** Older versions of Nomad keep a purged job's allocations, and take them for the runs of the next job of its name. */
function ifTakenForPurgedJob({ job, status, allocations }: Evidence): JobVerdict | undefined {
  if (job.Type !== "sysbatch" || allocations.length > 0) return undefined;
  const decision = lastDecision(job, status);
  if (!decision || Object.keys(decision.FailedTGAllocs ?? {}).length > 0) return undefined;
  const isLeftOver = (each: Allocation): boolean => each.CreateIndex < (job.CreateIndex ?? 0);
  if (!status.allocations.some(isLeftOver)) return undefined;
  return {
    state: "failed",
    reason: "Nomad does not run it, because it still holds the allocations of the purged job of this name.",
    hint: "Run `nomad system gc` and apply again, or change the job's tasks.",
    confirmMs: RECHECK_MS,
  };
}

function ifUnplaced(evidence: Evidence): JobVerdict | undefined {
  const placement = failedPlacement(evidence);
  if (!placement) return undefined;
  const { reason, hint, exhausted: contended } = placement;
  return {
    state: "failed",
    reason,
    hint,
    contended,
    confirmMs: PLACEMENT_GRACE_MS,
    blameless: !runsOnce(evidence.job),
  };
}

function failedPlacement({ job, status, allocations }: Evidence): Placement | undefined {
  const decision = lastDecision(job, status);
  if (!decision) return undefined;
  for (const group of job.TaskGroups ?? []) {
    const metric = decision.FailedTGAllocs?.[group.Name];
    if (!metric) continue;
    const placement = explainPlacement(group.Name, metric);
    const placed = allocations.filter(({ TaskGroup }) => TaskGroup === group.Name).length;
    // A system job is meant to skip the nodes that its constraints rule out.
    const isShort = runsOnEveryNode(job) ? placement.exhausted || allocations.length === 0 : placed < wantedOf(group);
    if (isShort) return placement;
  }
  // With no node to try, the scheduler reports nothing.
  const idleGroup = job.TaskGroups?.find((group) => wantedOf(group) > 0);
  if (!runsOnEveryNode(job) || allocations.length > 0 || !idleGroup) return undefined;
  return explainPlacement(idleGroup.Name, { NodesEvaluated: 0, NodesExhausted: 0 });
}

/** The scheduler's latest word on this version. Undefined once Nomad has collected it, with its allocations. */
function lastDecision(job: Job, { evaluations }: JobStatus): Evaluation | undefined {
  const decided = evaluations.filter(
    (each) => each.ModifyIndex >= (job.JobModifyIndex ?? 0) && (each.Status === "complete" || each.FailedTGAllocs),
  );
  return decided.sort((a, b) => b.ModifyIndex - a.ModifyIndex)[0];
}

function ifRollingOut({ job, deployment }: Evidence): JobVerdict | undefined {
  if (!deployment || deployment.Status === "successful" || deployment.Status === "failed") return undefined;
  return assessDeployment(job, deployment);
}

/** Allocations are missing, and nothing in Nomad is going to bring them back, so a wait would never end. */
function ifAbandoned({ job, status, allocations }: Evidence): JobVerdict | undefined {
  const runsNowhere = job.Type === "system" && allocations.length === 0 && totalCount(job) > 0;
  if (!runsNowhere && !isShortOfAllocations(job, status)) return undefined;
  const hasEvaluationToCome = status.evaluations.some(({ Status }) => Status === "pending" || Status === "blocked");
  const isUnderWay = hasEvaluationToCome || status.allocations.some(isStopping);
  if (isUnderWay) return runsNowhere ? { state: "waiting", reason: "being scheduled" } : undefined;

  const active = status.allocations.filter(isActive).length;
  const reason = runsNowhere
    ? "It no longer runs on any node."
    : `It runs ${active} of ${count(totalCount(job), "allocation")}, and Nomad will not replace the rest.`;
  const hint = "Nomad no longer has the allocations that ended. Run `hlx apply` to start them again.";
  return { state: "failed", reason, hint, confirmMs: RECHECK_MS };
}

function assessDeployment({ ID, Namespace }: Job, deployment: Deployment): Verdict {
  const groups = Object.values(deployment.TaskGroups ?? {});
  const canaries = unpromotedGroups(deployment);
  const scope = Namespace === "default" ? "" : `-namespace ${Namespace} `;
  if (deployment.Status === "paused")
    return {
      state: "needs-person",
      reason: "Its deployment is paused.",
      hint: `Run \`nomad deployment resume ${scope}${deployment.ID.slice(0, 8)}\`, then apply again.`,
    };
  const needsPromotion = canaries.some((group) => !group.AutoPromote);
  const areCanariesHealthy = canaries.every((group) => group.HealthyAllocs >= group.DesiredCanaries);
  if (needsPromotion && areCanariesHealthy) {
    const address = `job/${Namespace}/${ID}`;
    const hint = `Run \`hlx promote ${address}\` to go on, or \`hlx abort ${address}\` to keep the old version.`;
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

/** For what no deployment is watching: `max_parallel = 0`, older system jobs, and the time after a deployment. */
function assessAllocations(job: Job, allocations: Allocation[]): JobVerdict {
  const named = ({ ID, NodeName }: Allocation): string => `Allocation ${ID.slice(0, 8)} on node ${NodeName}`;
  const unhealthy = allocations.find(isJudgedUnhealthy);
  if (unhealthy) return { state: "failed", reason: `${named(unhealthy)} is unhealthy.`, culprit: unhealthy };
  const looping = allocations.find((each) => tasksOf(each).some(isOutOfRestarts));
  if (looping) {
    return {
      state: "failed",
      reason: `${named(looping)} has a task that keeps exiting, and that now waits out its restart interval.`,
      hint: "If the cause is mended, `nomad alloc stop` has the allocation replaced at once.",
      culprit: looping,
    };
  }

  const isJudgedHealthy = (each: Allocation): boolean => each.DeploymentStatus?.Healthy === true;
  const steady = allocations.filter((each) => each.ClientStatus === "running" && !isRestarting(job, each));
  // The client judges a service's allocations even without a deployment.
  const up = runsOnEveryNode(job) ? steady : steady.filter(isJudgedHealthy);
  const wanted = runsOnEveryNode(job) ? allocations.length : totalCount(job);
  if (up.length < wanted) return { state: "waiting", reason: `${up.length} of ${wanted} healthy` };
  return {
    state: "ready",
    reason: wanted === 0 ? "count is 0" : `${count(up.length, "allocation")} running`,
    confirmMs: up.every(isJudgedHealthy) ? 0 : STEADY_MS,
  };
}

/** Nomad judges an allocation once, and never takes that back. A task that has restarted since must prove itself again. */
function isRestarting(job: Job, allocation: Allocation): boolean {
  const isOnlyJustBack = ({ State, Restarts, StartedAt }: TaskState): boolean => {
    const upForMs = Date.now() - Date.parse(StartedAt ?? "");
    return State === "running" && Restarts > 0 && upForMs < steadyMsOf(job, allocation.TaskGroup);
  };
  return tasksOf(allocation).some((task) => isBetweenRestarts(task) || isOnlyJustBack(task));
}
