import { type Address, scopeOf } from "../../core/address.ts";
import { canonical, digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Probe, Verdict } from "../../engine/wait.ts";
import { isLive } from "../../nomad/api/jobs.ts";
import type { NodeStub } from "../../nomad/api/nodes.ts";
import {
  type HostVolume,
  type HostVolumeSpec,
  type HostVolumeStub,
  listHostVolumesIn,
  readHostVolume,
} from "../../nomad/api/volumes.ts";
import type { Client } from "../../nomad/client.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { readRights } from "../../nomad/rights.ts";
import { withoutEmpty } from "../shared/diff.ts";
import { assessClaims } from "../shared/volume-claims.ts";
import { describeCapabilities, formatCapacity } from "../shared/volume-spec.ts";

/** A name is unique only on its node, so one address can match several volumes. */
export interface Namesakes {
  index: number;
  stubs: HostVolumeStub[];
  /** Listed only if some volume is declared for every node. */
  nodes?: NodeStub[];
}

export interface HostMemo {
  id?: string;
  /** Saved before a creation, when there is no ID yet, so that the next run can find the volume after a crash. */
  node?: string;
  /** For a volume on every node: the short IDs of the nodes whose copy is the project's. `id` is then the oldest copy's. */
  nodes?: string[];
  /** For the same: a digest of the copies and the nodes, from when they last needed nothing. */
  layout?: string;
}

/** A volume's fields under their names in a spec file. With `live`, those that the spec leaves to Nomad are filled in. */
export function viewOf(volume: HostVolumeSpec, live?: HostVolume): Record<string, unknown> {
  return {
    name: volume.Name,
    plugin_id: volume.PluginID || live?.PluginID,
    node_pool: volume.NodePool || live?.NodePool,
    node_id: volume.NodeID || live?.NodeID,
    host_path: volume.HostPath || live?.HostPath,
    // The plugin decides the capacity of a volume that it made.
    capacity: formatCapacity((volume.HostPath && volume.CapacityBytes) || (live?.CapacityBytes ?? 0)),
    capacity_min: formatCapacity(volume.RequestedCapacityMinBytes),
    capacity_max: formatCapacity(volume.RequestedCapacityMaxBytes),
    capability: describeCapabilities(volume.RequestedCapabilities),
    parameters: volume.Parameters,
  };
}

export function fingerprint(live: HostVolume | undefined): string {
  return live ? digestOf(live.ID, canonical(withoutEmpty(viewOf(live)))) : "absent";
}

/** The volume with this ID, or with none given, the oldest of its name. */
export async function findVolume(
  client: Client,
  address: Address,
  { id, node }: HostMemo,
): Promise<HostVolume | undefined> {
  const { namespace, name } = scopeOf(address);
  if (id) return readHostVolume(client, namespace, id);
  const stubs = await listHostVolumesIn(client, namespace);
  const [oldest] = stubs
    .filter(({ Name, NodeID }) => Name === name && (!node || NodeID === node))
    .sort((a, b) => a.CreateIndex - b.CreateIndex);
  return oldest && readHostVolume(client, namespace, oldest.ID);
}

/** Like `findVolume`, but it throws where the version or the token would make a volume look absent. */
export async function findForPlan(
  address: Address,
  memo: HostMemo,
  { cluster }: PlanContext,
): Promise<HostVolume | undefined> {
  await requireReadable(address, cluster);
  return findVolume(cluster.client, address, memo);
}

export async function requireReadable(address: Address, cluster: Cluster): Promise<void> {
  await cluster.requireSupport("dynamic-host-volumes");
  if ((await readRights(cluster)).allows("namespace", scopeOf(address).namespace, "host-volume-read")) return;
  throw new HlxError(
    "permission-denied",
    `The token may not read host volumes, so hlx cannot tell whether ${address} exists.`,
    {
      hint: "`hlx token policy plan` prints the policy that a plan needs.",
    },
  );
}

export function assessHealth(live: HostVolumeStub | undefined): Verdict {
  if (!live) return { state: "failed", reason: "It is gone." };
  if (live.State === "ready") return { state: "ready", reason: `on node ${live.NodeID.slice(0, 8)}` };
  return {
    state: "failed",
    reason: `It is still ${live.State} on node ${live.NodeID.slice(0, 8)}.`,
    hint: "Check that node's log.",
    confirmMs: 120_000,
  };
}

export function unusedProbe(address: Address, { ID }: HostVolume, client: Client): Probe {
  return async () => {
    const allocations = (await findVolume(client, address, { id: ID }))?.Allocations ?? [];
    return assessClaims(address, allocations.filter(isLive).length, allocations);
  };
}
