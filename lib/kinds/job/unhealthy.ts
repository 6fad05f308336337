import { type Address, scopeOf } from "../../core/address.ts";
import { mapLimited } from "../../core/concurrency.ts";
import { count } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Unhealthy } from "../../engine/plan.ts";
import { listAllocations, listFailedDeployments, listJobAllocations } from "../../nomad/api/job-state.ts";
import { type Allocation, isLive, type JobStub, jobAddress, listJobs } from "../../nomad/api/jobs.ts";
import { listNodes, type NodeStub } from "../../nomad/api/nodes.ts";
import { MAX_CONNECTIONS } from "../../nomad/client.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { hasFailed, isActive, isBetweenRestarts, isStopping, tasksOf } from "./allocations.ts";
import { healthProbe } from "./health.ts";
import type { JobSpec } from "./identify.ts";
import type { JobOutline } from "./outline.ts";

type Trouble = Omit<Unhealthy, "address">;

/** A job that the cluster-wide lists do not show to be well. */
interface Suspect {
  address: Address;
  stub: JobStub;
  outline: JobOutline | undefined;
  /** Without their task states. */
  allocations: Allocation[];
  hasFailedDeployment: boolean;
}

/**
 * Finds the jobs that do not work, whether or not any run has waited for them. It asks about one job only when the
 * cluster-wide lists point at it, so that a quiet run makes the same few requests for any number of jobs.
 */
export async function findUnhealthyJobs(addresses: Address[], context: PlanContext): Promise<Unhealthy[]> {
  const suspects = await findSuspects(new Set(addresses), context);
  const found = await mapLimited(suspects, MAX_CONNECTIONS, async (suspect) => {
    const trouble = await troubleOf(suspect, context);
    return trouble
      ? [{ address: suspect.address, ...trouble, reason: context.folder.masker.names(trouble.reason) }]
      : [];
  });
  return found.flat();
}

async function findSuspects(wanted: Set<Address>, { cluster, objects }: PlanContext): Promise<Suspect[]> {
  const all = (await unlessDenied(listJobs(cluster))) ?? [];
  const stubs = all.filter((stub) => wanted.has(jobAddress(stub)) && !stub.Stop);
  const deployments = stubs.some(keepsRunning) ? await unlessDenied(listFailedDeployments(cluster)) : [];
  const failedVersions = new Set(deployments?.map((each) => `${addressOfJob(each)} ${each.JobSpecModifyIndex}`));
  const hasFailedDeployment = (stub: JobStub): boolean =>
    failedVersions.size > 0 && failedVersions.has(`${jobAddress(stub)} ${stub.JobModifyIndex}`);
  const doubtful = stubs.filter((stub) => hasFailedDeployment(stub) || mayLackAllocations(stub));
  if (doubtful.length === 0) return [];

  const allocations = await unlessDenied(listAllocations(cluster));
  if (!allocations || !(await hasClients(allocations, cluster))) return [];
  const byJob = Map.groupBy(allocations, addressOfJob);
  return doubtful.map((stub) => {
    const address = jobAddress(stub);
    return {
      address,
      stub,
      outline: (objects.get(address)?.spec as JobSpec | undefined)?.outline,
      allocations: (byJob.get(address) ?? []).filter(({ CreateIndex }) => CreateIndex >= stub.CreateIndex),
      hasFailedDeployment: hasFailedDeployment(stub),
    };
  });
}

function addressOfJob({ Namespace, JobID }: { Namespace: string; JobID: string }): Address {
  return jobAddress({ Namespace, ID: JobID });
}

function keepsRunning({ Type }: JobStub): boolean {
  return Type === "service" || Type === "system";
}

/** A job's summary counts every allocation that has ever ended, so a job with none has lost nothing. */
function mayLackAllocations(stub: JobStub): boolean {
  const groups = Object.values(stub.JobSummary?.Summary ?? {});
  if (!keepsRunning(stub)) return groups.some(({ Failed }) => Failed > 0);
  return groups.some(
    ({ Queued, Starting, Failed, Lost, Complete }) => Queued + Starting + Failed + Lost + Complete > 0,
  );
}

/** On a cluster of servers alone every job is queued, and that is no fault of any of them. */
async function hasClients(allocations: Allocation[], cluster: Cluster): Promise<boolean> {
  return allocations.length > 0 || Boolean((await listNodes(cluster))?.length);
}

async function troubleOf(suspect: Suspect, context: PlanContext): Promise<Trouble | undefined> {
  const { stub, hasFailedDeployment } = suspect;
  if (!keepsRunning(stub)) return hasUnreplacedFailure(suspect) ? confirmedFailure(suspect, context) : undefined;
  const failure = hasFailedDeployment ? await confirmedFailure(suspect, context) : undefined;
  if (failure) return failure;
  const shortage =
    stub.Type === "system" ? systemTrouble(suspect, await listNodes(context.cluster)) : serviceTrouble(suspect);
  return shortage ?? restartTrouble(suspect, context);
}

function hasUnreplacedFailure({ allocations }: Suspect): boolean {
  const version = Math.max(...allocations.map(({ JobVersion }) => JobVersion));
  return allocations.some((each) => each.JobVersion === version && hasFailed(each) && !each.NextAllocation);
}

/** A failure in the lists may have been made good since, which only the job's own state shows. */
async function confirmedFailure(
  { address, stub }: Suspect,
  { cluster, folder }: PlanContext,
): Promise<Trouble | undefined> {
  const { state, reason } = await healthProbe(cluster, folder, address)();
  if (state !== "failed") return undefined;
  const remedy = stub.Type === "sysbatch" ? " A retry purges the job and submits it again, for every node." : "";
  return { reason: reason + remedy, isRecovering: false, neverWorked: true };
}

/** An allocation is pending both before its first start and between restarts. Only its tasks tell which. */
async function restartTrouble(
  { address, allocations }: Suspect,
  { cluster }: PlanContext,
): Promise<Trouble | undefined> {
  if (!allocations.some((each) => isActive(each) && each.ClientStatus === "pending")) return undefined;
  const detailed = (await unlessDenied(listJobAllocations(cluster.client, scopeOf(address)))) ?? [];
  const down = detailed.find((each) => isActive(each) && tasksOf(each).some(isBetweenRestarts));
  if (!down) return undefined;
  return {
    isRecovering: true,
    reason: `A task of group "${down.TaskGroup}" has exited, and Nomad is waiting to restart it.`,
  };
}

function serviceTrouble({ stub, allocations, outline }: Suspect): Trouble | undefined {
  for (const group of outline?.groups ?? []) {
    const own = allocations.filter(({ TaskGroup }) => TaskGroup === group.name);
    const up = own.filter(isActive).length;
    const dead = own.filter(diedUnreplaced);
    const queued = stub.JobSummary?.Summary?.[group.name]?.Queued ?? 0;
    // An autoscaler sets a scaled group's count, so only its allocations tell what it should have.
    const wanted = group.isScaled ? up + dead.length + queued : group.count;
    if (up >= wanted) continue;

    const isRecovering = queued > 0 || dead.some(({ FollowupEvalID }) => FollowupEvalID) || own.some(isStopping);
    const outlook = isRecovering
      ? `Nomad is still trying to ${dead.length > 0 ? "replace" : "place"} the rest`
      : "Nomad will not replace the rest";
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

/** Nomad never reschedules a system allocation. It places one again only when something has the job evaluated. */
function systemTrouble({ allocations, outline }: Suspect, nodes: NodeStub[] | undefined): Trouble | undefined {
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
