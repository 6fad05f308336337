import type { Address } from "../../../core/address.ts";
import { canonical, digestOf } from "../../../core/digest.ts";
import type { PlanContext } from "../../../engine/context.ts";
import type { Removal } from "../../../engine/kind.ts";
import type { Client } from "../../../nomad/client.ts";
import { refuseWhileClaimed } from "../../shared/volume-claims.ts";
import { fingerprint, type HostMemo, unusedProbe } from "../live.ts";
import { deleteIfThere, remainingUserOf, STAYS_UNOWNED } from "../remove.ts";
import { nodesNamed } from "./compare.ts";
import { type NodeTask, onNodes } from "./on-nodes.ts";
import { type Copy, isReachable, nodeNameOf, readCopies } from "./survey.ts";

/** A copy on a node that is down or gone is never deleted, nor waited for. */
export async function removeFromEveryNode(
  address: Address,
  memo: HostMemo,
  context: PlanContext,
): Promise<Removal | undefined> {
  const { cluster, options } = context;
  if (!options.destroyData) return { action: "forget", liveFingerprint: "", diff: [], notes: [STAYS_UNOWNED] };
  const copies = await readCopies(address, memo, cluster);
  if (copies.length === 0) return undefined;

  const unreachable = copies.filter((copy) => !isReachable(copy));
  const deleted: Copy[] = [];
  const notes: string[] = [];
  for (const copy of copies.filter(isReachable)) {
    const user = remainingUserOf(copy.volume, context);
    if (user) notes.push(`It stays on node ${nodeNameOf(copy)}, because its folder is behind ${user}.`);
    else deleted.push(copy);
  }
  if (unreachable.length > 0)
    notes.push(`It stays, unowned, on ${nodesNamed(unreachable.map(nodeNameOf))}. Such a node is down or gone.`);
  const liveFingerprint = digestOf(canonical(deleted.map(({ volume }) => fingerprint(volume))));
  if (deleted.length === 0) return { action: "forget", liveFingerprint, diff: [], notes };

  const allocations = deleted.flatMap(({ volume }) => volume.Allocations ?? []);
  return {
    action: "purge",
    liveFingerprint,
    diff: [],
    destroysData: true,
    notes: [`Deletes it on ${nodesNamed(deleted.map(nodeNameOf))}.`, ...notes],
    refusal: refuseWhileClaimed(address, allocations, context),
    async remove(run) {
      const releases = deleted.map((copy) => release(address, copy, cluster.client));
      const deletions = deleted.map((copy) => deletion(copy, cluster.client));
      // No data goes until every copy is free.
      await onNodes(releases, run);
      await onNodes(deletions, run);
    },
  };
}

function release(address: Address, copy: Copy, client: Client): NodeTask {
  const node = { ID: copy.volume.NodeID, Name: nodeNameOf(copy) };
  return { node, advance: unusedProbe(address, copy.volume, client) };
}

function deletion(copy: Copy, client: Client): NodeTask {
  return {
    node: { ID: copy.volume.NodeID, Name: nodeNameOf(copy) },
    async advance() {
      await deleteIfThere(client, copy.volume);
      return { state: "ready", reason: "deleted" };
    },
  };
}
