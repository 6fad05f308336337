import type { Address } from "../core/address.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Draft } from "./draft.ts";
import type { Graph } from "./graph.ts";
import type { Kind } from "./kind.ts";
import { narrowed } from "./order.ts";
import { isRemoval } from "./plan.ts";
import { removalOrder } from "./removals.ts";
import type { ReadyPlan, Step } from "./step.ts";

/** Puts a draft's steps in execution order: creates and updates along the edges, then removals against them. */
export function sequence(
  draft: Draft,
  graph: Graph,
  entries: Map<Address, Entry>,
  broken: Set<Address>,
  kinds: readonly Kind[],
): Pick<ReadyPlan, "steps" | "changes" | "unsettled"> {
  for (const address of broken) draft.block(address);
  if (draft.steps.size === 0) return { steps: [], changes: [], unsettled: [] };
  const removals = new Set([...draft.steps.values()].filter(removes).map(({ address }) => address));

  // Implied and broken objects have steps but no place in the graph. They go first.
  const extra = new Set(
    [...draft.steps.keys()].filter((address) => !graph.objects.has(address) && !removals.has(address)),
  );
  const edges = new Map<Address, Address[]>([...extra].map((address) => [address, []]));
  for (const [address, befores] of graph.edges) {
    const needs = extra.size > 0 ? (graph.objects.get(address)?.needs ?? []) : [];
    edges.set(address, [...befores, ...needs.map(({ key }) => key).filter((key) => extra.has(key))]);
  }
  const made = narrowed(edges, (address) => draft.steps.has(address));

  const hasChange = (address: Address): boolean => "change" in (draft.steps.get(address) ?? {});
  const gone =
    removals.size > 0
      ? removalOrder(
          entries,
          kinds.map(({ name }) => name),
          (each) => removals.has(each) || (made.has(each) && hasChange(each)),
        )
      : [];
  // An object that was renamed within its file must not go unless its successor came up.
  const successors = Map.groupBy(
    [...made.keys()].filter((address) => !entries.has(address)),
    (address) => graph.objects.get(address)?.file,
  );
  const order = [
    ...made,
    ...[...gone]
      .filter(([address]) => removals.has(address))
      .map(([address, befores]): [Address, Address[]] => [
        address,
        [...befores, ...(successors.get(entries.get(address)?.file) ?? [])],
      ]),
  ];

  const steps = order.flatMap(([address, dependsOn]): Step[] => {
    const step = draft.steps.get(address);
    if (step && "change" in step && step.change) step.change.dependsOn = dependsOn;
    return step ? [{ ...step, dependsOn }] : [];
  });
  return {
    steps,
    changes: steps.flatMap((step) => ("change" in step && step.change) || []),
    unsettled: steps.filter(({ type }) => type === "settle").map(({ address }) => address),
  };
}

export function removes(step: Step): boolean {
  return "change" in step && step.change !== undefined && isRemoval(step.change);
}
