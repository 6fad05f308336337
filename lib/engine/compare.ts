import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { asOpened, type DesiredObject } from "../folder/desired.ts";
import type { PlanContext } from "./context.ts";
import { isMissingKey } from "./encrypted.ts";
import type { Comparison, Kind, Listing, Live, Subject, UnknownDiff } from "./kind.ts";

export type Compared = { desired: DesiredObject } & (
  | { result: Comparison; missingCredential?: undefined }
  | { result: UnknownDiff; missingCredential: HlxError }
  | { result: "unchecked"; missingCredential?: undefined }
);

/** The shortcut: the inputs and the live object are both as the ledger recorded them. It makes no request. */
export function shortcut(
  kind: Kind,
  desired: DesiredObject,
  listing: Listing<Live>,
  context: PlanContext,
): Comparison | undefined {
  const { address } = desired;
  const entry = context.recorded(address);
  if (!(listing instanceof Map) || entry?.digest !== desired.digest) return undefined;
  const live = listing.get(address);
  const isUpToDate = kind.sync.isUpToDate
    ? kind.sync.isUpToDate({ address, desired, live, entry }, context)
    : live?.index === entry.index;
  return isUpToDate ? { index: entry.index, memo: entry.memo, liveFingerprint: "" } : undefined;
}

/** A real comparison, which decrypts what it must. */
export async function compare(
  kind: Kind,
  object: DesiredObject,
  listing: Listing<Live>,
  context: PlanContext,
): Promise<Compared> {
  const { address } = object;
  const entry = context.recorded(address);
  if (!(listing instanceof Map)) {
    if (entry?.digest === object.digest) return { desired: object, result: "unchecked" };
    const notes = [`Its file is ${entry ? "changed" : "new"}. Comparing it with the cluster needs ${listing.hidden}.`];
    const result: UnknownDiff = { action: "opaque", exists: entry !== undefined, liveFingerprint: "", diff: [], notes };
    return { desired: object, result, missingCredential: await cannotChange(kind, address, listing.hidden, context) };
  }
  const subject: Subject = { address, desired: object, live: listing.get(address), entry };
  if (!object.encrypted) return { desired: object, result: await kind.sync.compare(subject, context) };

  // An unchanged file is first compared without the key, which often settles it.
  const unchanged = entry?.digest === object.digest;
  const withoutKey =
    unchanged && !context.options.full ? await kind.sync.compareEncrypted?.(subject, context) : undefined;
  if (withoutKey && withoutKey.action !== "opaque") return { desired: object, result: withoutKey };
  try {
    const opened = (await context.folder.open(object.file)).find((each) => each.address === address);
    if (!opened)
      throw new HlxError("moved", `This file no longer declares ${address}.`, {
        hint: `Run \`hlx forget ${address}\`.`,
      });
    const desired = asOpened(object, opened);
    return { desired, result: await kind.sync.compare({ ...subject, desired }, context) };
  } catch (error) {
    if (!isMissingKey(error)) throw error;
    const exists = subject.live !== undefined;
    // There is no key, so take the most certain answer that needs none.
    const result = shortcut(kind, object, listing, context) ??
      withoutKey ??
      (await kind.sync.compareEncrypted?.(subject, context)) ?? {
        action: "opaque",
        exists,
        liveFingerprint: String(subject.live?.index),
        diff: [],
      };
    if (result.action !== "opaque") return { desired: object, result };
    const notes = [
      ...(result.notes ?? []),
      "Its file is encrypted and no key is at hand, so its content was not compared.",
    ];
    return { desired: object, result: { ...result, notes }, missingCredential: error };
  }
}

export async function cannotChange(
  kind: Kind,
  address: Address,
  needed: string,
  { cluster }: PlanContext,
): Promise<HlxError> {
  const hint = "Set NOMAD_TOKEN to one, or leave this object out with --target.";
  return (
    (await kind.sync.explainDenial?.(address, cluster)) ??
    new HlxError("permission-denied", `Changing ${address} needs ${needed}.`, { hint })
  );
}
