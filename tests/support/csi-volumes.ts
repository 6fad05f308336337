import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Cluster, until } from "./cluster.ts";
import { calls, controllerJob, externalIdOf, nodeJob, type PluginOptions, volumeDir } from "./csi.ts";
import { runJob } from "./project.ts";

/** Server configuration. Concurrent tests share one address, from which Nomad takes only 100 connections. */
export const MANY_RUNS = "limits {\n  http_max_conns_per_client = 0\n}";

export interface VolumeOptions {
  plugin?: string;
  /** The ID by default. */
  name?: string;
  modes?: string[];
  /** More HCL. */
  more?: string;
}

export function capability(mode: string) {
  return `capability {\n  access_mode = "${mode}"\n  attachment_mode = "file-system"\n}\n`;
}

/** A CSI volume spec. */
export function csiVolume(id: string, options: VolumeOptions = {}) {
  const { plugin = "dirs", name = id, modes = ["multi-node-multi-writer"], more = "" } = options;
  return `type = "csi"\nid = "${id}"\nname = "${name}"\nplugin_id = "${plugin}"\n${modes.map(capability).join("")}${more}\n`;
}

/** Runs a plugin behind hlx's back, and waits until Nomad can use it. */
export async function runPlugin(cluster: Cluster, options: PluginOptions) {
  const { id = "dirs", nodeOnly } = options;
  if (!nodeOnly) await runJob(cluster, controllerJob(options));
  await runJob(cluster, nodeJob(options));
  const ready = async () => {
    const plugin = await cluster.get(`/v1/plugin/csi/${id}`);
    return plugin.NodesHealthy > 0 && (nodeOnly || plugin.ControllersHealthy > 0);
  };
  await until(ready, `plugin ${id}`, 150_000);
}

export function liveVolume(cluster: Cluster, id: string, namespace = "default") {
  return cluster.get(`/v1/volume/csi/${encodeURIComponent(id)}?namespace=${namespace}`);
}

/** What consumers have written to a volume that the plugin created under this name. */
export function dataOf(root: string, name: string) {
  const file = join(volumeDir(root, externalIdOf(name)), "hello.txt");
  return existsSync(file) ? readFileSync(file, "utf8") : undefined;
}

/** The calls of one method about the volume that the plugin created under this name. */
export function callsTo(root: string, method: string, name: string) {
  return calls(root).filter((call) => call.method === method && call.volume === externalIdOf(name));
}
