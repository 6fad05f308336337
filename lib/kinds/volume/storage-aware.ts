import { kindOf, scopeOf } from "../../core/address.ts";
import type { Kind, Survey } from "../../engine/kind.ts";
import { allOf } from "../../engine/wait.ts";
import type { Declared } from "../../folder/declared.ts";
import { readCsiVolume } from "../../nomad/api/volumes.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { JobSpec } from "../job/identify.ts";
import { pluginProbe } from "./plugin.ts";

/**
 * Adds to the job kind what CSI asks of it: a consumer is submitted once its volumes' plugins are ready,
 * and a plugin's job is healthy once Nomad can use the plugin.
 */
export function storageAware(jobs: Kind<JobSpec>): Kind<JobSpec> {
  return {
    ...jobs,
    async compare(subject, survey) {
      const result = await jobs.compare(subject, survey);
      const { address, spec } = subject.declared;
      const served = new Set(spec.outline.tasks.flatMap(({ plugin }) => plugin?.id ?? []));
      if (!result.action || (served.size === 0 && spec.outline.claims.length === 0)) return result;
      return {
        ...result,
        async write(run) {
          for (const id of await pluginsUsedBy(subject.declared, survey))
            if (!served.has(id)) await run.wait(pluginProbe(id, survey));
          const written = await result.write(run);
          const running = spec.outline.groups.some(({ count }) => count > 0) ? [...served] : [];
          return {
            ...written,
            ready: allOf([written.ready, ...running.map((id) => pluginProbe(id, survey, address))]),
          };
        },
      };
    },
  };
}

async function pluginsUsedBy({ needs }: Declared, { cluster }: Survey): Promise<Set<string>> {
  const addresses = new Set(needs.map(({ key }) => key).filter((key) => kindOf(key) === "csi_volume"));
  const volumes = await Promise.all(
    [...addresses].map((address) => unlessDenied(readCsiVolume(cluster.client, scopeOf(address)))),
  );
  return new Set(volumes.flatMap((volume) => volume?.PluginID ?? []));
}
