import type { Address } from "../../core/address.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Owned, Removal } from "../../engine/kind.ts";
import { deleteHostVolume } from "../../nomad/api/volume-writes.ts";
import type { HostVolume } from "../../nomad/api/volumes.ts";
import type { Client } from "../../nomad/client.ts";
import { nomadSaid } from "../../nomad/failure.ts";
import { objectsOf } from "../shared/common.ts";
import { refuseWhileClaimed } from "../shared/volume-claims.ts";
import { findForPlan, fingerprint, type HostMemo, type Namesakes, unusedProbe } from "./live.ts";
import type { HostSpec } from "./spec.ts";

export const STAYS_UNOWNED = "Nomad cannot drop a host volume without its data, so it stays in the cluster, unowned.";

/** A declared volume that stands for the same folder. */
export function remainingUserOf(live: HostVolume, { objects }: PlanContext): Address | undefined {
  return objectsOf<HostSpec>("host_volume", objects.values()).find(
    ({ spec: { volume } }) =>
      volume.ID === live.ID || (volume.HostPath === live.HostPath && volume.NodeID === live.NodeID),
  )?.address;
}

export async function deleteIfThere(client: Client, { Namespace, ID }: HostVolume): Promise<void> {
  await deleteHostVolume(client, Namespace, ID).catch((error: unknown) => {
    if (!nomadSaid(error, /no such volume/)) throw error;
  });
}

export async function removeHostVolume(
  { address, entry }: Owned<Namesakes, HostMemo>,
  context: PlanContext,
): Promise<Removal | undefined> {
  const { client } = context.cluster;
  const live = await findForPlan(address, entry.memo ?? {}, context);
  if (!live) return undefined;
  const liveFingerprint = fingerprint(live);
  const remainingUser = remainingUserOf(live, context);
  if (remainingUser && context.options.destroyData)
    return {
      action: "forget",
      liveFingerprint,
      diff: [],
      notes: [`It stays, because its folder is behind ${remainingUser}.`],
    };
  if (!context.options.destroyData) {
    return {
      action: "forget",
      liveFingerprint,
      diff: [],
      notes: [STAYS_UNOWNED],
    };
  }
  return {
    action: "purge",
    liveFingerprint,
    diff: [],
    // Only a plugin deletes a folder, and a registered volume may have none.
    destroysData: live.PluginID !== "",
    notes: live.PluginID ? [] : ["It was registered, so its folder stays on the node."],
    refusal: refuseWhileClaimed(address, live.Allocations, context),
    async remove({ wait }) {
      await wait(unusedProbe(address, live, client));
      await deleteIfThere(client, live);
    },
  };
}
