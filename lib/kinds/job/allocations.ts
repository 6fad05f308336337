// What a job's allocations and deployments say, for judging its health and for retrying it.
import { NANOS_PER_MS } from "../../core/duration.ts";
import {
  type Allocation,
  type Deployment,
  type DeploymentGroup,
  isLive,
  type Job,
  type TaskState,
} from "../../nomad/api/jobs.ts";
import { wantedOf } from "./shape.ts";
import type { JobStatus } from "./status.ts";

/** Where Nomad does not judge health, a task must at least outlive its start by this much. */
export const STEADY_MS = 3000;

export function runsOnEveryNode({ Type }: Job): boolean {
  return Type === "system" || Type === "sysbatch";
}

/** The sum of the groups' counts. It means nothing for a job that runs on every node. */
export function totalCount(job: Job): number {
  return (job.TaskGroups ?? []).reduce((sum, group) => sum + wantedOf(group), 0);
}

/** The newest deployment of this version of the job. */
export function deploymentOf(job: Job, { deployments }: JobStatus): Deployment | undefined {
  const own = deployments.filter(
    (each) => each.JobVersion === job.Version && each.CreateIndex >= (job.JobModifyIndex ?? 0),
  );
  return own.sort((a, b) => b.CreateIndex - a.CreateIndex)[0];
}

/** The groups of a deployment whose canaries have yet to be promoted. */
export function unpromotedGroups({ TaskGroups }: Deployment): DeploymentGroup[] {
  return Object.values(TaskGroups ?? {}).filter((group) => group.DesiredCanaries > 0 && !group.Promoted);
}

/** It is running or starting, and Nomad has not been asked to stop it. */
export function isActive(allocation: Allocation): boolean {
  return isLive(allocation) && allocation.DesiredStatus === "run";
}

export function isStopping(allocation: Allocation): boolean {
  return isLive(allocation) && allocation.DesiredStatus !== "run";
}

export function isJudgedUnhealthy({ DeploymentStatus }: Allocation): boolean {
  return DeploymentStatus?.Healthy === false;
}

export function hasFailed(allocation: Allocation): boolean {
  return allocation.ClientStatus === "failed" || wasCutOff(allocation);
}

/** From Nomad 2.0. Such an allocation is "complete", although its work is not. */
export function wasCutOff({ ClientStatus, ClientDescription }: Allocation): boolean {
  return ClientStatus === "complete" && ClientDescription === "allocation exceeded max_run_duration";
}

/** Whether a service runs fewer allocations than it asks for. */
export function isShortOfAllocations(job: Job, status: JobStatus): boolean {
  return job.Type === "service" && status.allocations.filter(isActive).length < totalCount(job);
}

/** Oldest first, and without those that a purged job of the same name has left. */
export function ownAllocations(job: Job, all: Allocation[]): Allocation[] {
  const own = all.filter((each) => each.CreateIndex >= (job.CreateIndex ?? 0));
  return own.sort((a, b) => a.CreateIndex - b.CreateIndex);
}

/** The newest allocation of this version in each slot. */
export function latestAllocations(job: Job, all: Allocation[]): Allocation[] {
  const slotOf = (each: Allocation): string => (runsOnEveryNode(job) ? each.Name + each.NodeID : each.Name);
  const ofVersion = ownAllocations(job, all).filter((each) => each.JobVersion === job.Version);
  const latest = new Map(ofVersion.map((each) => [slotOf(each), each]));
  return [...latest.values()].filter(
    ({ DesiredStatus, ClientStatus }) => DesiredStatus === "run" || ClientStatus === "failed",
  );
}

/**
 * A service's failed allocations of earlier versions that still hold their slots. Where a group may not reschedule,
 * Nomad replaces them only for a version that changes their tasks, and calls the deployment a success all the same.
 */
export function strandedAllocations(job: Job, status: JobStatus): Allocation[] {
  if (!isShortOfAllocations(job, status) || deploymentOf(job, status)?.Status === "running") return [];
  const latest = new Map(ownAllocations(job, status.allocations).map((each) => [each.Name, each]));
  const isStranded = (each: Allocation): boolean =>
    each.JobVersion !== job.Version &&
    each.ClientStatus === "failed" &&
    each.DesiredStatus === "run" &&
    !each.NextAllocation;
  return [...latest.values()].filter(isStranded);
}

export function tasksOf({ TaskStates }: Allocation): TaskState[] {
  return Object.values(TaskStates ?? {});
}

/** It has ended, and Nomad will start it again in the same allocation. */
export function isBetweenRestarts({ State, Restarts }: TaskState): boolean {
  return State === "pending" && Restarts > 0;
}

/** Under `mode = "delay"`, such a task stays down for the rest of its restart interval, and never counts as failed. */
export function isOutOfRestarts(task: TaskState): boolean {
  const lastRestart = task.Events?.findLast(({ Type }) => Type === "Restarting");
  return isBetweenRestarts(task) && Boolean(lastRestart?.DisplayMessage.startsWith("Exceeded allowed attempts"));
}

/** How long a restarted task of this group must stay up in order to count as healthy again. */
export function steadyMsOf(job: Job, group: string): number {
  const minHealthyTime = job.TaskGroups?.find(({ Name }) => Name === group)?.Update?.MinHealthyTime ?? 0;
  return Math.max(STEADY_MS, minHealthyTime / NANOS_PER_MS);
}
