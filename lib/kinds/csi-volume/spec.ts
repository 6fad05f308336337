import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import type { CsiVolumeSpec, Topology } from "../../nomad/api/volumes.ts";
import { Secret } from "../../secrets/secret.ts";
import { inNamespace } from "../shared/common.ts";
import { capabilitiesOf, capacityOf, finishSpec, volumeFields } from "../shared/volume-spec.ts";

export interface CsiSpec {
  volume: Omit<CsiVolumeSpec, "Secrets">;
  secrets: Secret<Record<string, string>>;
  /** Its file is encrypted, or marked as sensitive. */
  encrypted: boolean;
}

function topologiesOf(request: Fields, name: string): Topology[] {
  return request
    .blocks(name)
    .flatMap((block) => block.blocks("topology"))
    .map((topology) => ({ Segments: topology.stringMap("segments") ?? {} }));
}

export function identifyCsiVolume(source: Source, context: LoadContext): DesiredObject<CsiSpec>[] | undefined {
  const fields = volumeFields(source, "csi");
  if (!fields) return undefined;
  const mount = fields.block("mount_options");
  const topology = fields.block("topology_request");
  const volume: CsiSpec["volume"] = {
    ID: fields.required("id"),
    Name: fields.string("name") ?? "",
    Namespace: fields.string("namespace") || context.namespace,
    PluginID: fields.required("plugin_id"),
    ExternalID: fields.string("external_id") ?? "",
    SnapshotID: fields.string("snapshot_id") ?? "",
    CloneID: fields.string("clone_id") ?? "",
    RequestedCapacityMin: capacityOf(fields, "capacity_min"),
    RequestedCapacityMax: capacityOf(fields, "capacity_max"),
    RequestedCapabilities: capabilitiesOf(fields, "csi"),
    RequestedTopologies: topology
      ? { Required: topologiesOf(topology, "required"), Preferred: topologiesOf(topology, "preferred") }
      : null,
    // Never null: Nomad takes null and empty for different, and refuses the difference while the volume is in use.
    MountOptions: { FSType: mount?.string("fs_type") ?? "", MountFlags: mount?.strings("mount_flags") ?? null },
    Parameters: fields.stringMap("parameters") ?? null,
    Context: fields.stringMap("context") ?? null,
  };
  const secrets = fields.stringMap("secrets") ?? {};
  if (!volume.RequestedCapabilities?.length) {
    fields.fault(
      "A CSI volume needs at least one capability block.",
      "type",
      'Add capability { access_mode = "…"  attachment_mode = "file-system" }.',
    );
  }
  if (volume.RequestedCapacityMax > 0 && volume.RequestedCapacityMax < volume.RequestedCapacityMin)
    fields.fault("capacity_max is below capacity_min.", "capacity_max");
  if (volume.SnapshotID && volume.CloneID) fields.fault("Give either snapshot_id or clone_id, not both.", "clone_id");
  const encrypted = source.isSecret;
  const decrypted = encrypted
    ? [...Object.values({ ...volume.Parameters, ...volume.Context }), ...(volume.MountOptions?.MountFlags ?? [])]
    : [];
  return [
    {
      ...finishSpec(source, fields),
      address: `csi_volume/${volume.Namespace}/${volume.ID}`,
      spec: { volume, secrets: new Secret(secrets), encrypted },
      dependencies: [
        inNamespace(volume.Namespace, fields.lineOf("namespace")),
        { key: `plugin/${volume.PluginID}`, line: fields.lineOf("plugin_id") },
      ],
      secrets: new Secret([...Object.values(secrets), ...decrypted]),
    },
  ];
}
