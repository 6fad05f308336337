import { scopeOf } from "../../core/address.ts";
import type { RunContext } from "../../engine/context.ts";
import type { Probe, Verdict } from "../../engine/wait.ts";
import { type Allocation, type Job, readJob } from "../../nomad/api/jobs.ts";
import { type CsiPlugin, firstSeenPlugin, type PluginInstance, readPlugin } from "../../nomad/api/volumes.ts";
import { isDenied } from "../../nomad/failure.ts";
import type { JobSpec } from "../job/identify.ts";
import { objectsOf } from "../shared/common.ts";

/** A plugin that the folder does not run may be about to appear, but will not be long. */
const ABSENT_MS = 30_000;
/** Time for a slow node to pull the plugin's image. */
const UNHEALTHY_MS = 5 * 60_000;

export interface Expected {
  controller: boolean;
  node: boolean;
  /** The folder's jobs that run it. Instances of their older versions are on their way out. */
  jobs: Job[];
}

/** The folder's jobs that run a plugin, and the parts of it that they run. */
function providersOf(id: string, { cluster, objects }: RunContext): { address: string; types: string[] }[] {
  const all = cluster.once("plugin jobs", () =>
    objectsOf<JobSpec>("job", objects.values()).filter(({ spec }) => spec.outline.tasks.some(({ plugin }) => plugin)),
  );
  return all
    .map(({ address, spec }) => ({
      address,
      types: spec.outline.tasks.flatMap(({ plugin }) => (plugin?.id === id ? plugin.type : [])),
    }))
    .filter(({ types }) => types.length > 0);
}

/** Its tasks run long before Nomad can use a plugin, and "healthy = expected" also holds when both are 0. */
function assessPlugin(id: string, plugin: CsiPlugin | undefined, expected: Expected): Verdict {
  const hint = "`hlx doctor` shows the plugin's health on each node.";
  if (!plugin) {
    if (expected.jobs.length > 0)
      return { state: "failed", reason: `CSI plugin "${id}" has not started.`, hint, confirmMs: UNHEALTHY_MS };
    return {
      state: "failed",
      reason: `There is no CSI plugin "${id}".`,
      hint: "Add the plugin's jobs to the folder, or correct plugin_id.",
      confirmMs: ABSENT_MS,
    };
  }
  const isCurrent = ({ DesiredStatus, ClientStatus, JobID, Namespace, JobVersion }: Allocation): boolean =>
    DesiredStatus === "run" &&
    ClientStatus === "running" &&
    expected.jobs.every((job) => job.ID !== JobID || job.Namespace !== Namespace || job.Version === JobVersion);
  const serves = (instances: Record<string, PluginInstance> | null): boolean =>
    Object.values(instances ?? {}).some(({ Healthy, AllocID }) => {
      // A token that may not read the plugin's namespace is not shown its allocations.
      const allocation = plugin.Allocations?.find(({ ID }) => ID === AllocID);
      return Healthy && (allocation ? isCurrent(allocation) : expected.jobs.length === 0);
    });
  const wantsController = expected.controller || plugin.ControllersExpected > 0;
  const lacking =
    wantsController && !serves(plugin.Controllers)
      ? "controller"
      : (expected.node || !wantsController || plugin.NodesExpected > 0) && !serves(plugin.Nodes)
        ? "node"
        : undefined;
  if (!lacking) return { state: "ready", reason: `CSI plugin "${id}" is healthy` };
  return {
    state: "failed",
    reason: `CSI plugin "${id}" has no healthy ${lacking} instance yet.`,
    hint,
    confirmMs: UNHEALTHY_MS,
  };
}

/** With `only`, waits just for the parts that this job runs. */
export function pluginProbe(id: string, context: RunContext, only?: string): Probe {
  const { client } = context.cluster;
  const providers = providersOf(id, context).filter(({ address }) => only === undefined || address === only);
  const types = providers.flatMap((provider) => provider.types);
  let jobs: (Job | undefined)[] | undefined;
  return async () => {
    jobs ??= await Promise.all(providers.map(({ address }) => readJob(client, scopeOf(address))));
    const expected = {
      controller: types.includes("controller"),
      node: types.some((type) => type !== "controller"),
      jobs: jobs.flatMap((job) => job ?? []),
    };
    try {
      const plugin = await readPlugin(client, id);
      // The other part's job may well be waiting for this one.
      return assessPlugin(
        id,
        plugin && only ? { ...plugin, ControllersExpected: 0, NodesExpected: 0 } : plugin,
        expected,
      );
    } catch (error) {
      if (!isDenied(error)) throw error;
      return { state: "ready", reason: "the token may not read plugins" };
    }
  };
}

export type Ability = "SupportsCreateDelete" | "SupportsExpand";

/** Undefined while the plugin has not said. */
export function pluginCan(plugin: CsiPlugin | undefined, ability: Ability): boolean | undefined {
  const controller = Object.values(plugin?.Controllers ?? {}).find(({ Healthy }) => Healthy);
  if (controller) return controller.ControllerInfo?.[ability] ?? false;
  return plugin && plugin.ControllersExpected === 0 && plugin.NodesHealthy > 0 ? false : undefined;
}

/** What a plugin can do, as far as can be told while planning. */
export async function plannedAbility(id: string, ability: Ability, context: RunContext): Promise<boolean | undefined> {
  const { cluster } = context;
  const types = providersOf(id, context).flatMap((provider) => provider.types);
  const plugin = await firstSeenPlugin(cluster, id);
  const said = pluginCan(plugin, ability);
  const controllerComing = types.some((type) => type !== "node") && !plugin?.ControllersHealthy;
  return controllerComing ? undefined : (said ?? (types.length > 0 && !plugin ? false : undefined));
}
