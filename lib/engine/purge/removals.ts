import { type Address, kindOf } from "../../core/address.ts";
import { mapLimited } from "../../core/concurrency.ts";
import type { HlxError } from "../../core/error.ts";
import type { Entry } from "../../ledger/entry.ts";
import { MAX_CONNECTIONS } from "../../nomad/client.ts";
import { cannotChange } from "../compare.ts";
import type { Removal, Survey } from "../kind.ts";
import type { Planning } from "../planning.ts";

/** How an object would be removed, should it be decided that it goes. */
export type RemovalProposal =
  | { type: "gone" }
  /** `lacks` is what the run would need in order to carry it out. */
  | { type: "removal"; removal: Removal; lacks?: HlxError };

/** Asks each object's kind how to remove it, given that all of `leaving` go. A failure becomes an error finding. */
export async function proposeRemovals(
  leaving: ReadonlySet<Address>,
  planning: Planning,
): Promise<Map<Address, RemovalProposal>> {
  const proposals = new Map<Address, RemovalProposal>();
  await mapLimited([...leaving], MAX_CONNECTIONS, async (address) => {
    const entry = planning.entries.get(address) as Entry;
    try {
      const proposal = await proposeRemoval(address, entry, surveyFor(address, leaving, planning), planning);
      if (proposal) proposals.set(address, proposal);
    } catch (error) {
      planning.draft.fail(error, { address, file: entry.file });
    }
  });
  return proposals;
}

/** What a kind sees when it is asked to remove an object. `--replace` never deletes data, whatever else is given. */
export function surveyFor(address: Address, leaving: ReadonlySet<Address>, { survey, scope }: Planning): Survey {
  const deleteVolumes = survey.options.deleteVolumes && !scope.isReplaced(address);
  return { ...survey, leaving, options: { ...survey.options, deleteVolumes } };
}

/** Undefined if the object's kind could not be listed, which has been reported already. */
export async function proposeRemoval(
  address: Address,
  entry: Entry,
  survey: Survey,
  { musts, listings }: Planning,
): Promise<RemovalProposal | undefined> {
  const kind = survey.kind(address);
  const listing = listings.get(kindOf(address));
  if (!kind || !listing) return undefined;

  const neededBy = kind.imply && musts.get(address)?.by.address;
  if (neededBy) {
    const notes = [`It stays in the cluster, because ${neededBy} needs it.`];
    return { type: "removal", removal: { action: "forget", seen: "", diff: [], notes } };
  }
  if (!(listing instanceof Map)) {
    const lacks = await cannotChange(kind, address, listing.hidden, survey);
    return { type: "removal", removal: { action: "purge", seen: "", diff: [] }, lacks };
  }
  const removal = await kind.remove({ address, live: listing.get(address), entry }, survey);
  return removal ? { type: "removal", removal } : { type: "gone" };
}
