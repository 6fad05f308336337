import { scopeOf } from "../../core/address.ts";
import { throwAll } from "../../core/finding.ts";
import { count } from "../../core/words.ts";
import type { Survey } from "../../engine/kind.ts";
import { explainPlacement } from "../../explain/placement.ts";
import type { Declared } from "../../folder/declared.ts";
import { type Job, type JobPlan, jobPath } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { isDenied, isOutage, NomadError, nomadSaid, unlessDenied } from "../../nomad/failure.ts";
import { changesIn, type FieldChange } from "./diff.ts";
import type { JobSpec } from "./identify.ts";
import { localChanges } from "./local-diff.ts";
import { invalidJob, parseJob } from "./parse.ts";
import { keepScaledCounts } from "./shape.ts";
import { unlistedChanges } from "./unlisted.ts";

/** What submitting a job would do. */
export interface Preview {
  changes: FieldChange[];
  restarts: string[];
  notes: string[];
  /** Why groups cannot be placed. */
  unplaceable: string[];
}

const MISSING_HOME = /nonexistent (namespace|node pool)/;

export function askPlan({ client }: Cluster, job: Job, diff: boolean): Promise<JobPlan> {
  const where = { namespace: job.Namespace ?? "default", name: job.ID };
  return client.ask<JobPlan>(jobPath(where, "/plan"), { Job: job, Diff: diff }, { namespace: where.namespace });
}

/** All that differs between the live job and the one that `plan` was made for. */
export function changesOf(plan: JobPlan, live: Job, job: Job): FieldChange[] {
  const reported = changesIn(plan.Diff);
  return [...reported, ...unlistedChanges(live, job, reported)];
}

/** Asks Nomad's planner, or compares locally where it cannot be asked. */
export async function preview(
  declared: Declared<JobSpec>,
  job: Job,
  live: Job | undefined,
  survey: Survey,
): Promise<Preview> {
  const { cluster } = survey;
  let why: string;
  try {
    return fromPlan(await askPlan(cluster, job, live !== undefined), declared, job, live, survey);
  } catch (error) {
    const awaitsHome = declared.needs.some(({ key, must }) => must && survey.planned(key)?.action === "create");
    if (awaitsHome && nomadSaid(error, MISSING_HOME)) why = "this plan creates its namespace or node pool";
    else if (cannotPlan(error)) why = "the token may not plan jobs";
    else {
      if (error instanceof NomadError && !isOutage(error) && error.code === "refused") throwAll(invalidJob(error.said));
      throw error;
    }
  }
  const { namespace } = scopeOf(declared.address);
  const checked = await unlessDenied(
    cluster.client.ask<{ ValidationErrors?: string[] | null }>("/v1/validate/job", { Job: job }, { namespace }),
  );
  throwAll((checked?.ValidationErrors ?? []).filter((reason) => !MISSING_HOME.test(reason)).flatMap(invalidJob));
  const changes = live ? localChanges(live, keepScaledCounts(await parseJob(cluster, declared.spec, true), live)) : [];
  return {
    changes,
    restarts: [],
    unplaceable: [],
    notes: [`Placement${live ? " and restarts were" : " was"} not checked, because ${why}.`],
  };
}

function fromPlan(plan: JobPlan, { needs }: Declared, job: Job, live: Job | undefined, survey: Survey): Preview {
  const restarts: string[] = [];
  const notes: string[] = [];
  for (const [name, updates] of Object.entries((live && plan.Annotations?.DesiredTGUpdates) ?? {})) {
    const { DestructiveUpdate = 0, Canary = 0, Stop = 0, Place = 0, InPlaceUpdate = 0, Ignore = 0 } = updates;
    const allocations = (number: number): string => `${count(number, "allocation")} of group "${name}"`;
    // The planner counts only the first batch of a rolling update.
    if (DestructiveUpdate > 0) restarts.push(`Restarts ${allocations(DestructiveUpdate + Ignore)}.`);
    if (Canary > 0)
      restarts.push(`Starts ${count(Canary, "canary", "canaries")} of group "${name}"; promotion restarts the rest.`);
    if (Stop > 0) restarts.push(`Stops ${allocations(Stop)}.`);
    if (Place > 0) notes.push(`Starts ${allocations(Place)}.`);
    if (InPlaceUpdate > 0) notes.push(`Updates ${allocations(InPlaceUpdate)} in place, with no restart.`);
  }
  const awaitsVolume = needs.some(({ key }) => key.includes("_volume/") && survey.planned(key));
  const unplaceable = Object.entries(plan.FailedTGAllocs ?? {}).flatMap(([group, metric]) => {
    const reason = explainPlacement(group, metric).reason;
    return awaitsVolume && /volume|CSI plugin/i.test(reason) ? [] : reason;
  });
  return { changes: live ? changesOf(plan, live, job) : [], restarts, notes, unplaceable };
}

/** Before Nomad 2.0.4, the planner fails for a workload identity. */
export function cannotPlan(error: unknown): boolean {
  return isDenied(error) || nomadSaid(error, /UUID must be 36|acl token lookup failed/);
}
