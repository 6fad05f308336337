import { scopeOf } from "../../core/address.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Health, Live, Sync } from "../../engine/kind.ts";
import { settingFor } from "../../folder/config.ts";
import type { Entry } from "../../ledger/entry.ts";
import { claimsOf, csiAddress, listCsiVolumes, readCsiVolume } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { KindDefinition, KindRights } from "../definition.ts";
import { wakeConsumers } from "../shared/volume-claims.ts";
import { VOLUME_FILES } from "../shared/volume-spec.ts";
import { type CsiMemo, compareCsiVolume, fingerprint } from "./compare.ts";
import { removeCsiVolume } from "./remove.ts";
import { type CsiSpec, identifyCsiVolume } from "./spec.ts";

/**
 * False once hlx.hcl switches a created volume to `mode = "register"`. That makes its external ID and context count,
 * so it must be compared again although its digest is the same.
 */
function isModeUnchanged(
  { address, entry }: { address: string; entry?: Entry<CsiMemo> },
  { folder }: PlanContext,
): boolean {
  return entry?.memo?.registered === true || settingFor(folder.config, address, "mode") !== "register";
}

const sync: Sync<CsiSpec, Live, CsiMemo> = {
  async list(cluster) {
    const stubs = (await unlessDenied(listCsiVolumes(cluster))) ?? [];
    return new Map(stubs.map((stub) => [csiAddress(stub), { index: stub.ModifyIndex }]));
  },

  isUpToDate: (subject, context) => subject.live?.index === subject.entry.index && isModeUnchanged(subject, context),
  compare: compareCsiVolume,

  async compareEncrypted({ address, desired, entry }, context) {
    const live = await readCsiVolume(context.cluster.client, scopeOf(address));
    const liveFingerprint = fingerprint(live);
    const isAsApplied = entry?.digest === desired.digest && entry.memo?.live === liveFingerprint;
    if (live && isAsApplied && isModeUnchanged({ address, entry }, context))
      return { index: live.ModifyIndex, memo: entry.memo, liveFingerprint };
    return { action: "opaque", exists: live !== undefined, liveFingerprint, diff: [] };
  },

  planRemoval: removeCsiVolume,
};

const health: Health = {
  probe:
    (address, { cluster }) =>
    async () => {
      const live = await readCsiVolume(cluster.client, scopeOf(address));
      if (live?.Schedulable) return { state: "ready", reason: `${claimsOf(live).length} claimed` };
      return {
        state: "failed",
        reason: live ? `CSI plugin "${live.PluginID}" is not healthy.` : "It is gone.",
        confirmMs: 60_000,
      };
    },

  resume: wakeConsumers,
};

const rights: KindRights = {
  managementToken: "never",
  forAddress: (address) => [
    {
      type: "namespace",
      label: scopeOf(address).namespace,
      read: ["csi-list-volume", "csi-read-volume"],
      write: ["csi-write-volume"],
    },
    // Before it deletes data, hlx looks in every namespace for other volumes on the same storage.
    { type: "namespace", label: "*", write: ["csi-list-volume"] },
    { type: "plugin", label: "", read: ["read"] },
  ],
};

export const csiVolume: KindDefinition<CsiSpec, Live, CsiMemo> = {
  name: "csi_volume",
  isNamespaced: true,
  needsNode: true,
  loader: { ...VOLUME_FILES, identify: identifyCsiVolume },
  sync,
  health,
  rights,
  importer: { noun: ["CSI volume"], list: async (cluster) => (await import("./import.ts")).importCsiVolumes(cluster) },
  watchedList: null,
};
