import { type Candidate, placeIn, stillThere } from "../../import/importer.ts";
import { block, document, hcl1 } from "../../import/spec-text.ts";
import {
  type CsiVolume,
  firstSeenPlugin,
  hasFlags,
  listCsiVolumes,
  readCsiVolume,
  type Topology,
} from "../../nomad/api/volumes.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { capabilityBlocks, volumeFile } from "../shared/volume-import.ts";
import { formatCapacity } from "../shared/volume-spec.ts";
import { pluginCan } from "./plugin.ts";

const NO_SECRETS =
  "Secrets, if any: Nomad does not show them. Add them to the file before you edit it, since an update erases them.";
const NO_FLAGS = "Mount flags: Nomad redacts them. Add mount_flags to the file's mount_options.";

export async function importCsiVolumes(cluster: Cluster): Promise<Candidate[]> {
  return (await listCsiVolumes(cluster)).map(({ Namespace: namespace, ID: name }) => ({
    address: `csi_volume/${namespace}/${name}`,
    place: placeIn("volumes", namespace, name),
    async recover({ stem }) {
      const live = stillThere(await readCsiVolume(cluster.client, { namespace, name }));
      const registered = !(await looksCreated(cluster, live));
      const file = volumeFile(stem, textOf(live, registered), { ...live.Parameters, ...(registered && live.Context) });
      return { files: [file], registered, gaps: hasFlags(live) ? [NO_SECRETS, NO_FLAGS] : [NO_SECRETS] };
    },
  }));
}

/**
 * Nomad does not record how a volume came to be, but only a plugin gives one a capacity. In doubt it counts as
 * registered: registering a created volume again finds its storage, and the opposite mistake does not.
 */
async function looksCreated(cluster: Cluster, { PluginID, Capacity }: CsiVolume): Promise<boolean> {
  const plugin = await firstSeenPlugin(cluster, PluginID);
  return Capacity > 0 && pluginCan(plugin, "SupportsCreateDelete") === true;
}

function textOf(live: CsiVolume, registered: boolean): string {
  const topologies = (name: string, list: Topology[] | null | undefined): string[] =>
    block(name, ...(list ?? []).map(({ Segments }) => block("topology", hcl1.map("segments", Segments))));
  const origin = [
    `# Its plugin seems to have created it, as external_id ${JSON.stringify(live.ExternalID)}.`,
    '# If it was registered instead, set that here, and mode = "register" in hlx.hcl.',
  ];
  return document(
    registered ? [] : origin,
    hcl1.attributes({
      type: "csi",
      id: live.ID,
      name: live.Name,
      namespace: live.Namespace,
      plugin_id: live.PluginID,
      external_id: registered ? live.ExternalID : undefined,
      snapshot_id: live.SnapshotID,
      clone_id: live.CloneID,
      capacity_min: formatCapacity(live.RequestedCapacityMin),
      capacity_max: formatCapacity(live.RequestedCapacityMax),
    }),
    ...capabilityBlocks(live.RequestedCapabilities),
    block("mount_options", [
      ...hcl1.attributes({ fs_type: live.MountOptions?.FSType }),
      ...(hasFlags(live) ? ["# It has mount_flags, which Nomad does not show."] : []),
    ]),
    block(
      "topology_request",
      topologies("required", live.RequestedTopologies?.Required),
      topologies("preferred", live.RequestedTopologies?.Preferred),
    ),
    hcl1.map("parameters", live.Parameters),
    hcl1.map("context", registered ? live.Context : undefined),
  );
}
