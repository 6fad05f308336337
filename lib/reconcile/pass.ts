import type { Address } from "../core/address.ts";
import { pause } from "../core/concurrency.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { errorsIn, type Finding, findingsOf, hasErrors } from "../core/finding.ts";
import type { Result } from "../engine/events.ts";
import { type Change, isRemoval } from "../engine/plan.ts";
import { kindFor } from "../kinds/index.ts";
import { readSuspensions, suspensionOf } from "../ledger/suspensions.ts";
import { type ApplyRequest, applyProject } from "../project/apply.ts";
import { dropChanges } from "../project/narrow.ts";
import { type Planned, planProject } from "../project/plan.ts";
import { loadFolder, type Session } from "../project/session.ts";

export interface PassRequest extends Omit<ApplyRequest, "review" | "approve" | "emit"> {
  check: boolean;
  /** Another pass follows, so one that is cut short has not failed. */
  resumes: boolean;
  /** Gets each result that is worth a line, as it happens. */
  onResult(result: Result): void;
  onPlanned?(planned: Planned): void;
}

/** What one round of reconciling found and did. */
export interface Pass {
  results: Result[];
  /** With `check`: what would change. */
  pending: Change[];
  /** Errors, and the one warning that must not go unseen. */
  findings: Finding[];
  objects: number;
  suspended: boolean;
  tookMs: number;
}

/** Long enough for a `git pull` or an editor's save to finish. */
const SETTLE_MS = 1000;

export function emptyPass(): Pass {
  return { results: [], pending: [], findings: [], objects: 0, suspended: false, tookMs: 0 };
}

export function withFailure(pass: Pass, error: unknown): Pass {
  // The errors that it speaks of are among the findings already.
  const findings = codeOf(error) === "has-errors" || codeOf(error) === "interrupted" ? [] : findingsOf(error);
  return { ...pass, findings: [...pass.findings, ...findings] };
}

/** One unattended apply. It never throws for an expected failure, and never deletes volume data. */
export async function runPass(session: Session, request: PassRequest): Promise<Pass> {
  const started = Date.now();
  const pass = emptyPass();
  const ended = await reconcile(session, request, pass).then(
    () => pass,
    (error: unknown) => withFailure(pass, error),
  );
  return { ...ended, tookMs: Date.now() - started };
}

async function reconcile(session: Session, request: PassRequest, pass: Pass): Promise<void> {
  const suspensions = await readSuspensions(session.client, session.ledgerId);
  pass.suspended = suspensions.some(({ glob }) => glob === "*");
  if (pass.suspended) return;
  const options = {
    ...request.options,
    deleteVolumes: false,
    skip: (address: Address) => suspensionOf(suspensions, address) !== undefined,
  };
  const note = (planned: Planned): void => {
    const { findings, changes, unchanged } = planned.plan;
    pass.findings = findings.filter(({ severity, code }) => severity === "error" || code === "not-checked");
    pass.objects = changes.length + unchanged.length;
    request.onPlanned?.(planned);
  };
  if (request.check) {
    const planned = await planProject(session, options);
    note(planned);
    pass.pending = planned.plan.changes;
    return;
  }

  const tell = (ended: Result): void => {
    const isPutOff = request.resumes && request.signal.aborted && ended.type === "held";
    if (isPutOff && !ended.written) return;
    const { address, verb, cause } = ended;
    const result: Result = isPutOff ? { type: "done", address, verb, cause, tookMs: 0 } : ended;
    // A job that an earlier run was still waiting for is news only if it has failed.
    if (result.verb === "check" && result.type !== "failed") return;
    pass.results.push(result);
    request.onResult(result);
  };
  let withheld: Change[] = [];
  const { outcome, plan } = await applyProject(session, {
    ...request,
    options,
    emit(event) {
      if (event.type !== "started" && event.type !== "waiting") tell(event);
    },
    review(planned) {
      note(planned);
      withheld = dropChanges(
        planned.plan,
        ({ failedBefore, refusal }) => failedBefore === true || refusal !== undefined,
      );
      watchWithoutRetrying(planned);
    },
    approve: (planned) => makeSureOfRemovals(session, planned),
  });
  for (const change of withheld) tell(resultOfWithheld(change));
  pass.findings.push(...plan.lacks.flatMap((error) => findingsOf(error)));
  if (outcome.stopped) throw outcome.stopped;
}

function resultOfWithheld({ address, action: verb, cause, failedBefore, refusal }: Change): Result {
  if (refusal)
    return { type: "failed", address, verb, cause, code: refusal.code, message: refusal.message, hint: refusal.hint };
  if (!failedBefore) return { type: "held", address, verb, cause, message: "what it depends on cannot be applied" };
  const message = "This version has failed before, so it is not tried again.";
  return {
    type: "failed",
    address,
    verb,
    cause,
    code: "failed-before",
    message,
    hint: "Change its file, or run `hlx apply` to try it once more.",
  };
}

/** From cron, a retry of what failed would rerun a broken migration every few minutes. */
function watchWithoutRetrying({ plan, folder, ledger }: Planned): void {
  for (const step of plan.steps) {
    if (step.type !== "settle" || ledger.get(step.address)?.health !== "failed") continue;
    step.resume = async ({ cluster }) => kindFor(step.address)?.ready?.(step.address, cluster, folder);
  }
}

/** A file that is missing only for the moment, in the middle of a checkout or a save, must not become a purge. */
async function makeSureOfRemovals(session: Session, { plan, folder }: Planned): Promise<void> {
  if (!plan.changes.some(isRemoval)) return;
  await pause(SETTLE_MS);
  if (loadFolder(session).digest() === folder.digest()) return;
  throw new HlxError("folder-changing", "The folder changed while it was being read, so nothing was applied.", {
    hint: "The next run will pick it up.",
  });
}

export function hasFailed({ results, findings }: Pass): boolean {
  return results.some(({ type }) => type === "failed" || type === "held") || hasErrors(findings);
}

/** Names each failure in a way that stays the same from run to run. */
export function failureKeys({ results, findings }: Pass): string[] {
  const failed = results.filter(({ type }) => type === "failed").map(({ address }) => address);
  return [...failed, ...errorsIn(findings).map(({ code, file = "" }) => `${code} ${file}`)];
}

/** A server that has just restarted refuses requests for a moment, in words that differ by version. */
const PASSING =
  /^(unreachable|timeout|connection-lost|bad-reply|busy|no-leader|refused|permission-denied|bad-token|conflict|locked|lock-lost|ledger-conflict|folder-changing|git|ssh.*)$/;

/** Whether it was kept from working by something other than the folder, so that trying again may help. */
export function wasHindered({ results, findings }: Pass): boolean {
  const errors = findings.filter(({ severity }) => severity === "error");
  return [...results, ...errors].some((each) => "code" in each && PASSING.test(each.code));
}
