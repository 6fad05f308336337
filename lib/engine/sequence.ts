import { type Address, kindOf } from "../core/address.ts";
import { narrowed } from "./order.ts";
import type { Planning } from "./planning.ts";
import { changeOf, removes, type Step } from "./step.ts";

/** Puts the draft's steps in execution order: the purges of `--replace`, then the writes, then the other purges. */
export function sequence(planning: Planning): Step[] {
  const { draft } = planning;
  if (draft.steps.size === 0) return [];
  const steps = [...draft.steps.values()];
  const removals = orderRemovals([...draft.replacedRemovals, ...steps.filter(removes)], planning);
  const first = firstRemovals(removals, planning);
  const writes = orderWrites(
    steps.filter((step) => !removes(step)),
    first,
    planning,
  );
  const goesFirst = new Set(first.map(({ address }) => address));
  return [...first, ...writes, ...removals.filter(({ address }) => !goesFirst.has(address))];
}

/** Writes run along the graph's edges. An edge through an object that needs no step is carried over it. */
function orderWrites(steps: Step[], first: Step[], { graph }: Planning): Step[] {
  const byAddress = new Map(steps.map((step) => [step.address, step]));
  // Implied and broken objects have steps but no place in the graph, so they lead the list.
  const unplaced = new Set([...byAddress.keys()].filter((address) => !graph.objects.has(address)));
  const edges = new Map<Address, Address[]>([...unplaced].map((address) => [address, []]));
  for (const [address, befores] of graph.edges) {
    const needs = unplaced.size > 0 ? (graph.objects.get(address)?.needs ?? []) : [];
    edges.set(address, [...befores, ...needs.map(({ key }) => key).filter((key) => unplaced.has(key))]);
  }

  const purgedFor = (address: Address): Address[] =>
    first.filter((step) => makesWayFor(step, address)).map((step) => step.address);
  return [...narrowed(edges, (address) => byAddress.has(address))].map(([address, befores]) =>
    withDependencies(byAddress.get(address) as Step, [...befores, ...purgedFor(address)]),
  );
}

function makesWayFor(step: Step, address: Address): boolean {
  return step.type === "remove" && (step.address === address || step.successors.includes(address));
}

/** Removals run against the order of creation: each comes after those that the purge decision names. */
function orderRemovals(steps: Step[], { kinds, draft }: Planning): Step[] {
  const rank = ({ address }: Step): number => kinds.findIndex(({ name }) => name === kindOf(address));
  const sorted = steps.toSorted((a, b) => rank(b) - rank(a) || (a.address < b.address ? -1 : 1));
  const byAddress = new Map(sorted.map((step) => [step.address, step]));
  const edges = new Map(sorted.map(({ address, dependsOn }) => [address, dependsOn]));

  return [...narrowed(edges, () => true)].map(([address, removalsBefore]) => {
    const step = byAddress.get(address) as Step;
    const writesBefore = step.dependsOn.filter((before) => !byAddress.has(before) && draft.steps.has(before));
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
  if (!change || step.type === "health") return { ...step, dependsOn };
  return { ...step, dependsOn, change: { ...change, dependsOn } };
}
