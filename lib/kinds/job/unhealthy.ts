import type { Address } from "../../core/address.ts";
import { count } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Unhealthy } from "../../engine/plan.ts";
import { listAllocations } from "../../nomad/api/job-state.ts";
import { type Allocation, isLive, type JobStub, jobAddress, listJobs } from "../../nomad/api/jobs.ts";
import { listNodes, type NodeStub } from "../../nomad/api/nodes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { JobSpec } from "./identify.ts";
import type { JobOutline } from "./outline.ts";

type Trouble = Omit<Unhealthy, "address">;

/**
 * Finds the services and system jobs that have run and are now short of allocations. It reads cluster-wide lists
 * only, so that a quiet run makes the same few requests for any number of jobs.
 */
export async function findUnhealthyJobs(
  addresses: Address[],
  { cluster, folder, objects }: PlanContext,
): Promise<Unhealthy[]> {
  const wanted = new Set(addresses);
  const stubs = (await unlessDenied(listJobs(cluster))) ?? [];
  const suspects = stubs.filter((stub) => wanted.has(jobAddress(stub)) && hasLostAllocations(stub));
  if (suspects.length === 0) return [];

  const allocations = await unlessDenied(listAllocations(cluster));
  if (!allocations) return [];
  const byJob = Map.groupBy(allocations, ({ Namespace, JobID }) => jobAddress({ Namespace, ID: JobID }));
  const nodes = suspects.some(({ Type }) => Type === "system") ? await listNodes(cluster) : undefined;

  return suspects.flatMap((stub) => {
    const address = jobAddress(stub);
    const own = (byJob.get(address) ?? []).filter(({ CreateIndex }) => CreateIndex >= stub.CreateIndex);
    const outline = (objects.get(address)?.spec as JobSpec | undefined)?.outline;
    const trouble = stub.Type === "system" ? systemTrouble(own, outline, nodes) : serviceTrouble(stub, own, outline);
    return trouble ? { address, ...trouble, reason: folder.masker.names(trouble.reason) } : [];
  });
}

/** A job's summary counts every allocation that has ever ended, so a job with none has lost nothing. */
function hasLostAllocations({ Type, Stop, JobSummary }: JobStub): boolean {
  const keepsRunning = (Type === "service" || Type === "system") && !Stop;
  const groups = Object.values(JobSummary?.Summary ?? {});
  return keepsRunning && groups.some(({ Failed, Lost, Complete }) => Failed + Lost + Complete > 0);
}

function serviceTrouble(
  stub: JobStub,
  allocations: Allocation[],
  outline: JobOutline | undefined,
): Trouble | undefined {
  for (const group of outline?.groups ?? []) {
    const own = allocations.filter(({ TaskGroup }) => TaskGroup === group.name);
    const up = own.filter((allocation) => isLive(allocation) && allocation.DesiredStatus === "run").length;
    const dead = own.filter(diedUnreplaced);
    const queued = stub.JobSummary?.Summary?.[group.name]?.Queued ?? 0;
    // An autoscaler sets a scaled group's count, so only its allocations tell what it should have.
    const wanted = group.isScaled ? up + dead.length + queued : group.count;
    if (up >= wanted) continue;

    const isRecovering = queued > 0 || dead.some(({ FollowupEvalID }) => FollowupEvalID) || own.some(isStopping);
    const outlook = isRecovering ? "Nomad is still trying to replace the rest" : "Nomad will not replace the rest";
    return {
      isRecovering,
      reason: `Group "${group.name}" runs ${up} of ${count(wanted, "allocation")}, and ${outlook}.`,
    };
  }
  return undefined;
}

function diedUnreplaced(allocation: Allocation): boolean {
  return allocation.DesiredStatus === "run" && !isLive(allocation) && !allocation.NextAllocation;
}

function isStopping(allocation: Allocation): boolean {
  return allocation.DesiredStatus !== "run" && isLive(allocation);
}

/** Nomad never reschedules a system allocation. It places one again only when something has the job evaluated. */
function systemTrouble(
  allocations: Allocation[],
  outline: JobOutline | undefined,
  nodes: NodeStub[] | undefined,
): Trouble | undefined {
  const groups = new Set(outline?.groups.filter((group) => group.count > 0).map(({ name }) => name));
  const own = allocations.filter(({ TaskGroup }) => groups.has(TaskGroup));
  const usable = nodes?.filter(
    ({ Status, SchedulingEligibility }) => Status === "ready" && SchedulingEligibility === "eligible",
  );
  const usableIds = usable && new Set(usable.map(({ ID }) => ID));

  const version = Math.max(...own.map(({ JobVersion }) => JobVersion));
  const slots = Map.groupBy(own, ({ NodeID, TaskGroup }) => `${NodeID} ${TaskGroup}`);
  const lost = [...slots.values()].flatMap((slot) => {
    const latest = slot.toSorted((a, b) => b.CreateIndex - a.CreateIndex)[0];
    if (!latest || slot.some(isLive) || usableIds?.has(latest.NodeID) === false) return [];
    // The scheduler stops an allocation whose node no longer suits the job. A person's stop is marked as a migration.
    const wasStoppedByHand = latest.DesiredTransition?.Migrate === true && usableIds !== undefined;
    const wasMeantToRun = latest.DesiredStatus === "run" || wasStoppedByHand;
    return wasMeantToRun && latest.JobVersion === version ? latest.NodeName : [];
  });
  if (lost.length > 0) return { isRecovering: false, reason: `It no longer runs on ${[...new Set(lost)].join(", ")}.` };

  const isCollected = groups.size > 0 && own.length === 0 && usable?.length !== 0;
  return isCollected ? { isRecovering: false, reason: "It no longer runs on any node." } : undefined;
}
