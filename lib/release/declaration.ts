import type { Address } from "../core/address.ts";
import { digestOf } from "../core/digest.ts";
import { filesDigestOf } from "../folder/command-line.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Declaration } from "../ledger/releases.ts";

export type Declared = ReadonlyMap<Address, DesiredObject>;

/** Undefined for an object that the folder does not declare. */
export function declarationOf(address: Address, objects: Declared): Declaration | undefined {
  const object = objects.get(address);
  if (!object) return undefined;
  // The file of a token says what goes into a variable, so it counts among that variable's files.
  const senders = (object.received ?? []).map(({ from }) => objects.get(from)?.digest ?? "");
  return declarationFrom(object, senders);
}

export function declarationFrom(
  object: Pick<DesiredObject, "digest" | "filesDigest" | "keylessDigest">,
  senders: string[],
): Declaration {
  const own = [filesDigestOf(object), ...(object.keylessDigest ? [object.keylessDigest] : [])];
  const withSenders = (digest: string): string => (senders.length > 0 ? digestOf(digest, ...senders) : digest);
  return { digest: withSenders(object.digest), files: own.map(withSenders) };
}

/** Whether an object's files are those that `files` was taken from. No digests stand for no file. */
export function hasSameFiles(address: Address, objects: Declared, files: string[]): boolean {
  const now = declarationOf(address, objects);
  return now ? now.files.some((digest) => files.includes(digest)) : files.length === 0;
}
