// Keeps `reconcile --atomic` from making a change, seeing it fail and undoing it, every few minutes for ever.
import type { Address } from "../core/address.ts";
import { type Code, isRetryable, type SystemCode } from "../core/codes/index.ts";
import { digestOf } from "../core/digest.ts";
import { listOf } from "../core/words.ts";
import type { RunContext } from "../engine/context.ts";
import type { Outcome, Result } from "../engine/events.ts";
import { closure } from "../engine/order.ts";
import type { ReadyPlan } from "../engine/step.ts";
import type { Undone } from "../ledger/holds.ts";

type Declared = Pick<RunContext, "objects" | "edges">;

/** The changes of a run that was undone. Empty if only trouble that passes, such as an outage, made it fail. */
export function undoneBy({ changes, context }: ReadyPlan, { results }: Outcome): Record<Address, Undone> {
  const failed = results.filter((result) => result.type === "failed" && !mayPass(result.code));
  if (failed.length === 0) return {};
  const undone: Record<Address, Undone> = {};
  for (const { address, cause } of changes) {
    if (cause === "file") undone[address] = { digest: ownDigest(address, context) };
  }
  for (const { address } of failed) undone[address] = { digest: digestWithNeeds(address, context), hasFailed: true };
  return undone;
}

/** Nomad's refusal is likely to stand, and each new try would deploy and undo all that comes before it. */
function mayPass(code: Code | SystemCode): boolean {
  return isRetryable(code) && code !== "refused" && code !== "permission-denied";
}

/**
 * A failed change is held until its object, or something that this depends on, is edited. The changes that were
 * undone along with it are held while any failed one is, unless they are edited themselves.
 */
export function stillUndone(undone: Record<Address, Undone>, declared: Declared): Record<Address, Undone> {
  const unedited = Object.entries(undone).filter(
    ([address, { digest, hasFailed }]) => digest === (hasFailed ? digestWithNeeds : ownDigest)(address, declared),
  );
  return unedited.some(([, { hasFailed }]) => hasFailed) ? Object.fromEntries(unedited) : {};
}

/** For each change of a plan that is held so, the result that says why. */
export function withheldAsUndone(undone: Record<Address, Undone>, plan: ReadyPlan): Map<Address, Result> {
  const held = stillUndone(undone, plan.context);
  const failed = Object.keys(held).filter((address) => held[address]?.hasFailed);
  const hint = "Change the files, or run `hlx apply` or `hlx resume` to try once more.";
  const results = new Map<Address, Result>();
  for (const { address, action: verb, cause } of plan.changes) {
    const hold = held[address];
    if (!hold || (!hold.hasFailed && cause !== "file")) continue;
    const message = hold.hasFailed
      ? "This change has failed before and was undone, so it is not tried again."
      : `This change was undone because ${listOf(failed)} failed, so it is not tried again.`;
    results.set(address, {
      type: hold.hasFailed ? "failed" : "held",
      address,
      verb,
      cause,
      code: "failed-before",
      message,
      hint,
    });
  }
  return results;
}

function ownDigest(address: Address, { objects }: Declared): string {
  return objects.get(address)?.digest ?? "";
}

function digestWithNeeds(address: Address, declared: Declared): string {
  const addresses = [...closure([address], declared.edges)].sort();
  return digestOf(...addresses.flatMap((each) => [each, ownDigest(each, declared)]));
}
