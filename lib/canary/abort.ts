import { scopeOf } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { count } from "../core/words.ts";
import type { Verdict } from "../engine/wait.ts";
import { isActive, ownAllocations } from "../kinds/job/allocations.ts";
import { isBeingScheduled, readJobStatus } from "../kinds/job/status.ts";
import { failDeployment } from "../nomad/api/deployments.ts";
import { revertJob } from "../nomad/api/job-state.ts";
import { isLive, readJob, readVersions } from "../nomad/api/jobs.ts";
import type { CanaryRun } from "./decide.ts";
import type { Canary } from "./find.ts";

/**
 * Fails the deployment, and makes the version that is serving the job's latest again. Without that revert, Nomad would
 * start the canaries anew once it has collected the failed deployment.
 */
export async function abort(canary: Canary, run: CanaryRun): Promise<void> {
  const { address, job, deployment } = canary;
  const { client } = run.cluster;
  // First, so that cron leaves this version alone wherever this run may die.
  await run.recordHealth("failed");
  if (deployment.Status !== "failed") await failDeployment(client, deployment);

  const from = job.Version ?? 0;
  const isRevertedByNomad = (await readJob(client, scopeOf(address)))?.Version !== from;
  if (!isRevertedByNomad) await revertJob(client, scopeOf(address), { from, to: await servingVersion(canary, run) });
  await run.wait(() => assessCanaries(canary, run));
  await run.wait(run.probe());
}

/** The last stable version that still has allocations, or else the last that has any, or else the last stable one. */
async function servingVersion({ address, job, status }: Canary, { cluster }: CanaryRun): Promise<number> {
  const active = ownAllocations(job, status.allocations).filter(isActive);
  const running = new Set(active.map(({ JobVersion }) => JobVersion));
  const earlier = (await readVersions(cluster.client, scopeOf(address))).filter((each) => each.Version !== job.Version);
  const serving = earlier.filter(({ Version }) => running.has(Version ?? 0));
  const version = serving.find(({ Stable }) => Stable) ?? serving[0] ?? earlier.find(({ Stable }) => Stable);
  if (version) return version.Version ?? 0;
  const message =
    "The canary has been stopped, but Nomad no longer has the version before it, so the job is not reverted.";
  throw new HlxError("not-ready", message, { hint: "Put back the job's previous file, and apply." });
}

async function assessCanaries({ address, deployment }: Canary, { cluster }: CanaryRun): Promise<Verdict> {
  const status = await readJobStatus(cluster, address);
  const groups = Object.values(status.deployments.find(({ ID }) => ID === deployment.ID)?.TaskGroups ?? {});
  const canaries = new Set(groups.flatMap(({ PlacedCanaries }) => PlacedCanaries ?? []));
  const left = status.allocations.filter((each) => canaries.has(each.ID) && isLive(each)).length;
  if (left > 0) return { state: "waiting", reason: `stopping ${count(left, "canary", "canaries")}` };
  return isBeingScheduled(status) ? { state: "waiting", reason: "being scheduled" } : { state: "ready", reason: "" };
}
