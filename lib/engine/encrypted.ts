import { type Address, kindOf } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { type Finding, findingsOf } from "../core/finding.ts";
import { once } from "../core/once.ts";
import { isForOtherRegion } from "../folder/config.ts";
import { type DesiredObject, ownDigestOf } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import { UNKNOWN_KIND } from "../folder/identify.ts";
import type { Entry } from "../ledger/entry.ts";

export interface Resolved {
  desired: DesiredObject[];
  findings: Finding[];
  /** Encrypted files of which nothing is known, not even their kind. */
  unopened: HlxError[];
}

const OPEN_AT_ONCE = 4;

export function isMissingKey(error: unknown): error is HlxError {
  return error instanceof HlxError && codeOf(error) === "no-key";
}

/**
 * Gives each encrypted object its address and order. Where its files are as last applied the ledger knows both,
 * so no key is needed. The others are opened, and stay encrypted only if no key fits.
 */
export async function resolveEncrypted(folder: Folder, entries: ReadonlyMap<Address, Entry>): Promise<Resolved> {
  const resolved: Resolved = { desired: [], findings: [], unopened: [] };
  const recall = recallFrom(entries);
  const open = async (file: string, objects: DesiredObject[]): Promise<DesiredObject[]> => {
    try {
      return await folder.open(file);
    } catch (error) {
      if (!isMissingKey(error)) {
        resolved.findings.push(...findingsOf(error, { file }));
        return [];
      }
      const { known, unknown } = recallWithoutKey(objects, recall);
      resolved.unopened.push(...unknown.map(() => ofUnknownKind(error)));
      return known;
    }
  };

  const isEncrypted = ({ encrypted, region }: DesiredObject): boolean =>
    encrypted !== undefined && !isForOtherRegion(folder.config, region);
  const plain: DesiredObject[][] = [];
  const encrypted: DesiredObject[][] = [];
  const edited: { file: string; objects: DesiredObject[]; position: number }[] = [];
  folder.declared.forEach((objects, file) => {
    if (!objects.some(isEncrypted)) {
      plain.push(objects);
      return;
    }
    const recalled = objects.map((object) => recall(object, true));
    if (recalled.some(({ length }) => length === 0)) edited.push({ file, objects, position: encrypted.length });
    encrypted.push(recalled.flat());
  });
  await mapLimited(edited, OPEN_AT_ONCE, async ({ file, objects, position }) => {
    encrypted[position] = await open(file, objects);
  });
  resolved.desired = [...plain, ...encrypted].flat();
  return resolved;
}

/** Gives an object as the ledger knows it from its file. With `sameInputs`, only if its files have not changed. */
type Recall = (object: DesiredObject, sameInputs: boolean) => DesiredObject[];

function recallFrom(entries: ReadonlyMap<Address, Entry>): Recall {
  const entriesByFile = once(() => Map.groupBy(entries, ([, entry]) => entry.file));
  return (object, sameInputs) => {
    const { address, file, digest, encrypted } = object;
    if (!encrypted) return [object];
    const fits = (entry: Entry): boolean => entry.file === file && (!sameInputs || ownDigestOf(entry) === digest);
    if (encrypted.guessed) {
      const recorded = (entriesByFile().get(file) ?? []).filter(([, entry]) => fits(entry));
      return recorded.map(([known, entry]) => asRecorded(object, known, entry));
    }
    const entry = entries.get(address);
    return entry && fits(entry) ? [asRecorded(object, address, entry)] : [];
  };
}

/** The objects of an edited file that no key opens, and those of them of which not even the kind is known. */
function recallWithoutKey(
  objects: DesiredObject[],
  recall: Recall,
): { known: DesiredObject[]; unknown: DesiredObject[] } {
  const unchanged = objects.map((object) => recall(object, true));
  // A file of instances declares many objects, and each entry stands for only one of them.
  const certain = objects.filter(({ encrypted }) => !encrypted?.guessed);
  const claimed = new Set([...certain, ...unchanged.flat()].map(({ address }) => address));
  const guesses = new Set(objects.map(({ address }) => address));
  const recallEdited = (object: DesiredObject): DesiredObject[] => {
    const recorded = recall(object, false);
    if (!object.encrypted?.guessed) return recorded;
    const free = recorded.filter(({ address }) => !claimed.has(address));
    const same = free.filter(({ address }) => address === object.address);
    const known =
      objects.length > 1 && same.length > 0
        ? same
        : free.filter(({ address }) => address === object.address || !guesses.has(address));
    for (const { address } of known) claimed.add(address);
    return known;
  };

  const known: DesiredObject[] = [];
  const unknown: DesiredObject[] = [];
  for (const [position, object] of objects.entries()) {
    const recalled = unchanged[position]?.length ? unchanged[position] : recallEdited(object);
    if (recalled.length > 0) known.push(...recalled);
    else if (kindOf(object.address) === UNKNOWN_KIND) unknown.push(object);
    else known.push(object);
  }
  return { known, unknown };
}

function ofUnknownKind({ code, message, place, hint = "" }: HlxError): HlxError {
  return new HlxError(code, message, {
    ...place,
    hint: `${hint} If the file is not for Nomad, list it in .hlxignore.`.trim(),
  });
}

function asRecorded(object: DesiredObject, address: Address, entry: Entry): DesiredObject {
  const { after = [], keylessDigest } = entry;
  const addsNothing = after.length === 0 && keylessDigest === undefined && !object.encrypted?.guessed;
  if (addsNothing) return object;
  // Without the key, an unchanged file is all that can be told of one that is encrypted whole.
  const digests = keylessDigest === object.digest ? { digest: ownDigestOf(entry), keylessDigest } : {};
  const encrypted = object.encrypted && { ...object.encrypted, guessed: false };
  // What a guessed address needs is a guess too.
  const own = address === object.address ? object.dependencies : [];
  const dependencies = [...own, ...after.map((key) => ({ key, soft: true }))];
  return { ...object, ...digests, address, encrypted, dependencies };
}
