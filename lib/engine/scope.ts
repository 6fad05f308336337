import { type Address, matchesGlob } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Graph } from "./graph.ts";
import { closure, reversed } from "./order.ts";
import type { PlanOptions } from "./plan.ts";
import { ledgerEdges } from "./removals.ts";

/** Which addresses a run covers. A target brings what must be made before it, or removed before it. */
export function scopeOfRun(
  graph: Graph,
  entries: Map<Address, Entry>,
  { targets, skip }: PlanOptions,
): (address: Address) => boolean {
  if (!targets?.length) return (address) => !skip?.(address);
  const all = [...new Set([...graph.objects.keys(), ...entries.keys()])];
  const chosen = targets.flatMap((glob) => {
    const matches = all.filter((address) => matchesGlob(glob, address));
    if (matches.length > 0) return matches;
    const sameName = all.find((address) => address.endsWith(`/${glob}`));
    const suggestion = sameName ? ` Did you mean "${sameName}"?` : didYouMean(glob, all);
    throw new HlxError("target-unmatched", `No object matches "${glob}".${suggestion}`, {
      hint: "A target is a glob over addresses, such as 'job/default/web' or 'job/*'.",
    });
  });
  const made = closure(
    chosen.filter((address) => graph.objects.has(address)),
    graph.edges,
  );
  const removed = closure(
    chosen.filter((address) => !graph.objects.has(address)),
    reversed(ledgerEdges(entries)),
  );
  return (address) => !skip?.(address) && (graph.objects.has(address) ? made : removed).has(address);
}
