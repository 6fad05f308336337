import type { Result } from "../engine/events.ts";
import { withoutChanges } from "../engine/narrow.ts";
import { type Change, heldPurges, type Kept, type LeftAlone } from "../engine/plan.ts";
import type { ReadyPlan } from "../engine/step.ts";

/** The part of a plan that is safe to carry out with nobody watching. */
export function forUnattendedRun(plan: ReadyPlan): ReadyPlan {
  const narrowed = withoutChanges(plan, (change) => reasonToWithhold(change, plan) !== undefined);
  // An outdated folder must not rewrite what the ledger knows either, such as what is protected.
  return plan.newerApply ? { ...narrowed, refresh: new Map() } : narrowed;
}

/** A result for each purge that the plan holds, and for each change that `narrowed` leaves out. */
export function withheldResults(plan: ReadyPlan, narrowed: ReadyPlan): Result[] {
  const remaining = new Set(narrowed.changes);
  const left = plan.changes.filter((change) => !remaining.has(change));
  return [
    ...left.map((change) => reasonToWithhold(change, plan) ?? heldBack(change)),
    ...heldPurges(plan).map(heldPurge),
    ...plan.leftAlone.map(leftAloneResult),
  ];
}

export function leftAloneResult({ address, message, hint }: LeftAlone): Result {
  return { type: "paused", address, verb: "update", cause: "file", message, hint };
}

function reasonToWithhold(change: Change, { newerApply, undoneBefore }: ReadyPlan): Result | undefined {
  const { address, action: verb, cause, failedBefore, refusal } = change;
  const about = { address, verb, cause };
  if (newerApply && cause === "file")
    return { ...about, type: "held", code: "stale-folder", message: newerApply.message };
  if (refusal) return { ...about, type: "failed", code: refusal.code, message: refusal.message, hint: refusal.hint };
  if (!failedBefore) return undoneBefore?.get(address);
  return {
    ...about,
    type: "failed",
    code: "failed-before",
    message: "This version has failed before, or was aborted, so it is not tried again.",
    hint: "Change its file, or run `hlx apply` to try it once more.",
  };
}

function heldBack({ address, action: verb, cause }: Change): Result {
  return { type: "held", address, verb, cause, message: "what it depends on cannot be applied" };
}

export function heldPurge({ address, reason, message, hint }: Kept): Result {
  return {
    type: "held",
    address,
    verb: "purge",
    cause: "file",
    code: reason,
    message: `It is not purged. ${message}`,
    hint,
  };
}
