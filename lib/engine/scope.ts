import { type Address, matchesGlob } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Graph } from "./graph.ts";
import { closure, reversed } from "./order.ts";
import type { PlanOptions } from "./plan.ts";

/** Which addresses a run covers. */
export interface Scope {
  isTargeted(address: Address): boolean;
  isSuspended(address: Address): boolean;
  /** It is targeted and not suspended. */
  covers(address: Address): boolean;
  isReplaced(address: Address): boolean;
}

export function scopeOfRun(graph: Graph, entries: ReadonlyMap<Address, Entry>, options: PlanOptions): Scope {
  const { targets = [], replace = [], skip, only } = options;
  const matching = (glob: string): Address[] =>
    addressesMatching(glob, [...new Set([...graph.objects.keys(), ...entries.keys()])]);
  const replaced = new Set(replace.flatMap(matching));
  const chosen = [...targets.flatMap(matching), ...replaced];
  const targeted = targets.length > 0 ? withPrerequisites(chosen, graph, entries) : only;

  const isTargeted = (address: Address): boolean => targeted?.has(address) ?? true;
  const isSuspended = (address: Address): boolean => skip?.(address, graph.objects) ?? false;
  return {
    isTargeted,
    isSuspended,
    covers: (address) => isTargeted(address) && !isSuspended(address),
    isReplaced: (address) => replaced.has(address),
  };
}

/** Throws if there are none. */
export function addressesMatching(glob: string, all: Address[]): Address[] {
  const matches = all.filter((address) => matchesGlob(glob, address));
  if (matches.length > 0) return matches;
  const sameName = all.find((address) => address.endsWith(`/${glob}`));
  const suggestion = sameName ? ` Did you mean "${sameName}"?` : didYouMean(glob, all);
  throw new HlxError("target-unmatched", `No object matches "${glob}".${suggestion}`, {
    hint: "A target is a glob over addresses, such as 'job/default/web' or 'job/*'.",
  });
}

/** A declared target brings what must be made before it. An undeclared one brings what must be purged before it. */
function withPrerequisites(chosen: Address[], graph: Graph, entries: ReadonlyMap<Address, Entry>): Set<Address> {
  const isDeclared = (address: Address): boolean => graph.objects.has(address);
  const isUndeclared = (address: Address): boolean => !isDeclared(address);
  const recordedEdges = new Map([...entries].map(([address, { after = [] }]) => [address, after]));
  const toMake = closure(chosen.filter(isDeclared), graph.edges);
  const toPurge = closure(chosen.filter(isUndeclared), reversed(recordedEdges));
  return new Set([...toMake, ...[...toPurge].filter(isUndeclared)]);
}
