import { type Address, kindOf } from "../core/address.ts";
import { closure, narrowed } from "./order.ts";
import type { Planning } from "./planning.ts";
import { changeOf, type FollowUpStep, removes, type Step } from "./step.ts";

/** Puts the steps in execution order: the purges of `--replace`, the writes, their follow-ups, and the other purges. */
export function sequence(planning: Planning): Step[] {
  const { builder } = planning;
  if (builder.steps.size === 0) return [];
  const steps = [...builder.steps.values()];
  const removals = orderRemovals([...builder.replacedRemovals, ...steps.filter(removes)], planning);
  const first = firstRemovals(removals, planning);
  const writes = orderWrites(
    steps.filter((step) => !removes(step)),
    first,
    planning,
  );
  const goesFirst = new Set(first.map(({ address }) => address));
  const otherRemovals = removals.filter(({ address }) => !goesFirst.has(address));
  return [...first, ...writes, ...writes.flatMap(followUpOf), ...otherRemovals];
}

function followUpOf(step: Step): FollowUpStep[] {
  if (step.type !== "write" || !step.write.followUp) return [];
  const { address, change } = step;
  return [{ type: "follow-up", address, dependsOn: [address], completes: change, followUp: step.write.followUp }];
}

/** Writes run along the graph's edges. An edge through an object that needs no step is carried over it. */
function orderWrites(steps: Step[], first: Step[], { graph }: Planning): Step[] {
  const byAddress = new Map(steps.map((step) => [step.address, step]));
  // Implied and broken objects have steps but no place in the graph, so they lead the list.
  const unplaced = new Set([...byAddress.keys()].filter((address) => !graph.objects.has(address)));
  const edges = new Map<Address, Address[]>([...unplaced].map((address) => [address, []]));
  for (const [address, befores] of graph.edges) {
    const dependencies = unplaced.size > 0 ? (graph.objects.get(address)?.dependencies ?? []) : [];
    edges.set(address, [...befores, ...dependencies.map(({ key }) => key).filter((key) => unplaced.has(key))]);
  }
  addRestartEdges(steps, edges);

  const purgedFor = (address: Address): Address[] =>
    first.filter((step) => makesWayFor(step, address)).map((step) => step.address);
  return [...narrowed(edges, (address) => byAddress.has(address))].map(([address, befores]) =>
    withDependencies(byAddress.get(address) as Step, [...befores, ...purgedFor(address)]),
  );
}

/** An object that a write restarts comes after that write, even if its file no longer says why. */
function addRestartEdges(steps: Step[], edges: Map<Address, Address[]>): void {
  for (const step of steps) {
    for (const restarted of (step.type === "write" && step.write.restartsObjects) || []) {
      const befores = edges.get(restarted);
      if (!befores || befores.includes(step.address)) continue;
      const wouldLoop = closure([step.address], edges).has(restarted);
      if (!wouldLoop) befores.push(step.address);
    }
  }
}

function makesWayFor(step: Step, address: Address): boolean {
  return step.type === "remove" && (step.address === address || step.successors.includes(address));
}

/** Removals run against the order of creation: each comes after those that the purge decision names. */
function orderRemovals(steps: Step[], { kinds, builder }: Planning): Step[] {
  const rank = ({ address }: Step): number => kinds.findIndex(({ name }) => name === kindOf(address));
  const sorted = steps.toSorted((a, b) => rank(b) - rank(a) || (a.address < b.address ? -1 : 1));
  const byAddress = new Map(sorted.map((step) => [step.address, step]));
  const edges = new Map(sorted.map(({ address, dependsOn }) => [address, dependsOn]));

  return [...narrowed(edges, () => true)].map(([address, removalsBefore]) => {
    const step = byAddress.get(address) as Step;
    const writesBefore = step.dependsOn.filter((before) => !byAddress.has(before) && builder.steps.has(before));
    return withDependencies(step, [...removalsBefore, ...writesBefore]);
  });
}

/** A purge that `--replace` names goes first, unless it must itself wait for a step that does not. */
function firstRemovals(removals: Step[], { scope }: Planning): Step[] {
  const first = new Map<Address, Step>();
  for (const step of removals) {
    if (step.type !== "remove" || !scope.isReplaced(step.address)) continue;
    if (step.dependsOn.every((before) => first.has(before))) first.set(step.address, { ...step, goesFirst: true });
  }
  return [...first.values()];
}

function withDependencies(step: Step, dependsOn: Address[]): Step {
  const change = changeOf(step);
  if (!change || !("change" in step)) return { ...step, dependsOn };
  return { ...step, dependsOn, change: { ...change, dependsOn } };
}
