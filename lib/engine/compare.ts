import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Declared } from "../folder/declared.ts";
import type { Comparison, Kind, Listing, Live, Opaque, Subject, Survey } from "./kind.ts";
import { isMissingKey } from "./unseal.ts";

export type Compared = { declared: Declared } & (
  | { result: Comparison; lacks?: undefined }
  | { result: Opaque; lacks: HlxError }
  | { result: "unchecked"; lacks?: undefined }
);

/** The shortcut: the inputs and the live object are both as the ledger recorded them. It makes no request. */
export function shortcut(
  kind: Kind,
  declared: Declared,
  listing: Listing<Live>,
  survey: Survey,
): Comparison | undefined {
  const { address } = declared;
  const entry = survey.entry(address);
  if (!(listing instanceof Map) || entry?.digest !== declared.digest) return undefined;
  const live = listing.get(address);
  const holds = kind.holds ? kind.holds({ address, declared, live, entry }, survey) : live?.index === entry.index;
  return holds ? { index: entry.index, memo: entry.memo, seen: "" } : undefined;
}

/** A real comparison, which decrypts what it must. */
export async function compare(kind: Kind, object: Declared, listing: Listing<Live>, survey: Survey): Promise<Compared> {
  const { address } = object;
  const entry = survey.entry(address);
  if (!(listing instanceof Map)) {
    if (entry?.digest === object.digest) return { declared: object, result: "unchecked" };
    const notes = [`Its file is ${entry ? "changed" : "new"}. Comparing it with the cluster needs ${listing.hidden}.`];
    const result: Opaque = { action: "opaque", exists: entry !== undefined, seen: "", diff: [], notes };
    return { declared: object, result, lacks: await cannotChange(kind, address, listing.hidden, survey) };
  }
  const subject: Subject = { address, declared: object, live: listing.get(address), entry };
  if (!object.sealed) return { declared: object, result: await kind.compare(subject, survey) };

  // What can be settled without the key is, so that an unchanged file never needs one.
  const unchanged = entry?.digest === object.digest;
  const blind = unchanged && !survey.options.full ? await kind.compareSealed?.(subject, survey) : undefined;
  if (blind && blind.action !== "opaque") return { declared: object, result: blind };
  try {
    const opened = (await survey.folder.open(object.file)).find((each) => each.address === address);
    if (!opened)
      throw new HlxError("moved", `This file no longer declares ${address}.`, {
        hint: `Run \`hlx forget ${address}\`.`,
      });
    const declared = { ...opened, fed: object.fed };
    return { declared, result: await kind.compare({ ...subject, declared }, survey) };
  } catch (error) {
    if (!isMissingKey(error)) throw error;
    const exists = subject.live !== undefined;
    const result = shortcut(kind, object, listing, survey) ??
      blind ??
      (await kind.compareSealed?.(subject, survey)) ?? {
        action: "opaque",
        exists,
        seen: String(subject.live?.index),
        diff: [],
      };
    if (result.action !== "opaque") return { declared: object, result };
    const notes = [
      ...(result.notes ?? []),
      "Its file is encrypted and no key is at hand, so its content was not compared.",
    ];
    return { declared: object, result: { ...result, notes }, lacks: error };
  }
}

export async function cannotChange(
  kind: Kind,
  address: Address,
  needed: string,
  { cluster }: Survey,
): Promise<HlxError> {
  const hint = "Set NOMAD_TOKEN to one, or leave this object out with --target.";
  return (
    (await kind.guard?.(address, cluster)) ??
    new HlxError("permission-denied", `Changing ${address} needs ${needed}.`, { hint })
  );
}
