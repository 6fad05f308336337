import { scopeOf } from "../../core/address.ts";
import type { Health, Sync } from "../../engine/kind.ts";
import { listHostVolumes } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { KindDefinition, KindRights } from "../definition.ts";
import { VOLUME_FILES } from "../shared/volume-spec.ts";
import { compareHostVolume } from "./compare.ts";
import { assessHealth, findVolume, type HostMemo, type Namesakes } from "./live.ts";
import { removeHostVolume } from "./remove.ts";
import { type HostSpec, identifyHostVolume } from "./spec.ts";

const sync: Sync<HostSpec, Namesakes, HostMemo> = {
  async list(cluster) {
    await cluster.requireSupport("dynamic-host-volumes");
    const groups = Map.groupBy(
      (await unlessDenied(listHostVolumes(cluster))) ?? [],
      ({ Namespace, Name }) => `host_volume/${Namespace}/${Name}`,
    );
    return new Map([...groups].map(([address, stubs]) => [address, { index: stubs[0]?.ModifyIndex ?? 0, stubs }]));
  },

  isUpToDate: ({ live, entry }) =>
    live?.stubs.some(({ ID, ModifyIndex }) => ID === entry.memo?.id && ModifyIndex === entry.index) ?? false,
  compare: compareHostVolume,
  planRemoval: removeHostVolume,
};

const health: Health = {
  probe:
    (address, { cluster }) =>
    async () =>
      assessHealth(await findVolume(cluster.client, address, {})),
};

const rights: KindRights = {
  managementToken: "never",
  forAddress: (address) => [
    {
      type: "namespace",
      label: scopeOf(address).namespace,
      read: ["host-volume-read"],
      write: ["host-volume-create", "host-volume-register", "host-volume-delete"],
    },
  ],
};

export const hostVolume: KindDefinition<HostSpec, Namesakes, HostMemo> = {
  name: "host_volume",
  isNamespaced: true,
  needsNode: true,
  loader: { ...VOLUME_FILES, identify: identifyHostVolume },
  sync,
  health,
  rights,
  importer: {
    noun: ["host volume"],
    list: async (cluster) => (await import("./import.ts")).importHostVolumes(cluster),
  },
  watchedList: null,
};
