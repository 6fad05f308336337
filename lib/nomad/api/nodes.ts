import { mapLimited } from "../../core/concurrency.ts";
import { type Client, MAX_CONNECTIONS, segment } from "../client.ts";
import type { Cluster } from "../cluster.ts";
import { unlessDenied } from "../failure.ts";

export interface NodeStub {
  ID: string;
  Name: string;
  Address: string;
  Datacenter: string;
  NodeClass: string;
  /** From Nomad 1.6. */
  NodePool?: string;
  ModifyIndex: number;
  Status: string;
  SchedulingEligibility: string;
  Version: string;
  Drivers: Record<string, { Detected: boolean; Healthy: boolean }> | null;
  /** Dynamic volumes have an ID; those from the client's configuration do not. */
  HostVolumes?: Record<string, { ID?: string }> | null;
}

export interface Node extends NodeStub {
  Attributes: Record<string, string> | null;
  Meta: Record<string, string> | null;
}

export interface Constraint {
  LTarget: string;
  Operand: string;
  RTarget: string;
}

export function isUp({ Status }: NodeStub): boolean {
  return Status === "ready";
}

/** As Nomad's CLI shows an ID. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}

export function listNodesAfresh(client: Client): Promise<NodeStub[]> {
  return client.list<NodeStub>("/v1/nodes");
}

export function readNode(client: Client, id: string): Promise<Node | undefined> {
  return client.find<Node>(`/v1/node/${segment(id)}`);
}

/** The details of these nodes, as the run first saw them. One that is gone by then is left out. */
export async function describeNodes(cluster: Cluster, stubs: NodeStub[]): Promise<Node[]> {
  const nodes = await mapLimited(stubs, MAX_CONNECTIONS, ({ ID }) =>
    cluster.once(`node ${ID}`, () => readNode(cluster.client, ID)),
  );
  return nodes.filter((node) => node !== undefined);
}

/** Undefined when the token may not read nodes. */
export function listNodes(cluster: Cluster): Promise<NodeStub[] | undefined> {
  return cluster.once("nodes", () => unlessDenied(listNodesAfresh(cluster.client)));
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
