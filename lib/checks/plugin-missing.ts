import { didYouMean } from "../core/words.ts";
import type { CsiSpec } from "../kinds/csi-volume/spec.ts";
import { listPlugins } from "../nomad/api/volumes.ts";
import { about, type Check } from "./check.ts";

/** A volume's plugin that nothing runs. Without a cluster to ask, only a likely typo is reported. */
export const pluginMissing: Check = async ({ jobs, ofKind, context }) => {
  const volumes = ofKind<CsiSpec>("csi_volume");
  if (volumes.length === 0) return [];
  const declared = jobs.flatMap(({ spec }) => spec.outline.tasks.flatMap(({ plugin }) => plugin?.id ?? []));
  const unmet = volumes.filter(({ spec }) => !declared.includes(spec.volume.PluginID));
  if (unmet.length === 0) return [];
  const live = context && (await listPlugins(context.cluster))?.map(({ ID }) => ID);
  return unmet.flatMap((volume) => {
    const id = volume.spec.volume.PluginID;
    const suggestion = didYouMean(id, [...declared, ...(live ?? [])]);
    if (live?.includes(id)) return [];
    if (!live && !suggestion) return [];
    return about(volume, "warning", "plugin-missing", {
      line: volume.dependencies.find(({ key }) => key === `plugin/${id}`)?.line,
      message: `No job in the folder${live ? " or the cluster" : ""} runs CSI plugin "${id}".${suggestion}`,
      hint: "plugin_id must be the id in the csi_plugin block of the plugin's jobs.",
    });
  });
};
