import { HlxError } from "../core/error.ts";
import { hasErrors, throwAll } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { executeAtomically } from "../engine/atomic.ts";
import { type Event, NOTHING_DONE, type Outcome } from "../engine/events.ts";
import { execute } from "../engine/execute.ts";
import type { PlanOptions } from "../engine/plan.ts";
import { heldPurges, isMassPurge } from "../engine/plan.ts";
import type { ReadyPlan } from "../engine/step.ts";
import { areSameHolds, type Holds, writeHolds } from "../ledger/holds.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { holdsAfterPlan, holdsAfterUndo } from "../release/holds.ts";
import { openReleaseOf } from "../release/record.ts";
import { withLock } from "./lock.ts";
import { massPurgeFinding, type Planned, planProject } from "./plan.ts";
import { hasNewProvenance, recordProvenance } from "./provenance.ts";
import { recordRun } from "./record-run.ts";
import type { Session } from "./session.ts";
import { releaseFromOwners, requireAllPlanned } from "./take-over.ts";

export interface ApplyRequest {
  options: PlanOptions;
  lock: LockOptions;
  parallelism: number;
  timeoutMs: number;
  detach: boolean;
  /** A failure undoes the run's writes. */
  atomic?: boolean;
  signal: AbortSignal;
  /** Makes the plan, where that is not to follow the folder. */
  plan?(options: PlanOptions): Promise<Planned>;
  /** May cut a plan down, or refuse it by throwing. */
  narrow?(planned: Planned): ReadyPlan;
  /** Sees each plan first. It is called again if another run got in before the lock. */
  review(planned: Planned): void;
  /** Asked only when there are changes and nothing stands in their way. Throws to decline. */
  approve?(planned: Planned): Promise<void>;
  emit(event: Event): void;
}

export interface Applied extends Planned {
  outcome: Outcome;
}

/** Plans, gets approval, takes the lock and carries the plan out. With nothing to write it takes no lock. */
export async function applyProject(session: Session, request: ApplyRequest): Promise<Applied> {
  const first = await prepare(session, request);
  if (!hasWork(first, request)) return { ...first, outcome: NOTHING_DONE };
  return withLock(session, { ...request.lock, signal: request.signal }, async (lost) => {
    const planned = (await first.ledger.isCurrent()) ? first : await prepare(session, request);
    if (!hasWork(planned, request)) return { ...planned, outcome: NOTHING_DONE };
    return { ...planned, outcome: await carryOut(session, planned, request, lost) };
  });
}

/** `lost` aborts if the lock is lost, after which nothing may be written. */
async function carryOut(
  session: Session,
  planned: Planned,
  request: ApplyRequest,
  lost: AbortSignal,
): Promise<Outcome> {
  const { plan, ledger, folder } = planned;
  const holds = nextHolds(planned);
  const { command } = request.lock;
  request.signal.throwIfAborted();
  if (planned.transfers) {
    requireAllPlanned(planned.transfers, plan);
    await releaseFromOwners(session, planned.transfers, { ...request.lock, signal: request.signal });
  }
  const release = await openReleaseOf(session, planned, command);
  if (!planned.rollback) await recordProvenance(session, planned, command, request.options);
  // Before the first write, so that reconcile cannot undo a rollback that is killed halfway.
  if (!areSameHolds(planned.holds, holds)) await writeHolds(session.client, ledger, holds);

  const options = { ...request, ledger, masker: folder.masker, signal: AbortSignal.any([request.signal, lost]) };
  const outcome = await (request.atomic ? executeAtomically : execute)(plan, options);
  if (request.options.destroy && ledger.size === 0 && outcome.ok) await ledger.erase();
  else if (!lost.aborted) {
    if (outcome.undoing) await writeHolds(session.client, ledger, holdsAfterUndo(planned.holds, plan, outcome));
    const isComplete = succeeded({ ...planned, outcome });
    await recordRun(session, { command, ledger, outcome, release: release && { ...release, isComplete } });
  }
  return outcome;
}

function nextHolds({ rollback, holds, plan }: Planned): Holds {
  return rollback?.holds ?? holdsAfterPlan(holds, plan);
}

function hasWork(planned: Planned, { options, detach, lock }: ApplyRequest): boolean {
  if (planned.rollback ? planned.rollback.isUnfinished : hasNewProvenance(planned, lock.command)) return true;
  if (!areSameHolds(planned.holds, nextHolds(planned))) return true;
  const { plan, ledger } = planned;
  const hasHealthWork = plan.steps.some((step) => step.type === "health" && (step.retry || !detach));
  const hasSteps = plan.changes.length > 0 || hasHealthWork;
  const erasesEmptyLedger = options.destroy === true && ledger.exists && ledger.size === 0;
  return hasSteps || plan.refresh.size > 0 || erasesEmptyLedger;
}

/** Plans, shows the plan, and gets approval. Throws if the plan must not be carried out. */
async function prepare(session: Session, request: ApplyRequest): Promise<Planned> {
  const { options } = request;
  const makePlan = request.plan ?? ((given: PlanOptions) => planProject(session, given, "write"));
  const whole = await makePlan({ ...options, detach: request.detach });
  const planned = { ...whole, plan: request.narrow?.(whole) ?? whole.plan };
  request.review(planned);
  const { plan } = planned;
  if (hasErrors(plan.findings) && !options.keepGoing) {
    throw new HlxError("has-errors", "Nothing was changed.", {
      hint: planned.rollback ? undefined : "Fix the errors above, or pass --keep-going to apply what is sound.",
    });
  }
  const missingCredential = [
    ...plan.missingCredential,
    ...plan.changes.flatMap((change) => change.missingCredential ?? []),
  ];
  if (!options.keepGoing) throwAll([...new Set(missingCredential)]);
  if (!options.destroy && !plan.context.options.allowMassPurge && isMassPurge(plan)) {
    const { code, message, hint } = massPurgeFinding(plan);
    throw new HlxError(code, `${message} Nothing was changed.`, { hint });
  }
  const refused = plan.changes.filter(({ refusal }) => refusal).map(({ address }) => address);
  if (request.atomic && refused.length > 0) {
    throw new HlxError("has-errors", `${listOf(refused)} cannot be applied, so with --atomic nothing was changed.`);
  }
  if (plan.changes.length > 0) await request.approve?.(planned);
  return planned;
}

/** Whether a run did all that the folder asks. */
export function succeeded({ plan, outcome }: Applied): boolean {
  return (
    outcome.ok && !hasErrors(plan.findings) && plan.missingCredential.length === 0 && heldPurges(plan).length === 0
  );
}

/**
 * Whether a run has made work for another: a purge was held for an object that has now become healthy, or an
 * object was made anew, which breaks the links that others have to its ID.
 */
export function leavesMoreToDo({ plan, outcome }: Applied): boolean {
  const done = new Set(outcome.results.filter(({ type }) => type === "done").map(({ address }) => address));
  const freedAPurge = plan.kept.some(({ waitsFor }) => waitsFor !== undefined && done.has(waitsFor));
  const recreated = plan.steps.some((step) => step.type === "write" && step.write.recreates);
  return outcome.ok && (freedAPurge || recreated);
}
