import { type Candidate, placeIn, stillThere } from "../../import/importer.ts";
import { block, document, hcl1 } from "../../import/spec-text.ts";
import { type HostVolume, listHostVolumes, readHostVolume } from "../../nomad/api/volumes.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { capabilityBlocks, volumeFile } from "../shared/volume-import.ts";
import { formatCapacity } from "../shared/volume-spec.ts";

const NAMESAKES =
  "Volumes of the same name on other nodes: an address is one volume, so only the oldest was written. " +
  'To manage them all, remove node_id from its file and give it mode = "every-node" in hlx.hcl.';

export async function importHostVolumes(cluster: Cluster): Promise<Candidate[]> {
  const stubs = (await listHostVolumes(cluster)).toSorted((a, b) => a.CreateIndex - b.CreateIndex);
  const groups = Map.groupBy(stubs, ({ Namespace, Name }) => `host_volume/${Namespace}/${Name}`);
  return [...groups].flatMap(([address, [oldest, namesake]]): Candidate[] => {
    if (!oldest) return [];
    const recover: Candidate["recover"] = async ({ stem }) => {
      const live = stillThere(await readHostVolume(cluster.client, oldest.Namespace, oldest.ID));
      return { files: [volumeFile(stem, textOf(live), live.Parameters ?? {})], gaps: namesake && [NAMESAKES] };
    };
    return [{ address, place: placeIn("volumes", oldest.Namespace, oldest.Name), recover }];
  });
}

function textOf(live: HostVolume): string {
  // A path in the file means that the volume is registered. A plugin chooses its own.
  const registered = live.PluginID ? {} : { host_path: live.HostPath, capacity: formatCapacity(live.CapacityBytes) };
  return document(
    hcl1.attributes({
      type: "host",
      name: live.Name,
      namespace: live.Namespace,
      plugin_id: live.PluginID,
      node_pool: live.NodePool === "default" ? undefined : live.NodePool,
      node_id: live.NodeID,
      ...registered,
      capacity_min: formatCapacity(live.RequestedCapacityMinBytes),
      capacity_max: formatCapacity(live.RequestedCapacityMaxBytes),
    }),
    ...capabilityBlocks(live.RequestedCapabilities),
    ...(live.Constraints ?? []).map(({ LTarget, Operand, RTarget }) =>
      block("constraint", hcl1.attributes({ attribute: LTarget, operator: Operand, value: RTarget })),
    ),
    hcl1.map("parameters", live.Parameters),
  );
}
