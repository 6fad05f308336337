import { formatTime } from "../core/duration.ts";
import type { Folder } from "../folder/folder.ts";
import { contentDigest, hasUncommittedEdits, lastTouched } from "../folder/version.ts";
import { readHistory } from "../ledger/history.ts";
import { whoAmI } from "../ledger/holder.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { checkoutId } from "../ledger/origin.ts";
import { abbreviated, isCommitId, type Revision } from "../ledger/revision.ts";
import type { Client } from "../nomad/client.ts";
import { ancestryOf, lineageOf } from "./lineage.ts";

const MOST_OLDER_COMMITS = 200;

/** What the project was last applied from. A ledger that does not record it has the commits in its history. */
export async function lastApplied(client: Client, ledger: Ledger): Promise<Revision | undefined> {
  if (ledger.revision || ledger.size === 0) return ledger.revision;
  const [last, ...earlier] = (await readHistory(client, ledger)).records;
  if (!last || !isCommitId(last.commit)) return undefined;
  const { commit, who, time } = last;
  const older = earlier.flatMap((record) => (isCommitId(record.commit) ? abbreviated(record.commit) : []));
  return { commit, who, time, older, uncommitted: false, content: "", checkout: "" };
}

/** Says what was applied from a later state than this folder's, if anything was. */
export async function findNewerApply(
  client: Client,
  folder: Folder,
  ledger: Ledger,
): Promise<{ message: string; hint: string } | undefined> {
  const applied = await lastApplied(client, ledger);
  if (!applied?.commit || !isBehind(folder, ledger, applied)) return undefined;
  const { commit } = folder.config.repository ?? {};
  const what = `${applied.uncommitted ? "uncommitted edits to " : ""}commit ${abbreviated(applied.commit)}`;
  const when = formatTime(applied.time);
  const goBack = "To go back to this folder's state on purpose, run `hlx apply` here.";
  const message = `${applied.who} applied ${what} at ${when}.`;
  if (commit === applied.commit) {
    return {
      message: `${message} This folder lacks those edits.`,
      hint: `Have them committed, then pull. ${goBack}`,
    };
  }
  const here = commit ? `is at commit ${abbreviated(commit)}, which is older` : "differs, and has not changed since";
  return { message: `${message} This folder ${here}.`, hint: `Bring the folder up to date. ${goBack}` };
}

/**
 * Notes in the ledger what this run applies; the ledger's next save stores it. The record moves back only with
 * `mayGoBack`, so that a run from an old folder, which leaves newer work in place, does not erase the trace of it.
 * Returns whether this folder is now the one on record.
 */
export async function recordRevision(
  client: Client,
  folder: Folder,
  ledger: Ledger,
  mayGoBack: boolean,
): Promise<boolean> {
  const applied = await lastApplied(client, ledger);
  const behind = applied !== undefined && isBehind(folder, ledger, applied);
  if (behind && !mayGoBack) {
    ledger.revision = applied;
    return false;
  }
  // Going back to an older commit starts afresh, or the newer commits would count as older than this one.
  const goesBackToCommit = behind && folder.config.repository?.commit !== undefined;
  const revision = revisionOf(folder, goesBackToCommit ? undefined : applied);
  // The record stays with whoever first applied this state, since only that checkout may take its edits back.
  const isRepeat = revision.commit === applied?.commit && revision.content === applied?.content;
  ledger.revision = isRepeat ? applied : revision;
  return true;
}

function isBehind(folder: Folder, ledger: Ledger, applied: Revision): boolean {
  const { repository, dir } = folder.config;
  // With no commit on record, copies of a folder cannot be put in order.
  if (!applied.commit) return false;
  const differsFromOtherCheckout = (): boolean =>
    applied.checkout !== checkoutId(dir) && applied.content !== contentDigest(folder);

  if (!repository?.commit) {
    if (applied.content === "" || !differsFromOtherCheckout()) return false;
    const ownedFiles = ledger.entries().map(([, { file }]) => file);
    return lastTouched(folder, ownedFiles) < Date.parse(applied.time);
  }
  switch (lineageOf(repository, applied)) {
    case "same":
      return applied.uncommitted && differsFromOtherCheckout();
    case "ahead":
      return false;
    case "behind":
      return true;
    case "unknown": {
      // After a squash or a force-push, and between shallow clones, only the committers' clocks are left.
      const { committedAt } = ancestryOf(repository, repository.commit);
      const appliedAt = applied.committedAt ?? ancestryOf(repository, applied.commit).committedAt;
      return committedAt !== undefined && appliedAt !== undefined && committedAt < appliedAt;
    }
  }
}

/** The folder as it stands. `previous` is the revision that it follows, if it follows one. */
function revisionOf(folder: Folder, previous: Revision | undefined): Revision {
  const { repository, dir } = folder.config;
  const now = new Date();
  const state = {
    uncommitted: hasUncommittedEdits(folder),
    content: contentDigest(folder),
    checkout: checkoutId(dir),
    who: whoAmI(),
    time: now.toISOString(),
  };
  if (!repository?.commit) return { older: [], ...previous, ...state };

  const { commit } = repository;
  const { ancestors, committedAt } = ancestryOf(repository, commit);
  const superseded = previous?.commit ? [abbreviated(previous.commit), ...previous.older] : [];
  const older = new Set([...ancestors.map(abbreviated).slice(0, MOST_OLDER_COMMITS / 2), ...superseded]);
  older.delete(abbreviated(commit));
  return {
    ...state,
    commit,
    // A commit from a clock that runs fast must not outrank all that is committed after it.
    committedAt: committedAt && Math.min(committedAt, Math.floor(now.getTime() / 1000)),
    older: [...older].slice(0, MOST_OLDER_COMMITS),
  };
}
