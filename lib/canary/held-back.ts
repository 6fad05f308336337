import type { Address } from "../core/address.ts";
import { hasErrors } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { lackedOverrides } from "../engine/pins.ts";
import { heldPurges } from "../engine/plan.ts";
import { fromSteps, type ReadyPlan, removes, type Step } from "../engine/step.ts";
import type { Planned } from "../project/plan.ts";

/** What waits for a job: its dependants, and the objects whose purge needs those or the job to be healthy. */
export function heldBackBy(job: Address, plan: ReadyPlan): Set<Address> {
  const held = new Set([job]);
  for (const address of held) for (const dependant of plan.context.dependants(address)) held.add(dependant.address);
  // Steps are in execution order, so one pass finds the purges that wait for other purges.
  for (const step of plan.steps.filter(removes)) {
    if (step.dependsOn.some((before) => held.has(before))) held.add(step.address);
  }
  for (const { address, reason, waitsFor } of heldPurges(plan)) {
    // One that is in use and waits for no survivor goes together with another that is kept.
    if (waitsFor ? held.has(waitsFor) : reason === "in-use") held.add(address);
  }
  held.delete(job);
  return held;
}

export interface Sequel {
  /** The plan with only the steps that follow from the promotion. */
  plan: ReadyPlan;
  /** For each change that waited and still cannot be made, a sentence that says why. */
  left: string[];
}

/** Cuts a plan down to what `job` has held back. No other edit in the folder rides along, and nothing is retried. */
export function sequelOf(job: Address, held: ReadonlySet<Address>, planned: Planned): Sequel {
  const { plan } = planned;
  const dropped = new Set<Address>();
  const left: string[] = [];
  for (const step of plan.steps.filter(({ type }) => type !== "health" && type !== "follow-up")) {
    const { address } = step;
    const obstacle = held.has(address) ? obstacleTo(step, dropped, job, planned) : undefined;
    if (obstacle) left.push(`${address} is left as it is, because ${obstacle}.`);
    if (obstacle || !held.has(address)) dropped.add(address);
  }

  const wanted = plan.steps.filter(({ address }) => held.has(address) && !dropped.has(address));
  const prerequisites = new Set(wanted.flatMap(({ dependsOn }) => dependsOn));
  const steps = plan.steps
    .filter((step) => wanted.includes(step) || (prerequisites.has(step.address) && !dropped.has(step.address)))
    .map((step) => (step.type === "health" ? { ...step, retry: false } : step));
  const kept = heldPurges(plan).filter(({ address }) => held.has(address));
  return { plan: { ...plan, ...fromSteps(steps), kept, unhealthy: [], refresh: new Map() }, left };
}

function obstacleTo(step: Step, dropped: Set<Address>, job: Address, { plan, ledger }: Planned): string | undefined {
  if (hasErrors(plan.findings)) return "the folder has errors";
  if (plan.newerApply) return "this folder is older than the last apply";
  if (plan.changes.some(({ address }) => address === job))
    return `${job} differs from its canary in its files or its inputs`;
  const missing = step.dependsOn.filter((before) => dropped.has(before));
  if (missing.length > 0) return `it comes after a change to ${listOf(missing)} that is not made`;

  const desired = plan.context.objects.get(step.address);
  const given = ledger.get(job)?.heldBack?.[step.address] ?? ledger.get(step.address);
  const lacksSecret = desired && lackedOverrides(desired, given);
  return lacksSecret && "it was given an input that is secret or too long for the ledger, and this run was not";
}
