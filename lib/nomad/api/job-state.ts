import type { Scoped } from "../../core/address.ts";
import type { Client } from "../client.ts";
import type { Cluster } from "../cluster.ts";
import { type Allocation, type Deployment, type Evaluation, type JobStub, jobPath } from "./jobs.ts";

/** Every allocation that the token may see, without task states, which are most of such a list's size. */
export function listAllocations(cluster: Cluster): Promise<Allocation[]> {
  return cluster.once("allocations", () =>
    cluster.client.list<Allocation>("/v1/allocations", { namespace: "*", task_states: false }),
  );
}

/** Those of every job that the token may see, until Nomad collects them. */
export function listFailedDeployments(cluster: Cluster): Promise<Deployment[]> {
  return cluster.once("failed deployments", () =>
    cluster.client.list<Deployment>("/v1/deployments", { namespace: "*", filter: 'Status == "failed"' }),
  );
}

// The next four take "*" for every namespace.

export function listJobsIn(client: Client, namespace: string): Promise<JobStub[]> {
  return client.list<JobStub>("/v1/jobs", { namespace });
}

export function listEvaluationsIn(client: Client, namespace: string): Promise<Evaluation[]> {
  return client.list<Evaluation>("/v1/evaluations", { namespace });
}

export function listDeploymentsIn(client: Client, namespace: string): Promise<Deployment[]> {
  return client.list<Deployment>("/v1/deployments", { namespace });
}

export function listAllocationsIn(client: Client, namespace: string): Promise<Allocation[]> {
  return client.list<Allocation>("/v1/allocations", { namespace });
}

/** The job's entry in the list of jobs, which is far smaller than the job. */
export async function findJobStub(client: Client, { namespace, name }: Scoped): Promise<JobStub | undefined> {
  const stubs = await client.list<JobStub>("/v1/jobs", { namespace, prefix: name, per_page: 1 });
  return stubs.find(({ ID }) => ID === name);
}

export function listJobEvaluations(client: Client, where: Scoped): Promise<Evaluation[]> {
  return client.list<Evaluation>(jobPath(where, "/evaluations"), { namespace: where.namespace });
}

export function listJobDeployments(client: Client, where: Scoped): Promise<Deployment[]> {
  return client.list<Deployment>(jobPath(where, "/deployments"), { namespace: where.namespace });
}

/** With `all`, it includes those of an earlier job that had the same ID. */
export function listJobAllocations(client: Client, where: Scoped, { all }: { all?: true } = {}): Promise<Allocation[]> {
  return client.list<Allocation>(jobPath(where, "/allocations"), { namespace: where.namespace, all });
}

/** The last `bytes` of what a task wrote to its standard error. */
export async function tailStderr(client: Client, allocation: Allocation, task: string, bytes: number): Promise<string> {
  const { value } = await client.send<string>({
    method: "GET",
    path: `/v1/client/fs/logs/${allocation.ID}`,
    query: { namespace: allocation.Namespace, task, type: "stderr", plain: true, origin: "end", offset: bytes },
    text: true,
    repeatable: true,
  });
  return value;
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
