import { settingFor } from "../../folder/config.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { Fields } from "../../folder/fields.ts";
import type { Source } from "../../folder/source.ts";
import type { Constraint } from "../../nomad/api/nodes.ts";
import type { HostVolumeSpec } from "../../nomad/api/volumes.ts";
import { Secret } from "../../secrets/secret.ts";
import { inNamespace, inPool } from "../shared/common.ts";
import { capabilitiesOf, capacityOf, finishSpec, volumeFields } from "../shared/volume-spec.ts";

export interface HostSpec {
  volume: HostVolumeSpec;
  /** Its file is encrypted, or marked as sensitive. */
  encrypted: boolean;
  /** hlx.hcl gives it `mode = "every-node"`. */
  isOnEveryNode: boolean;
}

/** What Nomad gives a volume that names none. An update that names none would erase them. */
const DEFAULT_CAPABILITIES = [{ AccessMode: "single-node-writer", AttachmentMode: "file-system" }];

function constraintOf(block: Fields): Constraint[] {
  const constraint = {
    LTarget: block.string("attribute") ?? "",
    Operand: block.string("operator") || "=",
    RTarget: block.string("value") ?? "",
  };
  for (const Operand of ["version", "semver", "regexp", "set_contains"]) {
    const RTarget = block.string(Operand);
    if (RTarget !== undefined) Object.assign(constraint, { Operand, RTarget });
  }
  const [hosts, property] = [block.boolean("distinct_hosts"), block.string("distinct_property")];
  if (hosts) Object.assign(constraint, { Operand: "distinct_hosts", RTarget: "true" });
  if (property) Object.assign(constraint, { Operand: "distinct_property", LTarget: property });
  return hosts === false ? [] : [constraint];
}

function refuseSingleNodeKeys(fields: Fields, address: string): void {
  const hint = `Remove it, or add resource "${address}" { mode = "create" } to the end of hlx.hcl.`;
  for (const key of ["id", "node_id", "host_path"].filter((each) => fields.string(each)))
    fields.fault(`${key} is for a volume on one node, but hlx.hcl gives this one mode = "every-node".`, key, hint);
}

export function identifyHostVolume(source: Source, context: LoadContext): DesiredObject<HostSpec>[] | undefined {
  const fields = volumeFields(source, "host");
  if (!fields) return undefined;
  const capabilities = capabilitiesOf(fields, "host");
  const volume: HostVolumeSpec = {
    ID: fields.string("id") ?? "",
    Name: fields.required("name"),
    Namespace: fields.string("namespace") || context.namespace,
    PluginID: fields.string("plugin_id") ?? "",
    NodePool: fields.string("node_pool") ?? "",
    NodeID: fields.string("node_id") ?? "",
    HostPath: fields.string("host_path") ?? "",
    CapacityBytes: capacityOf(fields, "capacity"),
    RequestedCapacityMinBytes: capacityOf(fields, "capacity_min"),
    RequestedCapacityMaxBytes: capacityOf(fields, "capacity_max"),
    RequestedCapabilities: capabilities.length > 0 ? capabilities : DEFAULT_CAPABILITIES,
    Constraints: fields.blocks("constraint").flatMap(constraintOf),
    Parameters: fields.stringMap("parameters"),
  };
  const address = `host_volume/${volume.Namespace}/${volume.Name}`;
  const isOnEveryNode = settingFor(context.config, address, "isOnEveryNode") === true;
  if (isOnEveryNode) refuseSingleNodeKeys(fields, address);
  else if (volume.HostPath && !volume.NodeID)
    fields.fault(
      "A volume with host_path is registered, which needs node_id.",
      "host_path",
      "`nomad node status -verbose` lists the IDs.",
    );
  if (volume.RequestedCapacityMaxBytes < volume.RequestedCapacityMinBytes)
    fields.fault("A host volume with capacity_min needs a capacity_max that is at least as large.", "capacity_min");
  const encrypted = source.isSecret;
  return [
    {
      ...finishSpec(source, fields),
      address,
      spec: { volume, encrypted, isOnEveryNode },
      dependencies: [inNamespace(volume.Namespace, fields.lineOf("namespace")), ...inPool(volume.NodePool)],
      secrets: encrypted ? new Secret(Object.values(volume.Parameters ?? {})) : undefined,
    },
  ];
}
