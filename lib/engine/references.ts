import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import { type Dependency, type DesiredObject, placeIn } from "../folder/desired.ts";
import { isDenied } from "../nomad/failure.ts";
import type { PlanContext } from "./context.ts";
import type { Graph } from "./graph.ts";
import type { Kind, Listing, Live } from "./kind.ts";
import type { PlanBuilder } from "./plan-builder.ts";

export interface RequiredReference {
  dependency: Dependency;
  /** The object that refers to it. */
  by: DesiredObject;
}

/** The addresses that must exist and that the folder does not declare, each with the first reference to it. */
export function requiredReferences(objects: DesiredObject[], graph: Graph): Map<Address, RequiredReference> {
  const references = new Map<Address, RequiredReference>();
  for (const reference of undeclaredReferences(objects, graph))
    references.getOrInsert(reference.dependency.key, reference);
  return references;
}

/** Every reference to such an address, and not just the first to each. */
export function undeclaredReferences(objects: DesiredObject[], graph: Graph): RequiredReference[] {
  const isUndeclared = ({ key, mustExist }: Dependency): boolean => mustExist === true && !graph.objects.has(key);
  return objects
    .filter(({ dependencies }) => dependencies.some(isUndeclared))
    .flatMap((by) => by.dependencies.filter(isUndeclared).map((dependency) => ({ dependency, by })));
}

/** Plans an implied object, or fails the object that refers to a missing one. */
export async function provide(
  kind: Kind,
  { dependency, by }: RequiredReference,
  listing: Listing<Live>,
  context: PlanContext,
  builder: PlanBuilder,
): Promise<void> {
  const address = dependency.key;
  const toPurge = context.toPurge.has(address);
  // A token that cannot see the kind cannot tell, so Nomad will decide.
  if (!(listing instanceof Map)) return;
  // An object of a kind that can be implied is forgotten rather than purged, so it stays in the cluster.
  const willRemain = listing.has(address) && (kind.loader.imply !== undefined || !toPurge);
  if (willRemain) return;
  if (!kind.loader.imply) {
    const known = [...listing.keys(), ...context.objects.keys()].filter((each) => each !== address);
    const where = toPurge ? "which this plan would purge" : "which is neither in the folder nor in the cluster";
    const message = `${by.address} refers to ${address}, ${where}.${toPurge ? "" : didYouMean(address, known)}`;
    builder.fail(
      new HlxError("missing-reference", message, {
        ...placeIn(by, dependency.line),
        hint: "Declare it, or remove the reference.",
      }),
      by,
    );
    return;
  }
  const desired: DesiredObject = {
    address,
    file: by.file,
    digest: "",
    spec: kind.loader.imply(address),
    dependencies: [],
  };
  try {
    const result = await kind.sync.compare({ address, desired, live: undefined, entry: undefined }, context);
    if (result.action === "create") builder.addImplied(desired, result);
  } catch (error) {
    // A token may use what it may not read. If it is missing after all, Nomad will say so.
    if (!isDenied(error)) throw error;
  }
}
