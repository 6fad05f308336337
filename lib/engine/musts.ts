import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import type { Declared, Need } from "../folder/declared.ts";
import { isDenied } from "../nomad/failure.ts";
import type { Draft } from "./draft.ts";
import type { Graph } from "./graph.ts";
import type { Kind, Listing, Live, Survey } from "./kind.ts";

export interface Must {
  need: Need;
  /** The first object that has this need. */
  by: Declared;
}

/** The addresses that must exist and that the folder does not declare. */
export function mustExist(objects: Declared[], graph: Graph): Map<Address, Must> {
  const musts = new Map<Address, Must>();
  for (const by of objects) {
    for (const need of by.needs)
      if (need.must && !graph.objects.has(need.key) && !musts.has(need.key)) musts.set(need.key, { need, by });
  }
  return musts;
}

/** Plans an implied object, or fails the object that refers to a missing one. */
export async function provide(
  kind: Kind,
  { need, by }: Must,
  listing: Listing<Live>,
  survey: Survey,
  draft: Draft,
): Promise<void> {
  const address = need.key;
  const leaving = survey.leaving.has(address);
  if (!(listing instanceof Map) || (listing.has(address) && (kind.imply || !leaving))) return;
  if (!kind.imply) {
    const known = [...listing.keys(), ...survey.objects.keys()].filter((each) => each !== address);
    const where = leaving ? "which this plan would purge" : "which is neither in the folder nor in the cluster";
    const message = `${by.address} refers to ${address}, ${where}.${leaving ? "" : didYouMean(address, known)}`;
    draft.fail(
      new HlxError("missing-reference", message, { line: need.line, hint: "Declare it, or remove the reference." }),
      by,
    );
    return;
  }
  const declared: Declared = { address, file: by.file, digest: "", spec: kind.imply(address), needs: [] };
  try {
    const result = await kind.compare({ address, declared, live: undefined, entry: undefined }, survey);
    if (result.action === "create") draft.addImplied(declared, result);
  } catch (error) {
    // A token may use what it may not read. If it is missing after all, Nomad will say so.
    if (!isDenied(error)) throw error;
  }
}
