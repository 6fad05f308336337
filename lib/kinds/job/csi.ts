import { kindOf, scopeOf } from "../../core/address.ts";
import type { ApplyContext, RunContext } from "../../engine/context.ts";
import type { Comparison } from "../../engine/kind.ts";
import { allOf } from "../../engine/wait.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import { readCsiVolume } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { pluginProbe } from "../csi-volume/plugin.ts";
import type { JobSpec } from "./identify.ts";

/**
 * Adds to a job's write what CSI asks of it: a consumer is submitted once its volumes' plugins are ready,
 * and a plugin's job is healthy once Nomad can use the plugin.
 */
export function withCsiWaits<Memo>(desired: DesiredObject<JobSpec>, comparison: Comparison<Memo>): Comparison<Memo> {
  const { tasks, claims, groups } = desired.spec.outline;
  const served = new Set(tasks.flatMap(({ plugin }) => plugin?.id ?? []));
  const involvesVolumes = served.size > 0 || claims.length > 0;
  if (!comparison.action || !involvesVolumes) return comparison;
  return {
    ...comparison,
    async write(run: ApplyContext) {
      for (const id of await pluginsUsedBy(desired, run)) {
        if (!served.has(id)) await run.wait(pluginProbe(id, run));
      }
      const written = await comparison.write(run);
      const runsAnything = groups.some(({ count }) => count > 0);
      const pluginProbes = runsAnything ? [...served].map((id) => pluginProbe(id, run, desired.address)) : [];
      return { ...written, ready: allOf([written.ready, ...pluginProbes]) };
    },
  };
}

async function pluginsUsedBy({ dependencies }: DesiredObject, { cluster }: RunContext): Promise<Set<string>> {
  const addresses = new Set(dependencies.map(({ key }) => key).filter((key) => kindOf(key) === "csi_volume"));
  const volumes = await Promise.all(
    [...addresses].map((address) => unlessDenied(readCsiVolume(cluster.client, scopeOf(address)))),
  );
  return new Set(volumes.flatMap((volume) => volume?.PluginID ?? []));
}
