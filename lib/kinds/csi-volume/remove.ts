import { type Address, scopeOf } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Owned, Removal } from "../../engine/kind.ts";
import type { Verdict } from "../../engine/wait.ts";
import { deleteCsiVolume, deregisterCsiVolume } from "../../nomad/api/volume-writes.ts";
import {
  type CsiVolume,
  type CsiVolumeStub,
  claimsOf,
  csiAddress,
  listCsiVolumesAfresh,
  readCsiVolume,
} from "../../nomad/api/volumes.ts";
import type { Client } from "../../nomad/client.ts";
import { readRights } from "../../nomad/rights.ts";
import { changedSincePlan, objectsOf } from "../shared/common.ts";
import { assessClaims, refuseWhileClaimed } from "../shared/volume-claims.ts";
import { fingerprint } from "./compare.ts";
import { plannedAbility, pluginProbe } from "./plugin.ts";
import type { CsiSpec } from "./spec.ts";

export async function removeCsiVolume({ address }: Owned, context: PlanContext): Promise<Removal | undefined> {
  const { client } = context.cluster;
  const where = scopeOf(address);
  const live = await readCsiVolume(client, where);
  if (!live) return undefined;
  const liveFingerprint = fingerprint(live);
  const deleteVolumes = context.options.destroyData === true;
  const sharers = deleteVolumes ? await volumesOnSameStorage(live, client) : [];
  const remainingUsers = deleteVolumes ? remainingUsersOf(live, sharers, context) : [];
  const destroysData = deleteVolumes && remainingUsers.length === 0;
  const affected = destroysData ? [live, ...sharers] : [live];
  const claimed = affected.map((each) => refuseWhileClaimed(csiAddress(each), each.Allocations, context)).find(Boolean);
  const kept =
    remainingUsers.length > 0
      ? `Its data stays, because the same storage is behind ${listOf(remainingUsers)}.`
      : `Its data stays, under external ID "${storageOf(live)}".`;

  async function checkClaims(): Promise<Verdict> {
    const others = destroysData ? await volumesOnSameStorage(live as CsiVolume, client) : [];
    const staying = others.map(csiAddress).filter((each) => !context.toPurge.has(each));
    if (staying.length > 0) throw sharedSincePlan(staying);
    const current = await readCsiVolume(client, where);
    if (current && fingerprint(current) !== liveFingerprint) throw changedSincePlan(address);
    const all = current ? [current, ...others] : [];
    return assessClaims(
      address,
      all.flatMap(claimsOf).length,
      all.flatMap(({ Allocations }) => Allocations ?? []),
    );
  }

  return {
    action: "purge",
    liveFingerprint,
    diff: [],
    destroysData,
    notes: destroysData ? [] : [`It is only deregistered. ${kept}`],
    refusal: claimed ?? (destroysData ? await refuseUndeletable(live, context) : undefined),
    async remove({ wait }) {
      if (destroysData) await wait(pluginProbe(live.PluginID, context));
      // Nomad destroys a claimed volume's data first and says "in use" afterwards, so the claims are read again
      // right before the call, with no wait for a slot in between. If its reply is lost, it is not sent again.
      do await wait(checkClaims);
      while ((await checkClaims()).state !== "ready");
      const remove = destroysData ? deleteCsiVolume : deregisterCsiVolume;
      await remove(client, where).catch(async (error: unknown) => {
        if (await readCsiVolume(client, where)) throw error;
      });
    },
  };
}

function storageOf({ ExternalID, ID }: Pick<CsiVolumeStub, "ExternalID" | "ID">): string {
  return ExternalID || ID;
}

/** The other volumes, in any namespace, that stand for the same storage. Nomad does not relate them. */
async function volumesOnSameStorage(volume: CsiVolume, client: Client): Promise<CsiVolume[]> {
  const stubs = await listCsiVolumesAfresh(client);
  const same = stubs.filter(
    (each) =>
      each.PluginID === volume.PluginID &&
      storageOf(each) === storageOf(volume) &&
      csiAddress(each) !== csiAddress(volume),
  );
  const sharers = await Promise.all(same.map((each) => readCsiVolume(client, scopeOf(csiAddress(each)))));
  return sharers.flatMap((sharer) => sharer ?? []);
}

/** The volumes that keep the storage in use. A spec with a new ID or namespace but the old name is one. */
function remainingUsersOf(volume: CsiVolume, sharers: CsiVolume[], { objects, toPurge }: PlanContext): Address[] {
  const desired = objectsOf<CsiSpec>("csi_volume", objects.values()).filter(
    ({ spec: { volume: each } }) =>
      each.PluginID === volume.PluginID &&
      ((each.Name || each.ID) === volume.Name || storageOf(each) === storageOf(volume)),
  );
  const staying = sharers.map(csiAddress).filter((each) => !toPurge.has(each));
  return [...new Set([...desired.map(({ address }) => address), ...staying])];
}

function sharedSincePlan(others: Address[]): HlxError {
  return new HlxError("in-use", `The same storage is now behind ${listOf(others)}, so it was not deleted.`, {
    hint: "Run hlx again. It will only deregister this volume.",
  });
}

async function refuseUndeletable({ PluginID }: CsiVolume, context: PlanContext): Promise<HlxError | undefined> {
  if (!(await readRights(context.cluster)).allows("namespace", "*", "csi-list-volume")) {
    return new HlxError(
      "permission-denied",
      "The token cannot list the volumes of every namespace, so hlx cannot tell whether another shares this storage.",
      {
        hint: "Use a management token, or the policy that `hlx token policy apply` prints.",
      },
    );
  }
  if ((await plannedAbility(PluginID, "SupportsCreateDelete", context)) !== false) return undefined;
  return new HlxError("volume-edit-refused", `CSI plugin "${PluginID}" cannot delete volumes.`, {
    hint: "Purge it without --delete-volumes, and delete the storage by other means.",
  });
}
