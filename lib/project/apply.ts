import { HlxError } from "../core/error.ts";
import { hasErrors, throwAll } from "../core/finding.ts";
import type { Event, Outcome } from "../engine/events.ts";
import { execute } from "../engine/execute.ts";
import { isMassPurge } from "../engine/plan.ts";
import { appendHistory } from "../ledger/history.ts";
import { whoAmI } from "../ledger/holder.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { withLock } from "./lock.ts";
import { massPurgeFinding, type Planned, type ProjectOptions, planProject } from "./plan.ts";
import type { Session } from "./session.ts";

export interface ApplyRequest {
  options: ProjectOptions;
  lock: LockOptions;
  parallelism: number;
  timeoutMs: number;
  detach: boolean;
  signal: AbortSignal;
  /** Sees each plan first, and may narrow it. It is called again if another run got in before the lock. */
  review(planned: Planned): Promise<void> | void;
  /** Asked only when there are changes and nothing stands in their way. Throws to decline. */
  approve?(planned: Planned): Promise<void>;
  emit(event: Event): void;
}

export interface Applied extends Planned {
  outcome: Outcome;
}

const NOTHING_DONE: Outcome = { results: [], ok: true };

/** Plans, gets approval, takes the lock and carries the plan out. With nothing to write it takes no lock. */
export async function applyProject(session: Session, request: ApplyRequest): Promise<Applied> {
  const first = await prepare(session, request);
  if (!hasWork(first, request)) return { ...first, outcome: NOTHING_DONE };
  return withLock(session, { ...request.lock, signal: request.signal }, async (lost) => {
    const planned = (await first.ledger.isCurrent()) ? first : await prepare(session, request);
    if (!hasWork(planned, request)) return { ...planned, outcome: NOTHING_DONE };
    const { plan, cluster, ledger, folder } = planned;
    request.signal.throwIfAborted();
    const signal = AbortSignal.any([request.signal, lost]);
    const outcome = await execute(plan, { ...request, cluster, ledger, masker: folder.masker, signal });
    if (request.options.destroy && ledger.size === 0 && outcome.ok) await ledger.erase();
    else if (!lost.aborted) await record(session, request, planned, outcome);
    return { ...planned, outcome };
  });
}

function hasWork({ plan, ledger }: Planned, { options, detach }: ApplyRequest): boolean {
  const hasSteps = plan.changes.length > 0 || (plan.unsettled.length > 0 && !detach);
  return hasSteps || plan.refresh.size > 0 || (options.destroy === true && ledger.exists && ledger.size === 0);
}

async function prepare(session: Session, request: ApplyRequest): Promise<Planned> {
  const { options } = request;
  const planned = await planProject(session, options);
  await request.review(planned);
  const { plan } = planned;
  if (hasErrors(plan.findings) && !options.keepGoing) {
    throw new HlxError("has-errors", "Nothing was changed.", {
      hint: "Fix the errors above, or pass --keep-going to apply what is sound.",
    });
  }
  const lacks = [...plan.lacks, ...plan.changes.flatMap((change) => change.lacks ?? [])];
  if (!options.keepGoing) throwAll([...new Set(lacks)]);
  if (!options.destroy && !options.allowMassPurge && isMassPurge(plan)) {
    const { code, message, hint } = massPurgeFinding(plan);
    throw new HlxError(code, `${message} Nothing was changed.`, { hint });
  }
  if (plan.changes.length > 0) await request.approve?.(planned);
  return planned;
}

async function record(
  { client, config }: Session,
  { lock }: ApplyRequest,
  { ledger }: Planned,
  outcome: Outcome,
): Promise<void> {
  // Checking again on what an earlier run left is no news, and from cron it would soon push out all else.
  if (outcome.results.every(({ verb }) => verb === "check")) return;
  await appendHistory(client, ledger, {
    time: new Date().toISOString(),
    who: whoAmI(),
    command: lock.command,
    commit: config.repository?.commit,
    result: outcome.stopped ? "stopped" : outcome.ok ? "succeeded" : "failed",
    total: outcome.results.length,
    changes: outcome.results.map(({ address, verb, type }) => ({ address, action: verb, result: type })),
  }).catch((error: unknown) => {
    // The run's own failure says more than the failure to write it down.
    if (outcome.ok) throw error;
  });
}

/** Whether a run did all that the folder asks. */
export function succeeded({ plan, outcome }: Applied): boolean {
  return outcome.ok && !hasErrors(plan.findings) && plan.lacks.length === 0;
}
