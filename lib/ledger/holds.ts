import type { Address } from "../core/address.ts";
import { isRecord } from "../core/data.ts";
import { canonical } from "../core/digest.ts";
import { HlxError } from "../core/error.ts";
import type { Client } from "../nomad/client.ts";
import { deleteDocument, readDocument, writeDocument } from "./documents.ts";
import { HOLDS_PART, type Ledger } from "./ledger.ts";

/** The changes that were taken back, and that `reconcile` must not make again. */
export interface Holds {
  rolledBack: Record<Address, RolledBack>;
  undone: Record<Address, Undone>;
  /** The objects that another project has taken over, with its name. No run touches them while they have a file here. */
  movedTo?: Record<Address, string>;
}

export interface RolledBack {
  /** The release that the object was returned to. */
  to: number;
  /** The digest of the version that it was rolled back from, and those of its files. It has none if it had no file. */
  digest?: string;
  files: string[];
}

/** A change that `--atomic` took back. */
export interface Undone {
  /** A digest of the change. For one that failed, it covers all that the object depends on too. */
  digest: string;
  hasFailed?: true;
}

export const NO_HOLDS: Holds = { rolledBack: {}, undone: {} };

/** It makes no request while there are none. */
export async function readHolds(client: Client, ledger: Ledger): Promise<Holds> {
  if (!ledger.parts.has(HOLDS_PART)) return NO_HOLDS;
  const stored = await readDocument(client, ledger, HOLDS_PART);
  if (isRecord(stored) && isRecord(stored.rolledBack) && isRecord(stored.undone)) return stored as unknown as Holds;
  // Another run may have lifted the last hold since the ledger was listed.
  await ledger.isCurrent();
  if (!ledger.parts.has(HOLDS_PART)) return NO_HOLDS;
  const { name } = ledger.place(HOLDS_PART);
  throw new HlxError("ledger-damaged", `${name} is corrupt, so hlx cannot tell what was rolled back.`, {
    hint: "`hlx resume` clears it. Reconcile then follows the files again.",
  });
}

export function areSameHolds(a: Holds, b: Holds): boolean {
  return a === b || canonical(a) === canonical(b);
}

/** The caller holds the lock. */
export function writeHolds(client: Client, ledger: Ledger, holds: Holds): Promise<void> {
  if (areSameHolds(holds, NO_HOLDS)) return deleteDocument(client, ledger, HOLDS_PART);
  return writeDocument(client, ledger, HOLDS_PART, holds);
}
