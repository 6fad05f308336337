import { codeOf } from "../core/error.ts";
import type { Probe } from "../engine/wait.ts";
import { unpromotedGroups } from "../kinds/job/allocations.ts";
import { readJobStatus } from "../kinds/job/status.ts";
import { promoteDeployment } from "../nomad/api/deployments.ts";
import type { CanaryRun } from "./decide.ts";
import type { Canary } from "./find.ts";

/** Waits until the canaries are healthy, promotes them, and waits for the rest of the rollout. */
export async function promote(canary: Canary, run: CanaryRun): Promise<void> {
  const health = run.probe();
  const untilPromotable: Probe = async () => {
    const verdict = await health();
    return verdict.state === "needs-person" ? { state: "ready", reason: verdict.reason } : verdict;
  };
  try {
    await run.wait(untilPromotable);
    // A paused deployment is left as it is, and the wait below says how to resume it.
    if (await awaitsPromotion(canary, run)) await promoteDeployment(run.cluster.client, canary.deployment);
    await run.wait(health);
    await run.recordHealth(undefined);
  } catch (error) {
    if (codeOf(error) === "unhealthy") await run.recordHealth("failed");
    throw error;
  }
}

async function awaitsPromotion({ address, deployment }: Canary, { cluster }: CanaryRun): Promise<boolean> {
  const { deployments } = await readJobStatus(cluster, address);
  const current = deployments.find(({ ID }) => ID === deployment.ID);
  return current?.Status === "running" && unpromotedGroups(current).length > 0;
}
