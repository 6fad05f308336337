import { type Scoped, scopeOf } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import { count, listOf } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import type { Live, Owned, Removal } from "../../engine/kind.ts";
import type { Verdict } from "../../engine/wait.ts";
import { listChildJobs, stopJob } from "../../nomad/api/job-state.ts";
import { isLive, type Job, readJob } from "../../nomad/api/jobs.ts";
import { csiAddress, listCsiVolumesAfresh } from "../../nomad/api/volumes.ts";
import type { Client } from "../../nomad/client.ts";
import { changedSincePlan, objectsOf } from "../shared/common.ts";
import type { JobSpec } from "./identify.ts";
import type { JobMemo } from "./memo.ts";
import { fingerprint } from "./shape.ts";
import { isBeingScheduled, type JobStatus, readJobStatus } from "./status.ts";
import { undoOfJob } from "./undo.ts";

export async function removeJob(
  { address, entry }: Owned<Live, JobMemo>,
  context: PlanContext,
): Promise<Removal | undefined> {
  const where = scopeOf(address);
  // The list may be older than the ledger, and an entry dropped in error would orphan the job.
  const live = await readJob(context.cluster.client, where);
  if (!live) return undefined;
  const launches = Boolean(live.Periodic || live.ParameterizedJob);
  const liveFingerprint = fingerprint(live);
  return {
    action: "purge",
    liveFingerprint,
    diff: [],
    restarts: launches || live.Status === "dead" ? [] : ["Stops all its allocations."],
    notes: launchNotes(live),
    refusal: await refuseWhileVolumesRemain(live, context, context.toPurge),
    undo: undoOfJob(address, live, entry),
    async remove({ cluster, wait }) {
      const { client } = cluster;
      // Nomad has no check-and-set for stopping a job.
      const current = await readJob(client, where);
      if (!current) return;
      if (!current.Stop && fingerprint(current) !== liveFingerprint) throw changedSincePlan(address);
      const refusal = await refuseWhileVolumesRemain(current, context, new Set());
      if (refusal) throw refusal;
      if (!current.Stop) await stopJob(client, where);
      // The schedules go before their parent, so that a run which dies here still has the entry that leads to them.
      if (dispatchesSchedules(current)) await endDispatchedSchedules(where, client);
      // Purging a job while one of its evaluations is pending can crash a Nomad server.
      await wait(async () => assessStop(await readJobStatus(cluster, address)));
      await stopJob(client, where, { purge: true });
    },
  };
}

/** Each dispatch of such a job is itself periodic, and would go on launching for ever. */
function dispatchesSchedules({ Periodic, ParameterizedJob }: Job): boolean {
  return Boolean(Periodic && ParameterizedJob);
}

function launchNotes(job: Job): string[] {
  if (dispatchesSchedules(job))
    return ["The schedules dispatched from it end. The jobs that they have launched are left alone."];
  return job.Periodic || job.ParameterizedJob ? ["The jobs that it has launched are left alone."] : [];
}

/** A schedule has no evaluations or allocations of its own, so purging it disturbs nothing that it has launched. */
async function endDispatchedSchedules({ namespace, name }: Scoped, client: Client): Promise<void> {
  for (const child of await listChildJobs(client, { namespace, name })) {
    if (child.Periodic) await stopJob(client, { namespace, name: child.ID }, { purge: true });
  }
}

function assessStop(status: JobStatus): Verdict {
  const isStartedAgain = status.job && !status.job.Stop;
  if (isStartedAgain) return { state: "failed", reason: "Something started the job again while it was being stopped." };
  const running = status.allocations.filter(isLive).length;
  if (running > 0) return { state: "waiting", reason: `stopping ${count(running, "allocation")}` };
  if (isBeingScheduled(status)) return { state: "waiting", reason: "stopping" };
  return { state: "ready", reason: "stopped" };
}

/** Without its plugin, a volume's claims never clear and it cannot be deleted. */
async function refuseWhileVolumesRemain(
  job: Job,
  { cluster, objects, options }: PlanContext,
  toPurge: PlanContext["toPurge"],
): Promise<HlxError | undefined> {
  const plugins = (job.TaskGroups ?? [])
    .flatMap(({ Tasks }) => Tasks ?? [])
    .flatMap(({ CSIPluginConfig }) => CSIPluginConfig ?? []);
  if (plugins.length === 0) return undefined;
  const staying = options.destroy
    ? []
    : objectsOf<JobSpec>("job", objects.values()).flatMap(({ spec }) => spec.outline.tasks);
  for (const { ID, Type } of plugins) {
    const isStillServed = staying.some(({ plugin }) => plugin?.id === ID && [Type, "monolith"].includes(plugin.type));
    if (isStillServed) continue;
    const volumes = await listCsiVolumesAfresh(cluster.client);
    const remaining = volumes
      .filter(({ PluginID }) => PluginID === ID)
      .map(csiAddress)
      .filter((each) => !toPurge.has(each));
    if (remaining.length === 0) continue;
    return new HlxError("in-use", `It runs CSI plugin "${ID}", which still serves ${listOf(remaining)}.`, {
      hint: "Remove those volumes first, or put the job's file back.",
    });
  }
  return undefined;
}
