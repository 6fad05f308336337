import { runChecks } from "../checks/index.ts";
import type { Finding } from "../core/finding.ts";
import { isMassPurge, type PlanOptions, removedBy } from "../engine/plan.ts";
import { makePlan } from "../engine/planner.ts";
import type { ReadyPlan } from "../engine/step.ts";
import type { CacheAccess } from "../folder/load-cache.ts";
import { KINDS } from "../kinds/index.ts";
import { NO_HOLDS } from "../ledger/holds.ts";
import { readRegion } from "../nomad/fingerprint.ts";
import { movedFindings, repeatedChanges, respectingHolds, withoutMoved } from "../release/holds.ts";
import type { Rollback } from "../release/rollback.ts";
import { withheldAsUndone } from "../release/undone.ts";
import { presentable } from "./findings.ts";
import { type OpenProject, openProject } from "./open.ts";
import { checkProvenance } from "./provenance.ts";
import { findNewerApply } from "./revision.ts";
import type { Session } from "./session.ts";
import { copiesInOtherRegions, declarationsOfOtherEnvs } from "./sibling-envs.ts";
import { takingOver } from "./take-over.ts";

export interface Planned extends Omit<OpenProject, "pinned"> {
  plan: ReadyPlan;
  /** Where the changes would be made, if there are any and the token can tell. */
  region?: string;
  /** Set when the plan returns to an earlier release, and does not follow the folder. */
  rollback?: Rollback;
}

export async function planProject(
  session: Session,
  asked: PlanOptions,
  cacheAccess: CacheAccess = "read",
): Promise<Planned> {
  const { cluster, ledger, holds, folder, transfers, pinned } = await openProject(session, asked, cacheAccess);
  const options = withoutMoved(transfers ? takingOver(asked, transfers) : asked, holds);
  const doubts = await checkProvenance(pinned, folder, ledger, options);

  const plan = await makePlan({
    folder,
    cluster,
    ledger,
    // Promoting the canary of a rollback must not go on to what the files say.
    options: options.unattended || options.promotes ? respectingHolds(options, holds) : options,
    kinds: KINDS,
    review: (graph, context) => runChecks({ folder, graph, context }),
    declaredIn: declarationsOfOtherEnvs(pinned),
    findNewerApply: () => findNewerApply(session.client, folder, ledger),
  });
  const massPurge = !options.destroy && !options.allowMassPurge && isMassPurge(plan) ? [massPurgeFinding(plan)] : [];
  const copies = plan.changes.length > 0 && !options.destroy ? await copiesInOtherRegions(plan.context, ledger) : [];
  const findings = presentable(
    [
      ...doubts,
      ...copies,
      ...plan.findings,
      ...massPurge,
      ...repeatedChanges(holds, plan),
      ...movedFindings(holds, plan),
    ],
    folder,
  );
  const region = plan.changes.length > 0 ? await readRegion(session.client) : undefined;
  // An old checkout has nothing to write after a rollback, and its files must still not pass for a revert.
  const mayLiftHolds = holds !== NO_HOLDS && !plan.newerApply;
  const newerApply = mayLiftHolds ? await findNewerApply(session.client, folder, ledger) : plan.newerApply;
  const finished = { ...plan, findings, newerApply, undoneBefore: withheldAsUndone(holds.undone, plan) };
  return { plan: finished, folder, cluster, ledger, region, holds, transfers };
}

export function massPurgeFinding(plan: ReadyPlan): Finding {
  const { owned, project } = plan;
  return {
    severity: "warning",
    code: "mass-purge",
    message: `This would remove ${removedBy(plan).length} of the ${owned} objects that project ${project} owns.`,
    hint: "Check that this is the right folder. If it is, apply with --allow-mass-purge, or with --no-purge to keep them.",
  };
}
