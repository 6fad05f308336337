import { scopeOf } from "../../core/address.ts";
import type { RunContext } from "../../engine/context.ts";
import type { Probe, Verdict } from "../../engine/wait.ts";
import { type Allocation, type Job, readJob } from "../../nomad/api/jobs.ts";
import { type CsiPlugin, firstSeenPlugin, type PluginInstance, readPlugin } from "../../nomad/api/volumes.ts";
import { isDenied } from "../../nomad/failure.ts";
import type { JobSpec } from "../job/identify.ts";
import { objectsOf } from "../shared/common.ts";

/** How long to wait for a plugin that neither the cluster nor the folder has. */
const ABSENT_MS = 30_000;
/** Time for a slow node to pull the plugin's image. */
const UNHEALTHY_MS = 5 * 60_000;

/** The parts of a plugin that the folder runs. */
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
  const wantsNode = expected.node || plugin.NodesExpected > 0 || !wantsController;
  let lacking: string | undefined;
  if (wantsController && !serves(plugin.Controllers)) lacking = "controller";
  else if (wantsNode && !serves(plugin.Nodes)) lacking = "node";
  if (!lacking) return { state: "ready", reason: `CSI plugin "${id}" is healthy` };
  return {
    state: "failed",
    reason: `CSI plugin "${id}" has no healthy ${lacking} instance yet.`,
    hint,
    confirmMs: UNHEALTHY_MS,
  };
}

/** Waits for a plugin. With `only`, the address of a job, it waits just for the parts that this job runs. */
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
      if (!plugin || !only) return assessPlugin(id, plugin, expected);
      // The job that runs the plugin's other part may be waiting for this one, so that part is not expected yet.
      return assessPlugin(id, { ...plugin, ControllersExpected: 0, NodesExpected: 0 }, expected);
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
  const runsWithoutController = plugin?.ControllersExpected === 0 && plugin.NodesHealthy > 0;
  return runsWithoutController ? false : undefined;
}

/** What a plugin can do, as far as can be told while planning. */
export async function plannedAbility(id: string, ability: Ability, context: RunContext): Promise<boolean | undefined> {
  const { cluster } = context;
  const types = providersOf(id, context).flatMap((provider) => provider.types);
  const plugin = await firstSeenPlugin(cluster, id);
  const isControllerComing = types.some((type) => type !== "node") && !plugin?.ControllersHealthy;
  if (isControllerComing) return undefined;
  if (plugin) return pluginCan(plugin, ability);
  // It has not started. If the folder runs only its node part, there will be no controller to create or expand.
  return types.length > 0 ? false : undefined;
}
