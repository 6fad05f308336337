import type { Change } from "./plan.ts";
import { fromSteps, type ReadyPlan } from "./step.ts";

/** The plan without the chosen changes, and without all that depends on them. It can only ever do less. */
export function withoutChanges(plan: ReadyPlan, isChosen: (change: Change) => boolean): ReadyPlan {
  const dropped = new Set(plan.changes.filter(isChosen).map(({ address }) => address));
  // Steps are in execution order, so one pass finds the dependants of dependants.
  for (const { address, dependsOn } of plan.steps) {
    if (dependsOn.some((before) => dropped.has(before))) dropped.add(address);
  }
  return { ...plan, ...fromSteps(plan.steps.filter(({ address }) => !dropped.has(address))) };
}
