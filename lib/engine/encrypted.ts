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
  const entriesByFile = once(() => Map.groupBy(entries, ([, entry]) => entry.file));
  /** The object as the ledger knows it from its file. With `sameInputs`, only if its files have not changed. */
  const recall = (object: DesiredObject, sameInputs: boolean): DesiredObject[] => {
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

  const open = async (
    file: string,
    objects: DesiredObject[],
    recalled: DesiredObject[][],
  ): Promise<DesiredObject[]> => {
    try {
      return await folder.open(file);
    } catch (error) {
      if (!isMissingKey(error)) {
        resolved.findings.push(...findingsOf(error, { file }));
        return [];
      }
      // A file of instances declares many objects, and each entry stands for only one of them.
      const certain = objects.filter(({ encrypted }) => !encrypted?.guessed);
      const claimed = new Set([...certain, ...recalled.flat()].map(({ address }) => address));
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
      return objects.flatMap((object, position) => {
        const known = recalled[position]?.length ? recalled[position] : recallEdited(object);
        if (known.length > 0) return known;
        if (kindOf(object.address) !== UNKNOWN_KIND) return [object];
        const hint = `${error.hint ?? ""} If the file is not for Nomad, list it in .hlxignore.`.trim();
        resolved.unopened.push(new HlxError(error.code, error.message, { ...error.place, hint }));
        return [];
      });
    }
  };

  const isEncrypted = ({ encrypted, region }: DesiredObject): boolean =>
    encrypted !== undefined && !isForOtherRegion(folder.config, region);
  const plain: DesiredObject[][] = [];
  /** For each encrypted file, in order. */
  const known: DesiredObject[][] = [];
  const openings: (() => Promise<void>)[] = [];
  folder.declared.forEach((objects, file) => {
    if (!objects.some(isEncrypted)) {
      plain.push(objects);
      return;
    }
    const recalled = objects.map((object) => recall(object, true));
    const position = known.push(recalled.flat()) - 1;
    if (recalled.every(({ length }) => length > 0)) return;
    openings.push(async () => {
      known[position] = await open(file, objects, recalled);
    });
  });
  await mapLimited(openings, OPEN_AT_ONCE, (opening) => opening());
  resolved.desired = [...plain, ...known].flat();
  return resolved;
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
