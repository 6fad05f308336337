import type { Address } from "../core/address.ts";
import type { Outcome } from "./events.ts";
import { type ExecuteOptions, execute } from "./execute.ts";
import type { ReadyPlan, Step } from "./step.ts";
import { planUndo } from "./undo.ts";

/**
 * Carries out a plan, and at the first failure stops and undoes its writes. A run that is interrupted, or loses its
 * lock or its cluster, undoes nothing: like any other, it is finished by the next run.
 */
export async function executeAtomically(plan: ReadyPlan, options: ExecuteOptions): Promise<Outcome> {
  const { ledger } = options;
  const before = ledger.snapshot();
  const bystanders = bystandersIn(plan.steps);
  const isFatal = (address: Address): boolean => !bystanders.has(address);

  const outcome = await execute(plan, { ...options, haltsAtFailureOf: isFatal });
  const hasFailed = outcome.results.some(({ type, address }) => type === "failed" && isFatal(address));
  if (!hasFailed || outcome.stopped) return outcome;

  const undoing = await execute(await planUndo(plan, outcome.touched, before, ledger), options);
  return { ...outcome, undoing, stopped: undoing.stopped };
}

/** Objects that were unwell before the run, and that nothing in it needs or affects. Their failure is not the run's. */
function bystandersIn(steps: readonly Step[]): Set<Address> {
  const needed = new Set(steps.flatMap(({ dependsOn }) => dependsOn));
  const restarted = new Set(steps.flatMap((step) => (step.type === "write" && step.write.restartsObjects) || []));
  const isBystander = ({ type, address, dependsOn }: Step): boolean =>
    type === "health" && dependsOn.length === 0 && !needed.has(address) && !restarted.has(address);
  return new Set(steps.filter(isBystander).map(({ address }) => address));
}
