import type { Scoped } from "../../core/address.ts";
import { type Client, segment } from "../client.ts";
import { csiVolumePath, type HostVolume, type HostVolumeSpec } from "./volumes.ts";

// Nomad holds these requests open while a plugin works, so each gets extra time.
const CSI_WRITE_MS = 4 * 60_000;
const CSI_DELETE_MS = 2 * 60_000;
const HOST_PLUGIN_MS = 60_000;

/** `create` has the plugin make the storage. `register` tells Nomad of storage that exists, or updates a volume. */
export type VolumeVerb = "create" | "register";

export async function putCsiVolume(client: Client, where: Scoped, verb: VolumeVerb, volume: object): Promise<void> {
  await client.write({
    method: "PUT",
    path: csiVolumePath(where, verb === "create" ? "/create" : ""),
    query: { namespace: where.namespace },
    body: { Volumes: [volume] },
    // Sent twice, a create would merge into the new volume and could wipe the context that the plugin gave it.
    repeatable: verb === "register",
    extraMs: CSI_WRITE_MS,
  });
}

/** Makes Nomad forget the volume. Its data stays. */
export async function deregisterCsiVolume(client: Client, where: Scoped): Promise<void> {
  const query = { namespace: where.namespace };
  await client.write({ method: "DELETE", path: csiVolumePath(where), query, repeatable: true, extraMs: CSI_DELETE_MS });
}

/** Destroys the volume's data, even while it is claimed. So it is never sent twice: a claim may have come between. */
export async function deleteCsiVolume(client: Client, where: Scoped): Promise<void> {
  const path = csiVolumePath(where, "/delete");
  const query = { namespace: where.namespace };
  await client.write({ method: "DELETE", path, query, repeatable: false, extraMs: CSI_DELETE_MS });
}

/** Updates the volume that has `volume.ID`, or if that is empty, makes a new one. */
export async function putHostVolume(
  client: Client,
  verb: VolumeVerb,
  volume: Partial<HostVolumeSpec> & Pick<HostVolumeSpec, "ID" | "Namespace">,
): Promise<HostVolume> {
  const reply = await client.write<{ Volume: HostVolume }>({
    method: "PUT",
    path: `/v1/volume/host/${verb}`,
    query: { namespace: volume.Namespace },
    body: { Volume: volume },
    // Without an ID, a repeated create makes a second volume on another node.
    repeatable: volume.ID !== "",
    extraMs: HOST_PLUGIN_MS,
  });
  return reply.Volume;
}

export async function deleteHostVolume(client: Client, namespace: string, id: string): Promise<void> {
  const path = `/v1/volume/host/${segment(id)}`;
  await client.write({ method: "DELETE", path, query: { namespace }, repeatable: true, extraMs: HOST_PLUGIN_MS });
}
