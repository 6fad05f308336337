import type { Kind } from "../../engine/kind.ts";
import { listHostVolumes } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { compareHostVolume } from "./host-compare.ts";
import { find, type HostMemo, judge, type Namesakes } from "./host-live.ts";
import { removeHostVolume } from "./host-remove.ts";
import { type HostSpec, identifyHostVolume } from "./host-spec.ts";

export const hostVolume: Kind<HostSpec, Namesakes, HostMemo> = {
  name: "host_volume",
  identify: identifyHostVolume,

  async list(cluster) {
    await cluster.require("1.10", "Dynamic host volumes");
    const groups = Map.groupBy(
      (await unlessDenied(listHostVolumes(cluster))) ?? [],
      ({ Namespace, Name }) => `host_volume/${Namespace}/${Name}`,
    );
    return new Map([...groups].map(([address, stubs]) => [address, { index: stubs[0]?.ModifyIndex ?? 0, stubs }]));
  },

  holds: ({ live, entry }) =>
    live?.stubs.some(({ ID, ModifyIndex }) => ID === entry.memo?.id && ModifyIndex === entry.index) ?? false,
  compare: compareHostVolume,

  remove: removeHostVolume,

  ready:
    (address, { client }) =>
    async () =>
      judge(await find(client, address, {})),
};
