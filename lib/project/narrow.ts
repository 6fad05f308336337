import type { Change } from "../engine/plan.ts";
import type { ReadyPlan } from "../engine/step.ts";

/** Takes the chosen changes out of a plan, with all that depends on them. Returns the changes that went. */
export function dropChanges(plan: ReadyPlan, isChosen: (change: Change) => boolean): Change[] {
  const gone = new Set(plan.changes.filter(isChosen).map(({ address }) => address));
  for (const { address, dependsOn } of plan.steps) if (dependsOn.some((before) => gone.has(before))) gone.add(address);
  const dropped = plan.changes.filter(({ address }) => gone.has(address));
  plan.steps = plan.steps.filter(({ address }) => !gone.has(address));
  plan.changes = plan.changes.filter(({ address }) => !gone.has(address));
  plan.unsettled = plan.unsettled.filter((address) => !gone.has(address));
  return dropped;
}
