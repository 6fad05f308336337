import type { Scoped } from "../../core/address.ts";
import type { Client } from "../client.ts";
import type { Cluster } from "../cluster.ts";
import { type Allocation, type JobStub, jobPath } from "./jobs.ts";

/** Every allocation that the token may see, without task states, which are most of such a list's size. */
export function listAllocations(cluster: Cluster): Promise<Allocation[]> {
  return cluster.once("allocations", () =>
    cluster.client.list<Allocation>("/v1/allocations", { namespace: "*", task_states: false }),
  );
}

export function listJobAllocations(client: Client, where: Scoped): Promise<Allocation[]> {
  return client.list<Allocation>(jobPath(where, "/allocations"), { namespace: where.namespace });
}

/** The jobs that were dispatched or launched straight from this one. */
export async function listChildJobs(client: Client, { namespace, name }: Scoped): Promise<JobStub[]> {
  const stubs = await client.list<JobStub>("/v1/jobs", { namespace, prefix: `${name}/` });
  return stubs.filter(({ ParentID }) => ParentID === name);
}

export async function stopJob(client: Client, where: Scoped, { purge } = { purge: false }): Promise<void> {
  const query = { namespace: where.namespace, purge };
  await client.write({ method: "DELETE", path: jobPath(where), query, repeatable: true });
}

/** Makes a new version that equals version `to`, provided that the job is now at version `from`. */
export async function revertJob(client: Client, where: Scoped, versions: { from: number; to: number }): Promise<void> {
  await client.write({
    method: "POST",
    path: jobPath(where, "/revert"),
    query: { namespace: where.namespace },
    body: { JobID: where.name, JobVersion: versions.to, EnforcePriorVersion: versions.from },
    repeatable: false,
  });
}

/** Nomad stores a new version even when the count is the one that the group has already. */
export async function scaleGroup(
  client: Client,
  where: Scoped,
  group: string,
  count: number,
  message: string,
): Promise<void> {
  await client.write({
    method: "POST",
    path: jobPath(where, "/scale"),
    query: { namespace: where.namespace },
    body: { Count: count, Target: { Group: group }, Message: message },
    repeatable: false,
  });
}
