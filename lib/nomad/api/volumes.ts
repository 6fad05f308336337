import type { Address, Scoped } from "../../core/address.ts";
import { type Client, segment } from "../client.ts";
import type { Cluster } from "../cluster.ts";
import { unlessDenied } from "../failure.ts";
import type { Allocation } from "./jobs.ts";
import type { Constraint } from "./nodes.ts";

export interface Capability {
  AccessMode: string;
  AttachmentMode: string;
}

export interface CsiVolumeStub {
  ID: string;
  Namespace: string;
  PluginID: string;
  ExternalID: string;
  ModifyIndex: number;
}

export interface Topology {
  Segments: Record<string, string>;
}

/** The fields that a spec file sets. */
export interface CsiVolumeSpec {
  ID: string;
  Name: string;
  Namespace: string;
  PluginID: string;
  ExternalID: string;
  SnapshotID: string;
  CloneID: string;
  RequestedCapacityMin: number;
  RequestedCapacityMax: number;
  RequestedCapabilities: Capability[] | null;
  RequestedTopologies: { Required: Topology[] | null; Preferred: Topology[] | null } | null;
  /** Nomad shows any flags as `["[REDACTED]"]`. */
  MountOptions: { FSType: string; MountFlags: string[] | null } | null;
  /** Nomad never shows these. */
  Secrets: Record<string, string> | null;
  Parameters: Record<string, string> | null;
  Context: Record<string, string> | null;
}

export interface CsiVolume extends CsiVolumeSpec {
  Capacity: number;
  Schedulable: boolean;
  Topologies: (Topology | null)[] | null;
  /** The modes in use now, not those requested. */
  AccessMode: string;
  AttachmentMode: string;
  /** Claims by allocation ID. They outlast `Allocations`. */
  ReadAllocs: Record<string, unknown> | null;
  WriteAllocs: Record<string, unknown> | null;
  Allocations: Allocation[] | null;
  CreateIndex: number;
  ModifyIndex: number;
}

export interface PluginInstance {
  AllocID: string;
  Healthy: boolean;
  HealthDescription: string;
  ControllerInfo?: { SupportsCreateDelete: boolean; SupportsExpand: boolean } | null;
}

export interface CsiPlugin {
  ID: string;
  ControllersHealthy: number;
  ControllersExpected: number;
  NodesHealthy: number;
  NodesExpected: number;
  /** By node ID. */
  Controllers: Record<string, PluginInstance> | null;
  Nodes: Record<string, PluginInstance> | null;
  Allocations: Allocation[] | null;
}

export interface HostVolumeStub {
  ID: string;
  Name: string;
  Namespace: string;
  NodeID: string;
  State: string;
  CreateIndex: number;
  ModifyIndex: number;
}

export interface HostVolumeSpec {
  ID: string;
  Name: string;
  Namespace: string;
  PluginID: string;
  NodePool: string;
  NodeID: string;
  HostPath: string;
  CapacityBytes: number;
  RequestedCapacityMinBytes: number;
  RequestedCapacityMaxBytes: number;
  RequestedCapabilities: Capability[] | null;
  Constraints?: Constraint[] | null;
  Parameters?: Record<string, string> | null;
}

export interface HostVolume extends HostVolumeSpec, HostVolumeStub {
  Allocations?: Allocation[] | null;
}

export function csiAddress({ Namespace, ID }: Pick<CsiVolumeStub, "Namespace" | "ID">): Address {
  return `csi_volume/${Namespace}/${ID}`;
}

export function csiVolumePath({ name }: Scoped, rest = ""): string {
  return `/v1/volume/csi/${segment(name)}${rest}`;
}

export function listCsiVolumes(cluster: Cluster): Promise<CsiVolumeStub[]> {
  return cluster.once("csi", () => listCsiVolumesAfresh(cluster.client));
}

export function listCsiVolumesAfresh(client: Client, namespace = "*"): Promise<CsiVolumeStub[]> {
  return client.list<CsiVolumeStub>("/v1/volumes", { type: "csi", namespace });
}

export function readCsiVolume(client: Client, where: Scoped): Promise<CsiVolume | undefined> {
  return client.find<CsiVolume>(csiVolumePath(where), { namespace: where.namespace });
}

export function readPlugin(client: Client, id: string): Promise<CsiPlugin | undefined> {
  return client.find<CsiPlugin>(`/v1/plugin/csi/${segment(id)}`);
}

/** A plugin as the run first saw it. Undefined too when the token may not read it. */
export function firstSeenPlugin(cluster: Cluster, id: string): Promise<CsiPlugin | undefined> {
  return cluster.once(`plugin ${id}`, () => unlessDenied(readPlugin(cluster.client, id)));
}

/** Empty before Nomad 1.10, which has no dynamic host volumes. */
export function listHostVolumes(cluster: Cluster): Promise<HostVolumeStub[]> {
  return cluster.once("host volumes", async () => {
    if (!(await cluster.supports("dynamic-host-volumes"))) return [];
    if (await cluster.version()) return listHostVolumesIn(cluster.client, "*");
    // Where the token cannot see the version, an empty reply is how an older Nomad says so. Asking again gets the same.
    const { value } = await cluster.client.send<string>({
      method: "GET",
      path: "/v1/volumes",
      query: { type: "host", namespace: "*" },
      repeatable: true,
      text: true,
    });
    return value === "" ? [] : listHostVolumesIn(cluster.client, "*");
  });
}

export function listHostVolumesIn(client: Client, namespace: string): Promise<HostVolumeStub[]> {
  return client.list<HostVolumeStub>("/v1/volumes", { type: "host", namespace });
}

export function readHostVolume(client: Client, namespace: string, id: string): Promise<HostVolume | undefined> {
  return client.find<HostVolume>(`/v1/volume/host/${segment(id)}`, { namespace });
}

export function claimsOf(volume: CsiVolume): string[] {
  return Object.keys({ ...volume.ReadAllocs, ...volume.WriteAllocs });
}

/** Undefined when the token may not list them. */
export function listPlugins(cluster: Cluster): Promise<{ ID: string }[] | undefined> {
  return cluster.once("plugins", () =>
    unlessDenied(cluster.client.list<{ ID: string }>("/v1/plugins", { type: "csi" })),
  );
}

export function hasFlags({ MountOptions }: Pick<CsiVolumeSpec, "MountOptions">): boolean {
  return Boolean(MountOptions?.MountFlags?.length);
}
