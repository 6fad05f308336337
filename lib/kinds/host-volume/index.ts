import { scopeOf } from "../../core/address.ts";
import type { Health, Sync } from "../../engine/kind.ts";
import { settingFor } from "../../folder/config.ts";
import { listNodes } from "../../nomad/api/nodes.ts";
import { listHostVolumes } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { KindDefinition, KindRights } from "../definition.ts";
import { VOLUME_FILES } from "../shared/volume-spec.ts";
import { compareHostVolume } from "./compare.ts";
import { compareOnEveryNode } from "./every-node/compare.ts";
import { assessEveryNode } from "./every-node/health.ts";
import { removeFromEveryNode } from "./every-node/remove.ts";
import { layoutOf } from "./every-node/survey.ts";
import { assessHealth, findVolume, type HostMemo, type Namesakes } from "./live.ts";
import { removeHostVolume } from "./remove.ts";
import { type HostSpec, identifyHostVolume } from "./spec.ts";

const sync: Sync<HostSpec, Namesakes, HostMemo> = {
  async list(cluster, { config }) {
    await cluster.requireSupport("dynamic-host-volumes");
    const groups = Map.groupBy(
      (await unlessDenied(listHostVolumes(cluster))) ?? [],
      ({ Namespace, Name }) => `host_volume/${Namespace}/${Name}`,
    );
    const nodes = config.resources.some(({ isOnEveryNode }) => isOnEveryNode) ? await listNodes(cluster) : undefined;
    return new Map(
      [...groups].map(([address, stubs]) => [address, { index: stubs[0]?.ModifyIndex ?? 0, stubs, nodes }]),
    );
  },

  isUpToDate({ address, live, entry: { index, memo } }, { folder }) {
    if (!live) return false;
    // The mode is not in the file's digest, so a change of mode shows only as a memo of the other sort.
    if (settingFor(folder.config, address, "isOnEveryNode"))
      return live.nodes !== undefined && memo?.layout === layoutOf(live.stubs, live.nodes, memo?.nodes ?? []);
    return !memo?.nodes && live.stubs.some(({ ID, ModifyIndex }) => ID === memo?.id && ModifyIndex === index);
  },

  compare(subject, context) {
    // A rollback may read an hlx.hcl from before the mode was set, which is no reason to give up the copies.
    const keepsCopies = context.options.only !== undefined && subject.entry?.memo?.nodes !== undefined;
    const isOnEveryNode = subject.desired.spec.isOnEveryNode || (keepsCopies && !subject.desired.spec.volume.NodeID);
    return isOnEveryNode ? compareOnEveryNode(subject, context) : compareHostVolume(subject, context);
  },

  planRemoval(owned, context) {
    const { memo } = owned.entry;
    return memo?.nodes ? removeFromEveryNode(owned.address, memo, context) : removeHostVolume(owned, context);
  },
};

const health: Health = {
  probe(address, { cluster: { client }, folder }) {
    if (settingFor(folder.config, address, "isOnEveryNode")) return () => assessEveryNode(address, client);
    return async () => assessHealth(await findVolume(client, address, {}));
  },
};

const rights: KindRights<HostSpec> = {
  managementToken: "never",
  forAddress: (address) => [
    {
      type: "namespace",
      label: scopeOf(address).namespace,
      read: ["host-volume-read"],
      write: ["host-volume-create", "host-volume-register", "host-volume-delete"],
    },
  ],
  forSpec: ({ isOnEveryNode }) => (isOnEveryNode ? [{ type: "node", label: "", read: ["read"] }] : []),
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
