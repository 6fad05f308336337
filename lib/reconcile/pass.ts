import type { Address } from "../core/address.ts";
import { type Code, isRetryable } from "../core/codes/index.ts";
import { pause } from "../core/concurrency.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { errorsIn, type Finding, findingsOf, hasErrors } from "../core/finding.ts";
import type { Result } from "../engine/events.ts";
import { type Change, heldPurges, isRemoval, type Kept, type Unhealthy } from "../engine/plan.ts";
import { readSuspensions, suspensionOf } from "../ledger/suspensions.ts";
import { type ApplyRequest, applyProject } from "../project/apply.ts";
import { pinsIn } from "../project/pins.ts";
import { type Planned, planProject } from "../project/plan.ts";
import { loadFolder, type Session } from "../project/session.ts";
import { holdsAfterPlan } from "../release/holds.ts";
import { healthAfter } from "./health.ts";
import { forUnattendedRun, leftAloneResult, withheldResults } from "./withhold.ts";

export interface PassRequest extends Omit<ApplyRequest, "narrow" | "review" | "approve" | "emit"> {
  /** Only look, as `--check` asks. */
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
  pending: readonly Change[];
  /** With `check`: the purges that are due and cannot be made yet. */
  pendingPurges: readonly Kept[];
  /** The objects that have stopped working, and that the pass left to Nomad or only looked at. */
  unhealthy: readonly Unhealthy[];
  /** Whether each object that has a health is well, as far as the pass saw. */
  health(): ReadonlyMap<Address, boolean>;
  /** Errors, and the few warnings that must not go unseen. */
  findings: Finding[];
  objects: number;
  suspended: boolean;
  /** Why the cluster has not shown that the folder works, although nothing has failed. It completes "which…". */
  unproven?: string;
  tookMs: number;
}

/** Long enough for a `git pull` or an editor's save to finish. */
const SETTLE_MS = 1000;
const URGENT_WARNINGS: Code[] = [
  "not-checked",
  "depends-on-ignored",
  "stale-folder",
  "other-region-copies",
  "owner-unseen",
];

export function emptyPass(): Pass {
  return {
    results: [],
    pending: [],
    pendingPurges: [],
    unhealthy: [],
    health: () => new Map(),
    findings: [],
    objects: 0,
    suspended: false,
    tookMs: 0,
  };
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
  if (pass.suspended) {
    if (!request.check) pass.unproven = "is suspended";
    return;
  }
  const options = {
    ...request.options,
    destroyData: false,
    unattended: true,
    skip: (address: Address) => suspensionOf(suspensions, address) !== undefined,
  };
  const note = (planned: Planned): void => {
    const { findings, changes, unchanged } = planned.plan;
    pass.findings = findings.filter(({ severity, code }) => severity === "error" || URGENT_WARNINGS.includes(code));
    pass.objects = changes.length + unchanged.length;
    request.onPlanned?.(planned);
  };
  if (request.check) {
    const planned = await planProject(session, options);
    note(planned);
    for (const result of planned.plan.leftAlone.map(leftAloneResult)) request.onResult(result);
    pass.pending = planned.plan.changes;
    pass.pendingPurges = heldPurges(planned.plan);
    pass.unhealthy = planned.plan.unhealthy;
    pass.health = () => healthAfter(planned, []);
    return;
  }

  const tell = (ended: Result): void => {
    // A step that made way for the next pass has not failed. It is done if it wrote, and otherwise no news.
    const isPutOff = request.resumes && request.signal.aborted && ended.type === "held";
    if (isPutOff && !ended.written) return;
    const { address, verb, cause } = ended;
    const result: Result = isPutOff ? { type: "done", address, verb, cause, tookMs: 0 } : ended;
    // A job that an earlier run was still waiting for is news only if it has failed.
    if (result.verb === "check" && result.type !== "failed") return;
    pass.results.push(result);
    request.onResult(result);
  };
  let withheld: Result[] = [];
  const applied = await applyProject(session, {
    ...request,
    options,
    narrow({ plan }) {
      const narrowed = forUnattendedRun(plan);
      withheld = withheldResults(plan, narrowed);
      return narrowed;
    },
    review: note,
    approve: (planned) => makeSureOfRemovals(session, planned),
    emit(event) {
      if (event.type !== "started" && event.type !== "waiting") tell(event);
    },
  });
  const { plan, outcome } = applied;
  for (const result of withheld) tell(result);
  if (outcome.results.some(({ type }) => type === "paused")) pass.unproven = "waits for a person";
  if (Object.keys(holdsAfterPlan(applied.holds, plan).rolledBack).length > 0) pass.unproven = "has been rolled back";
  pass.unhealthy = plan.unhealthy.filter(({ address }) => !plan.unsettled.includes(address));
  pass.health = () => healthAfter(applied, [...outcome.results, ...(outcome.undoing?.results ?? []), ...withheld]);
  pass.findings.push(...plan.missingCredential.flatMap((error) => findingsOf(error)));
  if (outcome.stopped) throw outcome.stopped;
}

/** A file that is missing only for the moment, in the middle of a checkout or a save, must not become a purge. */
async function makeSureOfRemovals(session: Session, { plan, folder, ledger }: Planned): Promise<void> {
  if (!plan.changes.some(isRemoval)) return;
  await pause(SETTLE_MS);
  if (loadFolder({ ...session, pins: pinsIn(ledger) }).digest() === folder.digest()) return;
  throw new HlxError("folder-changing", "The folder changed while it was being read, so nothing was applied.", {
    hint: "The next run will pick it up.",
  });
}

export function hasFailed({ results, findings }: Pass): boolean {
  return results.some(({ type }) => type === "failed" || type === "held") || hasErrors(findings);
}

/** Whether a pass with `check` found that the cluster is not as the folder says. */
export function foundDifferences({ pending, pendingPurges, unhealthy }: Pass): boolean {
  return pending.length + pendingPurges.length + unhealthy.length > 0;
}

/** Names each failure in a way that stays the same from run to run. */
export function failureKeys({ results, findings, pendingPurges, unhealthy }: Pass): string[] {
  const failed = results.filter(({ type }) => type === "failed");
  // What a failure holds back is part of that failure's news. A hold with a code has a cause of its own.
  const held = results.filter((result) => result.type === "held" && result.code !== undefined);
  return [
    ...[...failed, ...unhealthy].map(({ address }) => address),
    ...[...held, ...pendingPurges].map(({ address }) => `held ${address}`),
    ...errorsIn(findings).map(({ code, file = "" }) => `${code} ${file}`),
  ];
}

/** Whether it was kept from working by something other than the folder, so that trying again may help. */
export function wasHindered({ results, findings }: Pass): boolean {
  const failed = results.filter((result) => result.type === "failed");
  return [...failed, ...errorsIn(findings)].some(({ code }) => isRetryable(code));
}
