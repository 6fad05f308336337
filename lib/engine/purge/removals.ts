import { type Address, kindOf } from "../../core/address.ts";
import { mapLimited } from "../../core/concurrency.ts";
import { HlxError } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import type { Entry } from "../../ledger/entry.ts";
import type { Holder } from "../../ledger/other-projects.ts";
import { MAX_CONNECTIONS } from "../../nomad/client.ts";
import { cannotChange } from "../compare.ts";
import type { PlanContext } from "../context.ts";
import { describeHolder, holdersOf, isSibling, ledgerIdIn } from "../holders.ts";
import type { Removal } from "../kind.ts";
import type { Planning } from "../planning.ts";

/** How an object would be removed, should it be decided that it goes. */
export type RemovalProposal =
  | { type: "gone" }
  /** `missingCredential` is what the run would need in order to carry it out. */
  | { type: "removal"; removal: Removal; missingCredential?: HlxError };

/** Asks each object's kind how to remove it, given that all of `toPurge` go. A failure becomes an error finding. */
export async function proposeRemovals(
  toPurge: ReadonlySet<Address>,
  planning: Planning,
): Promise<Map<Address, RemovalProposal>> {
  const proposals = new Map<Address, RemovalProposal>();
  await mapLimited([...toPurge], MAX_CONNECTIONS, async (address) => {
    const entry = planning.entries.get(address) as Entry;
    try {
      const proposal = await proposeRemoval(address, entry, removalContext(address, toPurge, planning), planning);
      if (proposal) proposals.set(address, proposal);
    } catch (error) {
      planning.builder.fail(error, { address, file: entry.file });
    }
  });
  return proposals;
}

/** What a kind sees when it is asked to remove an object. `--replace` never deletes data, whatever else is given. */
export function removalContext(
  address: Address,
  toPurge: ReadonlySet<Address>,
  { context, scope }: Planning,
): PlanContext {
  const destroyData = context.options.destroyData && !scope.isReplaced(address);
  return { ...context, toPurge, options: { ...context.options, destroyData } };
}

/** Undefined if the object's kind could not be listed, which has been reported already. */
export async function proposeRemoval(
  address: Address,
  entry: Entry,
  context: PlanContext,
  { references, listings }: Planning,
): Promise<RemovalProposal | undefined> {
  const kind = context.kind(address);
  const listing = listings.get(kindOf(address));
  if (!kind || !listing) return undefined;

  const neededBy = kind.loader.imply && references.get(address)?.by.address;
  if (neededBy) {
    const notes = [`It stays in the cluster, because ${neededBy} needs it.`];
    return { type: "removal", removal: { action: "forget", liveFingerprint: "", diff: [], notes } };
  }
  const { holders: present, blindSpot } = await holdersOf(address, context);
  const holders = present.filter((holder) => !willHaveDropped(holder, address, context));
  if (holders.length > 0) {
    const notes = [`It stays in the cluster, because ${listOf(holders.map(describeHolder))} still owns it.`];
    if (holders.every(({ id }) => isSibling(id, ledgerIdIn(context)))) notes.push("The last env to drop it purges it.");
    return { type: "removal", removal: { action: "forget", liveFingerprint: "", diff: [], notes } };
  }
  if (!(listing instanceof Map)) {
    const missingCredential = await cannotChange(kind, address, listing.hidden, context);
    return { type: "removal", removal: { action: "purge", liveFingerprint: "", diff: [] }, missingCredential };
  }
  const removal = await kind.sync.planRemoval({ address, live: listing.get(address), entry }, context);
  if (!removal) return { type: "gone" };
  const mayBeShared = blindSpot !== undefined && removal.action === "purge";
  return {
    type: "removal",
    removal: mayBeShared ? { ...removal, refusal: ownerUnknown(address, blindSpot) } : removal,
  };
}

function willHaveDropped({ id }: Holder, address: Address, context: PlanContext): boolean {
  if (id.env === undefined || !isSibling(id, ledgerIdIn(context))) return false;
  return context.options.droppedEarlier?.get(id.env)?.has(address) === true;
}

function ownerUnknown(address: Address, blindSpot: string): HlxError {
  return new HlxError("owner-unknown", `Another env or region may still own it, and ${blindSpot}.`, {
    hint: `Run hlx again once that can be read. To keep it unmanaged, run \`hlx forget ${address}\`.`,
  });
}
