import type { Cluster } from "../cluster.ts";
import { unlessDenied } from "../failure.ts";

export interface NodeStub {
  ID: string;
  Name: string;
  Address: string;
  Datacenter: string;
  Status: string;
  SchedulingEligibility: string;
  Version: string;
  Drivers: Record<string, { Detected: boolean; Healthy: boolean }> | null;
  /** Dynamic volumes have an ID; those from the client's configuration do not. */
  HostVolumes?: Record<string, { ID?: string }> | null;
}

/** Undefined when the token may not read nodes. */
export function listNodes(cluster: Cluster): Promise<NodeStub[] | undefined> {
  return cluster.once("nodes", () => unlessDenied(cluster.client.list<NodeStub>("/v1/nodes")));
}

/** The names of the host volumes in clients' configuration. Older versions list them only in a node's details. */
export async function staticHostVolumes(cluster: Cluster): Promise<string[] | undefined> {
  const stubs = await listNodes(cluster);
  const whole = (stub: NodeStub): NodeStub | Promise<NodeStub> =>
    stub.HostVolumes === undefined ? cluster.client.get<NodeStub>(`/v1/node/${stub.ID}`) : stub;
  const nodes = stubs && (await Promise.all(stubs.map(whole)));
  return nodes?.flatMap(({ HostVolumes }) =>
    Object.entries(HostVolumes ?? {}).flatMap(([name, { ID }]) => (ID ? [] : name)),
  );
}
