import type { Address } from "../core/address.ts";
import { canonical } from "../core/digest.ts";
import { type CommandLineInputs, commandLineOf } from "../folder/command-line.ts";
import type { Entry } from "../ledger/entry.ts";
import { closure, reversed } from "./order.ts";
import type { Planning } from "./planning.ts";
import type { Step } from "./step.ts";

/**
 * A job that waits for a person holds back the writes after it, and the run that goes on to them does not have this
 * run's command line. So the job's entry keeps the pins and overrides that those writes were to get.
 */
export function withHeldBackInputs(steps: Step[], { builder, entries, context }: Planning): Step[] {
  const given = new Map<Address, CommandLineInputs>();
  for (const step of steps) {
    if (step.type !== "write" || !step.intent) continue;
    const { pins, overrides } = step.intent;
    const before = commandLineOf(entries.get(step.address) ?? {});
    const isNew = canonical([pins, overrides]) !== canonical([before.pins, before.overrides]);
    if (isNew) given.set(step.address, { pins, overrides });
  }
  if (given.size === 0) return steps;

  const followers = reversed(new Map(steps.map(({ address, dependsOn }) => [address, dependsOn])));
  const heldBackBy = (address: Address): Entry["heldBack"] => {
    const held = closure(followers.get(address) ?? [], followers);
    const inputs = [...given].filter(([other]) => held.has(other));
    return inputs.length > 0 ? Object.fromEntries(inputs) : undefined;
  };
  return steps.map((step) => {
    const { address } = step;
    if (step.type === "write" && step.watched && step.intent) {
      return { ...step, intent: { ...step.intent, heldBack: heldBackBy(address) } };
    }
    const entry = builder.refresh.get(address) ?? entries.get(address);
    const heldBack = step.type === "health" && !context.options.unattended ? heldBackBy(address) : undefined;
    if (entry && heldBack) builder.refresh.set(address, { ...entry, heldBack });
    return step;
  });
}
