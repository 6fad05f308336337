import { type Address, kindOf, scopeOf } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { ApplyContext, PlanContext } from "../../engine/context.ts";
import type { Probe, Verdict } from "../../engine/wait.ts";
import { listEvaluationsIn } from "../../nomad/api/job-state.ts";
import { type Allocation, type Evaluation, evaluateJob, isLive } from "../../nomad/api/jobs.ts";
import { claimsOf, readCsiVolume } from "../../nomad/api/volumes.ts";
import type { Client } from "../../nomad/client.ts";
import { isOutage, NomadError, unlessDenied } from "../../nomad/failure.ts";

/** A job that has just dropped the volume takes a moment to stop its old allocations. */
const HELD_MS = 15_000;
/** How long the claims of stopped allocations get to clear. */
const STUCK_MS = 3 * 60_000;

/** The jobs whose allocations use a volume and are meant to go on. */
export function holdersOf(allocations: Allocation[] | null | undefined): Address[] {
  const running = (allocations ?? []).filter((each) => isLive(each) && each.DesiredStatus === "run");
  return [...new Set(running.map(({ Namespace, JobID }) => `job/${Namespace}/${JobID}`))];
}

function inUse(holders: Address[]): HlxError {
  return new HlxError("in-use", `The volume is still claimed by ${listOf(holders)}.`, {
    hint: "Remove that job, or its volume block, first. Nothing of the volume was touched.",
  });
}

/** Refuses to remove a volume that some job will still claim once the plan has run. */
export function refuseWhileClaimed(
  address: Address,
  allocations: Allocation[] | null | undefined,
  { objects, toPurge }: PlanContext,
): HlxError | undefined {
  const desired = [...objects.values()].filter(({ dependencies }) =>
    dependencies.some(({ key, soft }) => key === address && !soft),
  );
  const foreign = holdersOf(allocations).filter((job) => !toPurge.has(job) && !objects.has(job));
  const holders = [...desired.map((each) => each.address), ...foreign];
  return holders.length > 0 ? inUse(holders) : undefined;
}

export function assessClaims(address: Address, claims: number, allocations: Allocation[] | null | undefined): Verdict {
  if (claims === 0) return { state: "ready", reason: "unclaimed" };
  const holders = holdersOf(allocations);
  const { message, hint } = inUse(holders);
  if (holders.length > 0) return { state: "failed", reason: message, hint, confirmMs: HELD_MS };
  const { namespace, name } = scopeOf(address);
  const stuck =
    kindOf(address) === "csi_volume"
      ? `Claims clear only while the plugin runs. If it is gone for good, run \`nomad volume deregister -force -namespace ${namespace} ${name}\`.`
      : "Check that the volume's node is up.";
  return {
    state: "failed",
    reason: "The claims of stopped allocations have not cleared yet.",
    hint: stuck,
    confirmMs: STUCK_MS,
  };
}

export function unclaimedProbe(address: Address, client: Client): Probe {
  return async () => {
    const live = await readCsiVolume(client, scopeOf(address));
    return assessClaims(address, live ? claimsOf(live).length : 0, live?.Allocations);
  };
}

/** Has Nomad evaluate again the jobs that it could not place for want of this CSI volume. It does not by itself. */
export async function wakeConsumers(address: Address, context: ApplyContext): Promise<void> {
  const { client } = context.cluster;
  const { namespace, name } = scopeOf(address);
  const evaluations = (await unlessDenied(listEvaluationsIn(client, namespace))) ?? [];
  const missedIt = ({ FailedTGAllocs }: Evaluation): boolean =>
    Object.values(FailedTGAllocs ?? {}).some(
      ({ ConstraintFiltered }) => `missing CSI Volume ${name}` in (ConstraintFiltered ?? {}),
    );
  // Old evaluations are collected, but the folder's own consumers are known anyway.
  const own = context
    .dependants(address)
    .filter((each) => kindOf(each.address) === "job" && context.planned(each.address)?.action !== "create");
  const jobs = new Set([
    ...evaluations.filter(missedIt).map(({ JobID }) => JobID),
    ...own.map((each) => scopeOf(each.address).name),
  ]);
  for (const job of jobs) {
    await evaluateJob(client, { namespace, name: job }).catch((error: unknown) => {
      // It may be gone, periodic, or beyond this token's rights.
      if (!(error instanceof NomadError) || isOutage(error)) throw error;
    });
  }
}
