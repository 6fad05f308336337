import type { Address } from "../../core/address.ts";
import { canonical } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { DiffEntry } from "../../engine/plan.ts";
import type { CsiVolume } from "../../nomad/api/volumes.ts";
import { FEATURES } from "../../nomad/versions.ts";
import { withoutEmpty } from "../shared/diff.ts";
import { holdersOf } from "../shared/volume-claims.ts";
import { describeCapabilities, formatCapacity } from "../shared/volume-spec.ts";
import { plannedAbility } from "./plugin.ts";
import type { CsiSpec } from "./spec.ts";

type Volume = CsiSpec["volume"];

/** A volume's visible fields, under their names in a spec file. */
export function viewOf(volume: Volume): Record<string, unknown> {
  return {
    name: volume.Name,
    plugin_id: volume.PluginID,
    external_id: volume.ExternalID,
    snapshot_id: volume.SnapshotID,
    clone_id: volume.CloneID,
    capacity_min: formatCapacity(volume.RequestedCapacityMin),
    capacity_max: formatCapacity(volume.RequestedCapacityMax),
    capability: describeCapabilities(volume.RequestedCapabilities),
    fs_type: volume.MountOptions?.FSType,
    topology_request: withoutEmpty(volume.RequestedTopologies),
    parameters: volume.Parameters,
    context: volume.Context,
  };
}

/** What the live volume would be after an update: Nomad keeps most fields that a spec leaves out. */
export function afterUpdate(spec: Volume, live: CsiVolume, registered: boolean): Volume {
  const hasCapacity = spec.RequestedCapacityMin > 0 || spec.RequestedCapacityMax > 0;
  return {
    ...spec,
    Name: spec.Name || live.Name,
    SnapshotID: spec.SnapshotID || live.SnapshotID,
    CloneID: spec.CloneID || live.CloneID,
    RequestedCapacityMin: hasCapacity ? spec.RequestedCapacityMin : live.RequestedCapacityMin,
    RequestedCapacityMax: hasCapacity ? spec.RequestedCapacityMax : live.RequestedCapacityMax,
    RequestedTopologies: spec.RequestedTopologies ?? live.RequestedTopologies,
    Parameters: withoutEmpty(spec.Parameters) ? spec.Parameters : live.Parameters,
    // The plugin owns these two in a volume that it made. Before Nomad 1.9.6, leaving the context out wipes it.
    ExternalID: (registered && spec.ExternalID) || live.ExternalID,
    Context: registered && withoutEmpty(spec.Context) ? spec.Context : live.Context,
  };
}

/**
 * Nomad shows neither secrets nor mount flags, so the ledger keeps a hash of what was sent. It is slow and
 * salted, since anyone who may plan can read the ledger.
 */
export async function slowHashOf(address: Address, value: unknown): Promise<string | undefined> {
  if (withoutEmpty(value) === undefined) return undefined;
  const [{ scrypt }, { promisify }] = await Promise.all([import("node:crypto"), import("node:util")]);
  const hash = promisify<string, string, number, Buffer>(scrypt);
  return (await hash(canonical(value), `hlx ${address}`, 12)).toString("base64url");
}

const IMMUTABLE_FIELDS = [
  "name",
  "plugin_id",
  "external_id",
  "snapshot_id",
  "clone_id",
  "topology_request",
  "parameters",
];

/** Why Nomad would refuse this edit. A volume is never replaced to get around that. */
export async function refusalOf(
  diff: DiffEntry[],
  wanted: Volume,
  live: CsiVolume,
  context: PlanContext,
): Promise<HlxError | undefined> {
  const edited = new Set(diff.map(({ path }) => path[0]));
  const refuse = (message: string, hint: string): HlxError => new HlxError("volume-edit-refused", message, { hint });
  const fixed = IMMUTABLE_FIELDS.filter((name) => edited.has(name));
  if (fixed.length > 0) {
    return refuse(
      `Nomad cannot change the ${listOf(fixed)} of an existing volume, and hlx never replaces one.`,
      "Undo the edit, or declare a second volume and copy the data over.",
    );
  }
  if (wanted.RequestedCapacityMax > 0 && wanted.RequestedCapacityMax < live.Capacity && resizes(wanted, live)) {
    return refuse(`A volume cannot shrink: it holds ${formatCapacity(live.Capacity)} already.`, "Raise capacity_max.");
  }
  if (expands(wanted, live)) {
    if (!(await context.cluster.supports("csi-volume-updates")))
      return refuse(
        `Expanding a volume needs Nomad ${FEATURES["csi-volume-updates"].since} or later.`,
        "Upgrade Nomad, or undo the edit.",
      );
    const can = await plannedAbility(live.PluginID, "SupportsExpand", context);
    if (can === false)
      return refuse(
        `CSI plugin "${live.PluginID}" cannot expand volumes.`,
        "Undo the edit, and grow the storage by other means.",
      );
  }
  const holders = holdersOf(live.Allocations);
  const why = holders.length > 0 && (await whyMustBeUnclaimed(diff, wanted, live, context));
  if (!why) return undefined;
  return refuse(
    `${why} while ${listOf(holders)} ${holders.length > 1 ? "use" : "uses"} the volume.`,
    "Stop the job, then apply again: hlx updates the volume and starts the job.",
  );
}

function resizes(wanted: Volume, live: CsiVolume): boolean {
  return (
    wanted.RequestedCapacityMin !== live.RequestedCapacityMin ||
    wanted.RequestedCapacityMax !== live.RequestedCapacityMax
  );
}

/** Nomad asks the plugin to expand on a change to either bound. To Nomad, a registered volume has no capacity. */
export function expands(wanted: Volume, live: CsiVolume): boolean {
  return resizes(wanted, live) && wanted.RequestedCapacityMin > live.Capacity;
}

/** Why Nomad would refuse this edit while the volume is claimed, as the start of a sentence. */
export async function whyMustBeUnclaimed(
  diff: DiffEntry[],
  wanted: Volume,
  live: CsiVolume,
  { cluster }: PlanContext,
): Promise<string | undefined> {
  if (!(await cluster.supports("csi-volume-updates")))
    return `Before Nomad ${FEATURES["csi-volume-updates"].since}, nothing can change`;
  if (diff.some(({ path }) => path[0] === "fs_type" || path[0] === "mount_flags")) return "Mount options cannot change";
  const inUse = `${live.AccessMode} ${live.AttachmentMode}`;
  if (!live.AccessMode || describeCapabilities(wanted.RequestedCapabilities).includes(inUse)) return undefined;
  return `The capability "${inUse}" cannot be dropped`;
}
