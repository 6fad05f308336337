import type { Repository } from "../core/git.ts";
import { GitReader } from "../core/git-reader.ts";
import { abbreviated, type Revision } from "../ledger/revision.ts";

/** How a checkout's commit stands to an applied one, as far as ancestry and earlier applies prove it. */
export type Lineage = "same" | "ahead" | "behind" | "unknown";

export interface Ancestry {
  /** Newest first, without the commit itself. In a shallow clone, these include the parents that it lacks. */
  ancestors: string[];
  /** The committer's time in seconds. Undefined where git is not installed. */
  committedAt?: number;
}

const MOST_ANCESTORS = 100;

export function ancestryOf(repository: Repository, commit: string): Ancestry {
  const log = new GitReader(repository).log(commit, MOST_ANCESTORS) ?? [];
  return { ancestors: [...new Set(log.flatMap(({ parents }) => parents))], committedAt: log[0]?.time };
}

export function lineageOf(repository: Repository | undefined, applied: Revision | undefined): Lineage {
  if (!repository?.commit || !applied?.commit) return "unknown";
  const { commit } = repository;
  if (commit === applied.commit) return "same";
  const git = new GitReader(repository);
  if (ancestryOf(repository, commit).ancestors.includes(applied.commit)) return "ahead";
  if (git.isAncestor(applied.commit, commit)) return "ahead";
  if (applied.older.includes(abbreviated(commit))) return "behind";
  if (git.isAncestor(commit, applied.commit)) return "behind";
  return "unknown";
}

/** Whether the checkout and an applied commit have a recent ancestor in common. */
export function sharesHistory(repository: Repository, applied: Revision): boolean {
  if (!repository.commit) return false;
  return ancestryOf(repository, repository.commit).ancestors.some((each) => applied.older.includes(abbreviated(each)));
}
