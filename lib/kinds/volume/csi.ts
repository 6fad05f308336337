import { scopeOf } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import type { Kind, Live } from "../../engine/kind.ts";
import type { Verdict } from "../../engine/wait.ts";
import { claimsOf, csiVolumePath, listCsiVolumes, readCsiVolume } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { changedSincePlan } from "../shared/common.ts";
import { judgeClaims, refuseWhileClaimed, wakeConsumers } from "./claims.ts";
import { type CsiMemo, compareCsiVolume, fingerprint } from "./csi-compare.ts";
import { type CsiSpec, identifyCsiVolume } from "./csi-spec.ts";
import { plannedAbility, pluginProbe } from "./plugin.ts";

export const csiVolume: Kind<CsiSpec, Live, CsiMemo> = {
  name: "csi_volume",
  identify: identifyCsiVolume,

  async list(cluster) {
    const stubs = (await unlessDenied(listCsiVolumes(cluster))) ?? [];
    return new Map(
      stubs.map(({ Namespace, ID, ModifyIndex }) => [`csi_volume/${Namespace}/${ID}`, { index: ModifyIndex }]),
    );
  },

  compare: compareCsiVolume,

  async compareSealed({ address, declared, entry }, { cluster }) {
    const live = await readCsiVolume(cluster.client, scopeOf(address));
    const seen = fingerprint(live);
    if (live && entry?.digest === declared.digest && entry.memo?.live === seen)
      return { index: live.ModifyIndex, memo: entry.memo, seen };
    return { action: "opaque", exists: live !== undefined, seen, diff: [] };
  },

  async remove({ address }, survey) {
    const { client } = survey.cluster;
    const where = scopeOf(address);
    const live = await readCsiVolume(client, where);
    if (!live) return undefined;
    const destroysData = survey.options.deleteVolumes === true;
    const seen = fingerprint(live);
    const cannotDelete =
      destroysData && (await plannedAbility(live.PluginID, "SupportsCreateDelete", survey)) === false;
    const undeletable = new HlxError("volume-edit-refused", `CSI plugin "${live.PluginID}" cannot delete volumes.`, {
      hint: "Purge it without --delete-volumes, and delete the storage by other means.",
    });
    return {
      action: "purge",
      seen,
      diff: [],
      destroysData,
      notes: destroysData
        ? []
        : [`It is only deregistered. Its data stays, under external ID "${live.ExternalID || live.ID}".`],
      refusal: refuseWhileClaimed(address, live.Allocations, survey) ?? (cannotDelete ? undeletable : undefined),
      async remove({ wait }) {
        if (destroysData) await wait(pluginProbe(live.PluginID, survey));
        const unclaimed = async (): Promise<Verdict> => {
          const current = await readCsiVolume(client, where);
          if (current && fingerprint(current) !== seen) throw changedSincePlan(address);
          return judgeClaims(
            address,
            current
              ? claimsOf(current).length +
                  (current.Allocations ?? []).filter(({ ClientStatus }) => ClientStatus === "pending").length
              : 0,
            current?.Allocations,
          );
        };
        // Nomad destroys a claimed volume's data first and says "in use" afterwards, so the claims are read again
        // right before the call, with no wait for a slot in between. If its reply is lost, it is not sent again.
        do await wait(unclaimed);
        while ((await unclaimed()).state !== "ready");
        const path = csiVolumePath(where, destroysData ? "/delete" : "");
        await client
          .write({
            method: "DELETE",
            path,
            query: { namespace: where.namespace },
            repeatable: !destroysData,
            extraMs: 120_000,
          })
          .catch(async (error: unknown) => {
            if (await readCsiVolume(client, where)) throw error;
          });
      },
    };
  },

  ready:
    (address, { client }) =>
    async () => {
      const live = await readCsiVolume(client, scopeOf(address));
      if (live?.Schedulable) return { state: "ready", reason: `${claimsOf(live).length} claimed` };
      return {
        state: "failed",
        reason: live ? `CSI plugin "${live.PluginID}" is not healthy.` : "It is gone.",
        confirmMs: 60_000,
      };
    },

  resume: wakeConsumers,
};
