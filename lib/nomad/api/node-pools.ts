import { type Client, segment } from "../client.ts";
import type { JobStub } from "./jobs.ts";
import type { NodeStub } from "./nodes.ts";

export interface NodePoolSpec {
  Name: string;
  Description?: string;
  Meta?: Record<string, string>;
  /** Nanoseconds, or a Go duration. */
  NodeIdentityTTL?: number | string;
  SchedulerConfiguration?: { SchedulerAlgorithm?: string; MemoryOversubscriptionEnabled?: boolean };
}

export interface NodePool extends NodePoolSpec {
  ModifyIndex: number;
}

export function listNodePools(client: Client): Promise<NodePool[]> {
  return client.list<NodePool>("/v1/node/pools");
}

export function readNodePool(client: Client, name: string): Promise<NodePool | undefined> {
  return client.find<NodePool>(poolPath(name));
}

export function listNodesInPool(client: Client, name: string): Promise<NodeStub[]> {
  return client.list<NodeStub>(`${poolPath(name)}/nodes`);
}

export function listJobsInPool(client: Client, name: string): Promise<JobStub[]> {
  return client.list<JobStub>(`${poolPath(name)}/jobs`, { namespace: "*" });
}

export async function putNodePool(client: Client, spec: NodePoolSpec): Promise<void> {
  await client.write({ method: "POST", path: poolPath(spec.Name), body: spec, repeatable: true });
}

export async function deleteNodePool(client: Client, name: string): Promise<void> {
  await client.write({ method: "DELETE", path: poolPath(name), repeatable: true });
}

function poolPath(name: string): string {
  return `/v1/node/pool/${segment(name)}`;
}
