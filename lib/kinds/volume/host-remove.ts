import type { Owned, Removal, Survey } from "../../engine/kind.ts";
import { segment } from "../../nomad/client.ts";
import { nomadSaid } from "../../nomad/failure.ts";
import { objectsOf } from "../shared/common.ts";
import { refuseWhileClaimed } from "./claims.ts";
import { fingerprint, type HostMemo, look, type Namesakes, unusedProbe } from "./host-live.ts";
import type { HostSpec } from "./host-spec.ts";

export async function removeHostVolume(
  { address, entry }: Owned<Namesakes, HostMemo>,
  survey: Survey,
): Promise<Removal | undefined> {
  const { client } = survey.cluster;
  const live = await look(address, entry.memo ?? {}, survey);
  if (!live) return undefined;
  const seen = fingerprint(live);
  const heir = objectsOf<HostSpec>("host_volume", survey.objects.values()).find(
    ({ spec: { volume } }) =>
      volume.ID === live.ID || (volume.HostPath === live.HostPath && volume.NodeID === live.NodeID),
  );
  if (heir && survey.options.deleteVolumes)
    return { action: "forget", seen, diff: [], notes: [`It stays, because its folder is behind ${heir.address}.`] };
  if (!survey.options.deleteVolumes) {
    return {
      action: "forget",
      seen,
      diff: [],
      notes: ["Nomad cannot drop a host volume without its data, so it stays in the cluster, unowned."],
    };
  }
  return {
    action: "purge",
    seen,
    diff: [],
    // Only a plugin deletes a folder, and a registered volume may have none.
    destroysData: live.PluginID !== "",
    notes: live.PluginID ? [] : ["It was registered, so its folder stays on the node."],
    refusal: refuseWhileClaimed(address, live.Allocations, survey),
    async remove({ wait }) {
      await wait(unusedProbe(address, live, client));
      const request = {
        path: `/v1/volume/host/${segment(live.ID)}`,
        query: { namespace: live.Namespace },
        repeatable: true,
        extraMs: 60_000,
      };
      await client.write({ ...request, method: "DELETE" }).catch((error: unknown) => {
        if (!nomadSaid(error, /no such volume/)) throw error;
      });
    },
  };
}
