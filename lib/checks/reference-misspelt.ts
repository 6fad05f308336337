import { type Address, isOfKind, kindOf, nameOf } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { didYouMean } from "../core/words.ts";
import type { PlanContext } from "../engine/context.ts";
import { undeclaredReferences } from "../engine/references.ts";
import { about, type Check } from "./check.ts";

/** A reference that nearly names an object of the folder. */
export const referenceMisspelt: Check = async ({ graph, context }) => {
  const objects = [...graph.objects.values()];
  const suggestions = new Map<Address, string>();
  const suggestionFor = (key: Address): string => {
    const namesakes = objects.filter(({ address }) => isOfKind(address, kindOf(key)));
    return didYouMean(
      nameOf(key),
      namesakes.map(({ address }) => nameOf(address)),
    );
  };
  const findings: Finding[] = [];
  for (const { by, dependency } of undeclaredReferences(objects, graph)) {
    const { key, line } = dependency;
    const suggestion = suggestions.getOrInsertComputed(key, suggestionFor);
    if (!suggestion) continue;
    if (context && (await isSettledByPlan(key, context))) continue;
    const message = `${by.address} refers to ${key}, which the folder does not declare.${suggestion}`;
    findings.push(about(by, "warning", "missing-reference", { line, message }));
  }
  return findings;
};

/**
 * A name that the cluster has is no typo, and a missing policy or role is an error of the plan's own. But a missing
 * namespace or node pool is simply created, so the hint is all that stands in the way of a typo.
 */
async function isSettledByPlan(address: Address, { kind: kindAt, cluster, folder }: PlanContext): Promise<boolean> {
  const kind = kindAt(address);
  if (!kind) return false;
  // The plan makes the same request, and reports its failure.
  const listing = await cluster.once(`listing ${kind.name}`, () =>
    kind.sync.list(cluster, folder).catch(() => undefined),
  );
  if (!(listing instanceof Map)) return false;
  return listing.has(address) || !kind.loader.imply;
}
