import type { Address } from "../core/address.ts";
import { isRecord } from "../core/data.ts";
import type { CommandLineInputs } from "../folder/command-line.ts";
import type { Client } from "../nomad/client.ts";
import { deleteDocument, readDocument, writeDocument } from "./documents.ts";
import type { Entry } from "./entry.ts";
import type { HistoryRecord } from "./history.ts";
import type { Ledger } from "./ledger.ts";

/**
 * A run that changed what is declared. It holds what each of its objects was beforehand, so the state of any earlier
 * release follows from the ledger and the releases since. It is written before the run's first write, and again after
 * its last. Like the ledger, it holds no secret.
 */
export interface Release extends HistoryRecord {
  release: number;
  uncommitted: boolean;
  /** The commit that the project was applied from until this release. */
  previousCommit?: string;
  /** The folder's place in its repository, and its default namespace. */
  path?: string;
  namespace: string;
  /** The pins and overrides, other than secret ones. */
  inputs: Record<string, string>;
  /** A digest of what the run was asked to do. A later run that is asked the same carries this release on. */
  request: string;
  /** Set once a run has done all of it. */
  isComplete: boolean;
  /** How many objects the project owned beforehand. */
  ownedBefore: number;
  objects: Record<Address, ReleasedObject>;
  /** Nomad's version number of each job of the project, once the run had ended. */
  versions: Record<Address, number>;
}

export interface ReleasedObject {
  /** Missing if the project did not own it. */
  before?: ObjectState;
  /** What the folder says of it. Missing if the folder has dropped it. A rollback repeats the last release's. */
  declared?: Declaration;
  /** Only its ledger entry changed, as after an edit to a comment. */
  isUnwritten?: true;
  /** It was in the cluster before the project owned it. */
  isAdopted?: true;
  /** The release deleted its data. */
  lostData?: true;
}

/** As much of a ledger entry as it takes to find that version of the object again. */
export interface ObjectState
  extends Pick<Entry, "file" | "digest" | "ownDigest" | "keylessDigest" | "index" | "after">,
    CommandLineInputs {
  /** Writing it starts work that is meant to happen once. */
  runsOnce?: true;
  /** That version had failed, or its canary had been aborted. */
  hasFailed?: true;
}

export interface Declaration {
  digest: string;
  /** Digests of its files alone. There are two if a run with the key and a run without would differ. */
  files: string[];
}

const MOST_RELEASES = 50;

/** Newest first. */
export function releaseNumbers(ledger: Ledger): number[] {
  const numbers = [...ledger.parts.keys()].flatMap((part) => /^release\/(\d+)$/.exec(part)?.[1] ?? []);
  return numbers.map(Number).sort((a, b) => b - a);
}

/** Undefined if it is no longer kept, or is damaged. */
export async function readRelease(client: Client, ledger: Ledger, number: number): Promise<Release | undefined> {
  if (!ledger.parts.has(`release/${number}`)) return undefined;
  const stored = await readDocument(client, ledger, `release/${number}`);
  const isSound = isRecord(stored) && stored.release === number && isRecord(stored.objects);
  return isSound ? (stored as unknown as Release) : undefined;
}

export function writeRelease(client: Client, ledger: Ledger, release: Release): Promise<void> {
  return writeDocument(client, ledger, `release/${release.release}`, release);
}

export async function dropOldReleases(client: Client, ledger: Ledger): Promise<void> {
  const tooOld = releaseNumbers(ledger).slice(MOST_RELEASES);
  for (const number of tooOld.toReversed()) await deleteDocument(client, ledger, `release/${number}`);
}
