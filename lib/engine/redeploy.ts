import { type Address, kindOf, matchesGlob } from "../core/address.ts";
import { digestOf } from "../core/digest.ts";
import { filesDigestOf } from "../folder/command-line.ts";
import { type Config, rulesFor } from "../folder/config.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Graph } from "./graph.ts";
import type { Kind } from "./kind.ts";

export function redeployGlobsOf(config: Config, address: Address): string[] {
  return rulesFor(config, address).flatMap(({ redeployOn }) => redeployOn);
}

/** The other objects that an object's `redeploy_on` names, in the order of their addresses. */
export function triggersOf(
  address: Address,
  config: Config,
  objects: ReadonlyMap<Address, DesiredObject>,
): DesiredObject[] {
  const globs = redeployGlobsOf(config, address);
  if (globs.length === 0) return [];
  const isNamed = (other: Address): boolean => other !== address && globs.some((glob) => matchesGlob(glob, other));
  return [...objects.keys()]
    .filter(isNamed)
    .sort()
    .map((other) => objects.get(other) as DesiredObject);
}

/**
 * Makes the inputs of what `redeploy_on` names count as inputs of the object that names them. Only their own inputs
 * count, and not those of what they name in turn, so two objects may name each other.
 */
export function withTriggers(graph: Graph, kinds: readonly Kind[], config: Config): Graph {
  if (config.resources.every(({ redeployOn }) => redeployOn.length === 0)) return graph;
  const redeployable = kinds.filter(({ sync }) => sync.redeploys).map(({ name }) => name);
  const objects = new Map(graph.objects);
  for (const [address, object] of graph.objects) {
    const triggers = redeployable.includes(kindOf(address)) ? triggersOf(address, config, graph.objects) : [];
    if (triggers.length > 0) objects.set(address, joined(object, triggers));
  }
  return { ...graph, objects };
}

function joined(object: DesiredObject, triggers: DesiredObject[]): DesiredObject {
  const all = [...triggers, object];
  const digestBy = (of: (each: DesiredObject) => string): string =>
    digestOf(...all.flatMap((each) => [each.address, of(each)]));
  // A run that lacks a trigger's override would take the trigger for changed, so it must leave this object alone too.
  const overrides = all.flatMap((each) => Object.entries(each.overrides ?? {}));
  return {
    ...object,
    digest: digestBy(({ digest }) => digest),
    ownDigest: object.digest,
    filesDigest: all.some(({ filesDigest }) => filesDigest) ? digestBy(filesDigestOf) : undefined,
    overrides: overrides.length > 0 ? Object.fromEntries(overrides) : undefined,
  };
}
