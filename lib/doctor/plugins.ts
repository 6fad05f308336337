import { listOf } from "../core/words.ts";
import type { CsiSpec } from "../kinds/csi-volume/spec.ts";
import type { JobSpec } from "../kinds/job/identify.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import { listNodes } from "../nomad/api/nodes.ts";
import { type CsiPlugin, listPlugins, readPlugin } from "../nomad/api/volumes.ts";
import { type Check, failed, type Outcome, ok, orElse, skipped, warning } from "./check.ts";
import { token } from "./token.ts";

export const plugins: Check = {
  id: "plugins",
  title: "Plugins",
  after: token,
  async run(context) {
    const cluster = await context.cluster();
    const live = await listPlugins(cluster);
    if (!live) return skipped('the token lacks plugin { policy = "read" }.');
    const objects = context.config ? await context.objects() : [];
    const wanted = objectsOf<CsiSpec>("csi_volume", objects).map(({ spec }) => spec.volume.PluginID);
    const provided = objectsOf<JobSpec>("job", objects).flatMap(({ spec }) =>
      spec.outline.tasks.flatMap(({ plugin }) => plugin?.id ?? []),
    );
    const names = new Map((await listNodes(cluster))?.map(({ ID, Name }) => [ID, Name]));
    const outcomes = [...new Set([...live.map(({ ID }) => ID), ...wanted])].sort().map(async (id) => {
      const plugin = await readPlugin(cluster.client, id);
      if (plugin) return healthOf(plugin, names);
      if (provided.includes(id))
        return warning("plugin-missing", `"${id}" does not run yet.`, "`hlx apply` starts it.");
      const fix = "Add the plugin's jobs to the folder, or correct plugin_id.";
      return failed("plugin-missing", `There is no CSI plugin "${id}", which the folder's volumes need.`, fix);
    });
    return orElse(await Promise.all(outcomes), "No CSI plugin is in use.");
  },
};

export function healthOf(plugin: CsiPlugin, names: Map<string, string>): Outcome {
  const nameOf = (node: string): string => names.get(node) ?? node.slice(0, 8);
  const [good, bad]: [string[], string[]] = [[], []];
  for (const [part, instances, expected] of [
    ["controller", plugin.Controllers, plugin.ControllersExpected],
    ["node plugin", plugin.Nodes, plugin.NodesExpected],
  ] as const) {
    const all = Object.entries(instances ?? {});
    const healthy = all.flatMap(([node, { Healthy }]) => (Healthy ? nameOf(node) : []));
    if (healthy.length > 0) good.push(`${part} on ${listOf(healthy.sort())}`);
    for (const [node, { Healthy, HealthDescription }] of all)
      if (!Healthy)
        bad.push(`its ${part} on ${nameOf(node)} is unhealthy${HealthDescription && ` (${HealthDescription})`}`);
    if (all.length < expected) bad.push(`only ${all.length} of ${expected} ${part}s have registered`);
  }
  if (bad.length === 0 && good.length > 0) return ok(`"${plugin.ID}" is healthy: ${good.join("; ")}.`);
  const message = `CSI plugin "${plugin.ID}": ${listOf(bad) || "no instance of it runs"}.`;
  const fix = `\`nomad plugin status ${plugin.ID}\` lists its allocations; read their logs, or start its jobs again. A new plugin takes about 20 s.`;
  return failed("plugin-unhealthy", message, fix);
}
