import { type Finding, throwAll } from "../../core/finding.ts";
import { count } from "../../core/words.ts";
import type { PlanContext } from "../../engine/context.ts";
import { explainPlacement } from "../../explain/placement.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import { withFullStop } from "../../hcl/sentence.ts";
import { askPlan, type Group, type Job, type JobPlan, validateJob } from "../../nomad/api/jobs.ts";
import { isDenied, isOutage, NomadError, nomadSaid, unlessDenied } from "../../nomad/failure.ts";
import type { JobSpec } from "./identify.ts";
import { invalidJob } from "./parse.ts";

/** What submitting a job would do. */
export interface Preview {
  /** The planner's own answer, if it could be asked. */
  plan?: JobPlan;
  warnings: Finding[];
  restarts: string[];
  notes: string[];
  /** Why groups cannot be placed. */
  unplaceable: string[];
}

const MISSING_NAMESPACE_OR_POOL = /nonexistent (namespace|node pool)/;

/** Asks Nomad's planner. Where it cannot be asked, the job is only validated. */
export async function preview(
  desired: DesiredObject<JobSpec>,
  job: Job,
  live: Job | undefined,
  context: PlanContext,
): Promise<Preview> {
  const { cluster } = context;
  let why: string;
  try {
    return fromPlan(await askPlan(cluster.client, job, live !== undefined), desired, { job, live }, context);
  } catch (error) {
    const createsDependency = desired.dependencies.some(
      ({ key, mustExist }) => mustExist && context.planned(key)?.action === "create",
    );
    if (createsDependency && nomadSaid(error, MISSING_NAMESPACE_OR_POOL))
      why = "this plan creates its namespace or node pool";
    else if (cannotPlan(error)) why = "the token may not plan jobs";
    else {
      if (error instanceof NomadError && !isOutage(error) && error.code === "refused") throwAll(invalidJob(error.said));
      throw error;
    }
  }
  const checked = await unlessDenied(validateJob(cluster.client, job));
  throwAll(
    (checked?.ValidationErrors ?? []).filter((reason) => !MISSING_NAMESPACE_OR_POOL.test(reason)).flatMap(invalidJob),
  );
  return {
    warnings: warningsIn(checked?.Warnings, desired),
    restarts: [],
    unplaceable: [],
    notes: [`Placement${live ? " and restarts were" : " was"} not checked, because ${why}.`],
  };
}

function fromPlan(
  plan: JobPlan,
  desired: DesiredObject,
  { job, live }: { job: Job; live?: Job },
  context: PlanContext,
): Preview {
  const restarts: string[] = [];
  const notes: string[] = [];
  for (const [name, updates] of Object.entries((live && plan.Annotations?.DesiredTGUpdates) ?? {})) {
    const { DestructiveUpdate = 0, Canary = 0, Stop = 0, Place = 0, InPlaceUpdate = 0, Ignore = 0 } = updates;
    const allocations = (number: number): string => `${count(number, "allocation")} of group "${name}"`;
    // The planner counts only the first batch of a rolling update.
    if (DestructiveUpdate > 0) restarts.push(`Restarts ${allocations(DestructiveUpdate + Ignore)}.`);
    if (Canary > 0) {
      const canaries = count(Canary, "canary", "canaries");
      restarts.push(`Starts ${canaries} of group "${name}"; ${promotionOf(job, name)}.`);
    }
    if (Stop > 0) restarts.push(`Stops ${allocations(Stop)}.`);
    if (Place > 0) notes.push(`Starts ${allocations(Place)}.`);
    if (InPlaceUpdate > 0) notes.push(`Updates ${allocations(InPlaceUpdate)} in place, with no restart.`);
  }
  const awaitsVolume = desired.dependencies.some(({ key }) => key.includes("_volume/") && context.planned(key));
  const unplaceable = Object.entries(plan.FailedTGAllocs ?? {}).flatMap(([group, metric]) => {
    const reason = explainPlacement(group, metric).reason;
    return awaitsVolume && /volume|CSI plugin/i.test(reason) ? [] : reason;
  });
  return { plan, warnings: warningsIn(plan.Warnings, desired), restarts, notes, unplaceable };
}

function promotionOf({ TaskGroups, Update }: Job, group: string): string {
  const own = TaskGroups?.find(({ Name }) => Name === group)?.Update?.AutoPromote;
  const isAutomatic = own ?? (Update as Group["Update"])?.AutoPromote;
  return isAutomatic ? "promotion restarts the rest" : "`hlx promote` restarts the rest, and `hlx abort` keeps them";
}

/** Nomad sends its warnings as one text: a count, then a bullet for each, some of which are lists in their turn. */
function warningsIn(text: string | undefined, { line }: DesiredObject): Finding[] {
  const bullets = (text ?? "").replace(/^\s*\d+ warning\S*:/, "").split(/\n\* /);
  return bullets
    .map((bullet) => bullet.replace(/\d+ errors? occurred:\s*\* /g, "").replace(/\s*\n\s*\* /g, "; "))
    .map((bullet) => bullet.trim().replace(/\s+/g, " "))
    .filter(Boolean)
    .map((said) => ({ severity: "warning", code: "job-warning", line, message: withFullStop(`Nomad warns: ${said}`) }));
}

/** Before Nomad 2.0.4, the planner fails for a workload identity. */
export function cannotPlan(error: unknown): boolean {
  return isDenied(error) || nomadSaid(error, /UUID must be 36|acl token lookup failed/);
}
