import { scopeOf } from "../../core/address.ts";
import type { Kind, Live, Survey } from "../../engine/kind.ts";
import { settingFor } from "../../folder/config.ts";
import type { Entry } from "../../ledger/entry.ts";
import { claimsOf, csiAddress, listCsiVolumes, readCsiVolume } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { wakeConsumers } from "./claims.ts";
import { type CsiMemo, compareCsiVolume, fingerprint } from "./csi-compare.ts";
import { removeCsiVolume } from "./csi-remove.ts";
import { type CsiSpec, identifyCsiVolume } from "./csi-spec.ts";

/** hlx.hcl is no input of a volume, yet registering makes more of the file count. */
function modeHolds({ address, entry }: { address: string; entry?: Entry<CsiMemo> }, { folder }: Survey): boolean {
  return entry?.memo?.registered === true || settingFor(folder.config, address, "mode") !== "register";
}

export const csiVolume: Kind<CsiSpec, Live, CsiMemo> = {
  name: "csi_volume",
  identify: identifyCsiVolume,

  async list(cluster) {
    const stubs = (await unlessDenied(listCsiVolumes(cluster))) ?? [];
    return new Map(stubs.map((stub) => [csiAddress(stub), { index: stub.ModifyIndex }]));
  },

  holds: (subject, survey) => subject.live?.index === subject.entry.index && modeHolds(subject, survey),
  compare: compareCsiVolume,

  async compareSealed({ address, declared, entry }, survey) {
    const live = await readCsiVolume(survey.cluster.client, scopeOf(address));
    const seen = fingerprint(live);
    if (live && entry?.digest === declared.digest && entry.memo?.live === seen && modeHolds({ address, entry }, survey))
      return { index: live.ModifyIndex, memo: entry.memo, seen };
    return { action: "opaque", exists: live !== undefined, seen, diff: [] };
  },

  remove: removeCsiVolume,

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
