import { isRecord } from "../core/data.ts";

/** The state of the folder from which the project was last applied. */
export interface Revision {
  /** An apply from a folder with no git keeps the commit of the one before, and counts as edits on top of it. */
  commit?: string;
  /** The committer's time in seconds, but never later than the apply. Unknown where git is not installed. */
  committedAt?: number;
  /** The commit's recent ancestors, and commits that were applied before it. Abbreviated. */
  older: string[];
  /** The files differed from the commit's, or may have. */
  uncommitted: boolean;
  /** A digest of the files that were read. */
  content: string;
  /** A digest of the machine and the folder's path on it. */
  checkout: string;
  who: string;
  /** When it was applied. */
  time: string;
}

/** Enough to tell commits apart, and to keep 200 of them in a fifth of the smallest variable. */
export function abbreviated(commit: string): string {
  return commit.slice(0, 12);
}

export function isCommitId(value: unknown): value is string {
  return typeof value === "string" && /^[0-9a-f]{40,64}$/.test(value);
}

/** Undefined if the ledger has none, or a damaged one. The next run that writes replaces it. */
export function parseRevision(text: string | undefined): Revision | undefined {
  try {
    const value: unknown = JSON.parse(text ?? "");
    return isRevision(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function isRevision(value: unknown): value is Revision {
  if (!isRecord(value) || !Array.isArray(value.older)) return false;
  if (value.commit !== undefined && !isCommitId(value.commit)) return false;
  return [value.content, value.checkout, value.who, value.time].every((each) => typeof each === "string");
}
