import { type Address, kindOf, scopeOf } from "../../core/address.ts";
import { mapLimited } from "../../core/concurrency.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Use } from "../../engine/kind.ts";
import { listAllocations, listJobAllocations } from "../../nomad/api/job-state.ts";
import { isLive, isWanted, type Job, jobAddress, listJobs, readJob, readVersions } from "../../nomad/api/jobs.ts";
import { MAX_CONNECTIONS } from "../../nomad/client.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { objectsOf } from "../shared/common.ts";
import { healthProbe } from "./health.ts";
import type { JobSpec } from "./identify.ts";
import { outlineOfApiJob } from "./json.ts";
import { needsOf } from "./outline.ts";
import { possibleReads } from "./possible-reads.ts";

/** The kinds that a job cannot run without, and that Nomad would delete from under it. */
const USED_KINDS = ["variable", "csi_volume", "host_volume"];

/** Reads the live jobs, whoever owns them, to see which of `addresses` they need. */
export async function findJobUses(addresses: ReadonlySet<Address>, context: PlanContext): Promise<Use[]> {
  const usable = [...addresses].filter((address) => USED_KINDS.includes(kindOf(address)));
  if (usable.length === 0) return [];
  const jobs = await possibleUsers(usable, context);
  const uses = await mapLimited(jobs, MAX_CONNECTIONS, (job) => usesOf(job, addresses, context));
  return [...(await declaredUses(addresses, context)), ...uses.flat()];
}

/** What a file cannot do without is among its dependencies. These are the variables that it may read besides. */
async function declaredUses(addresses: ReadonlySet<Address>, context: PlanContext): Promise<Use[]> {
  const uses: Use[] = [];
  for (const { address: user, spec } of objectsOf<JobSpec>("job", context.objects.values())) {
    const reads = await possibleReads(spec.outline, [...addresses], context);
    uses.push(...reads.map((address): Use => ({ user, address, where: "file", isOptional: true })));
  }
  return uses;
}

/** The jobs in the same namespaces, and the project's own jobs that reach into those from elsewhere. */
async function possibleUsers(addresses: Address[], { cluster, recorded }: PlanContext): Promise<Address[]> {
  const namespaces = new Set(addresses.map((address) => scopeOf(address).namespace));
  const stubs = (await unlessDenied(listJobs(cluster))) ?? [];
  const mayUse = (job: Address): boolean => namespaces.has(scopeOf(job).namespace) || recorded(job) !== undefined;
  return stubs.filter(isWanted).map(jobAddress).filter(mayUse);
}

async function usesOf(user: Address, addresses: ReadonlySet<Address>, context: PlanContext): Promise<Use[]> {
  const current = await unlessDenied(readJob(context.cluster.client, scopeOf(user)));
  if (!current) return [];
  const usesBy = async (job: Job, where: Use["where"]): Promise<Use[]> => {
    const outline = outlineOfApiJob(job);
    const needed = needsOf(outline).filter(({ key, required }) => required && addresses.has(key));
    const optional = await possibleReads(outline, [...addresses], context);
    return [
      ...needed.map(({ key }) => ({ user, address: key, where, isOptional: false })),
      ...optional.map((address) => ({ user, address, where, isOptional: true })),
    ];
  };

  const usesNow = await usesBy(current, "live");
  const matters = async (job: Job): Promise<boolean> => (await usesBy(job, "earlier-version")).length > 0;
  const earlier = await earlierVersionsInPlay(user, current, matters, context);
  const earlierUses = await Promise.all(earlier.map((job) => usesBy(job, "earlier-version")));
  return [...usesNow, ...earlierUses.flat()];
}

/** Those that still have allocations, and until the current version is healthy, the one that a revert would bring back. */
async function earlierVersionsInPlay(
  address: Address,
  current: Job,
  matters: (job: Job) => Promise<boolean>,
  { cluster, folder }: PlanContext,
): Promise<Job[]> {
  if (!current.Version) return [];
  const running = (await runningVersions(cluster)).get(address) ?? new Set();
  const hasOldAllocations = [...running].some((version) => version !== current.Version);
  if (current.Stable && !hasOldAllocations) return [];

  const versions = await readVersions(cluster.client, scopeOf(address));
  const earlier = versions.filter(({ Version }) => Version !== current.Version);
  const inPlay = earlier.filter(({ Version }) => running.has(Version ?? 0));
  const fallback = current.Stable ? undefined : earlier.find(({ Stable }) => Stable);
  if (!fallback || !(await matters(fallback))) return inPlay;
  const { state } = await healthProbe(cluster, folder, address)();
  return state === "ready" ? inPlay : [...inPlay, fallback];
}

/** For each job, the versions that have allocations which are meant to go on running. */
function runningVersions(cluster: Cluster): Promise<Map<Address, Set<number>>> {
  return cluster.once("running versions", async () => {
    const versions = new Map<Address, Set<number>>();
    for (const allocation of (await unlessDenied(listAllocations(cluster))) ?? []) {
      if (!isLive(allocation) || allocation.DesiredStatus !== "run") continue;
      const address = jobAddress({ Namespace: allocation.Namespace, ID: allocation.JobID });
      versions.set(address, (versions.get(address) ?? new Set<number>()).add(allocation.JobVersion));
    }
    return versions;
  });
}

/** A job whose allocations the token may not read is taken to be running. */
export async function isJobRunning(address: Address, { client }: Cluster): Promise<boolean> {
  const allocations = await unlessDenied(listJobAllocations(client, scopeOf(address)));
  return allocations?.some(isLive) ?? true;
}
