import { type Address, scopeOf } from "../../../core/address.ts";
import { mapLimited } from "../../../core/concurrency.ts";
import { canonical, digestOf } from "../../../core/digest.ts";
import { HlxError } from "../../../core/error.ts";
import { describeNodes, isUp, listNodes, type Node, type NodeStub, shortId } from "../../../nomad/api/nodes.ts";
import {
  type HostVolume,
  type HostVolumeSpec,
  type HostVolumeStub,
  listHostVolumes,
  readHostVolume,
} from "../../../nomad/api/volumes.ts";
import { MAX_CONNECTIONS } from "../../../nomad/client.ts";
import type { Cluster } from "../../../nomad/cluster.ts";
import { meetsConstraints } from "../../../nomad/constraints.ts";
import { type HostMemo, requireReadable } from "../live.ts";

/** A volume that is declared for every node is one Nomad volume on each. Those are its copies. */
export interface Copy {
  volume: HostVolume;
  /** Undefined once Nomad has collected it. */
  node: NodeStub | undefined;
}

/** Why a node that the pool and constraints match cannot have a copy. It completes "A node …". */
export type Obstacle = "lacks its plugin" | "has another volume of that name";

/** Where a volume is, and where it should be. */
export interface Survey {
  copies: Copy[];
  /** The nodes that are up, match, and can be given the copy that they lack. */
  lacking: Node[];
  obstructed: { node: Node; obstacle: Obstacle }[];
  /** See `layoutOf`. */
  layout: string;
}

export function matches(node: Node, { NodePool, Constraints }: HostVolumeSpec): boolean {
  const isInPool = NodePool === "" || NodePool === "all" || NodePool === node.NodePool;
  return isInPool && meetsConstraints(node, Constraints);
}

export function hasPlugin({ Attributes }: Node, { PluginID }: HostVolumeSpec): boolean {
  return `plugins.host_volume.${PluginID || "mkdir"}.version` in (Attributes ?? {});
}

/**
 * A digest, from the lists alone, of all that a survey depends on. While it stays the same, no copy has changed, and no
 * node has come, gone, or changed in a way that could make it match. `owned` has the short IDs of the copies' nodes.
 */
export function layoutOf(namesakes: HostVolumeStub[], nodes: NodeStub[], owned: string[]): string {
  const served = new Set(owned);
  const stateOf = ({ ID, ModifyIndex }: NodeStub): string => (served.has(shortId(ID)) ? ID : `${ID} ${ModifyIndex}`);
  const ofNodes = nodes.filter(isUp).map(stateOf);
  const ofVolumes = namesakes.map(({ ID, ModifyIndex }) => `${ID} ${ModifyIndex}`);
  return digestOf(canonical([ofNodes.sort(), ofVolumes.sort()]));
}

export function namesakesOf(address: Address, all: HostVolumeStub[]): HostVolumeStub[] {
  const { namespace, name } = scopeOf(address);
  return all.filter(({ Namespace, Name }) => Namespace === namespace && Name === name);
}

export async function requireNodes(address: Address, cluster: Cluster): Promise<NodeStub[]> {
  const nodes = await listNodes(cluster);
  if (nodes) return nodes;
  throw new HlxError("permission-denied", `The token may not read nodes, so hlx cannot tell where ${address} goes.`, {
    hint: "`hlx token policy plan` prints the policy that a plan needs.",
  });
}

/** The copies that the ledger records, and those on the nodes `alsoOn`. Oldest first. */
export async function readCopies(
  address: Address,
  memo: HostMemo | undefined,
  cluster: Cluster,
  alsoOn: NodeStub[] = [],
): Promise<Copy[]> {
  await requireReadable(address, cluster);
  const nodes = new Map((await requireNodes(address, cluster)).map((node) => [node.ID, node]));
  const places = new Set([...(memo?.nodes ?? []), ...alsoOn.map(({ ID }) => shortId(ID))]);
  const stubs = namesakesOf(address, await listHostVolumes(cluster))
    .filter(({ ID, NodeID }) => ID === memo?.id || places.has(shortId(NodeID)))
    .sort((a, b) => a.CreateIndex - b.CreateIndex);
  const volumes = await mapLimited(stubs, MAX_CONNECTIONS, ({ Namespace, ID }) =>
    readHostVolume(cluster.client, Namespace, ID),
  );
  return volumes.flatMap((volume) => (volume ? { volume, node: nodes.get(volume.NodeID) } : []));
}

/** A namesake on a node that matches is taken over. One elsewhere counts only if the ledger records it. */
export async function survey(
  address: Address,
  spec: HostVolumeSpec,
  memo: HostMemo | undefined,
  cluster: Cluster,
): Promise<Survey> {
  const nodes = await requireNodes(address, cluster);
  const matching = (await describeNodes(cluster, nodes)).filter((node) => matches(node, spec));
  const copies = await readCopies(address, memo, cluster, matching);
  const all = await listHostVolumes(cluster);
  const served = new Set(copies.map(({ volume }) => volume.NodeID));

  const layout = layoutOf(namesakesOf(address, all), nodes, [...served].map(shortId));
  const found: Survey = { copies, lacking: [], obstructed: [], layout };
  for (const node of matching.filter((each) => isUp(each) && !served.has(each.ID))) {
    const obstacle = obstacleOn(node, spec, all);
    if (obstacle) found.obstructed.push({ node, obstacle });
    else found.lacking.push(node);
  }
  return found;
}

/** A name is unique on its node, across namespaces and the client's own configuration. */
function obstacleOn(node: Node, spec: HostVolumeSpec, all: HostVolumeStub[]): Obstacle | undefined {
  if (!hasPlugin(node, spec)) return "lacks its plugin";
  const known = node.HostVolumes?.[spec.Name];
  const isStatic = known !== undefined && !known.ID;
  const isTaken = isStatic || all.some(({ Name, NodeID }) => Name === spec.Name && NodeID === node.ID);
  return isTaken ? "has another volume of that name" : undefined;
}

export function isReachable({ node }: Copy): boolean {
  return node !== undefined && isUp(node);
}

export function nodeNameOf({ node, volume }: Copy): string {
  return node?.Name ?? shortId(volume.NodeID);
}
