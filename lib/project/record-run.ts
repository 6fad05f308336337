import type { Outcome, Result } from "../engine/events.ts";
import { appendHistory, type HistoryRecord } from "../ledger/history.ts";
import { whoAmI } from "../ledger/holder.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { closeRelease, type OpenRelease } from "../release/record.ts";
import type { Session } from "./session.ts";

export interface Run {
  command: string;
  ledger: Ledger;
  outcome: Outcome;
  /** The release that it is part of, and whether it has done all of that. */
  release?: OpenRelease & { isComplete: boolean };
}

/** Closes a run's release, and adds the run to the history if it has anything new to tell. */
export async function recordRun(session: Session, { command, ledger, outcome, release }: Run): Promise<void> {
  const results = [...outcome.results, ...(outcome.undoing?.results ?? [])];
  const made = release?.isNew ? release.release : undefined;
  const record: HistoryRecord = {
    time: new Date().toISOString(),
    who: whoAmI(),
    command,
    commit: release ? release.release.commit : session.config.repository?.commit,
    release: made?.release,
    uncommitted: made?.uncommitted,
    restores: release?.release.restores,
    undone: outcome.undoing && true,
    result: resultOf(outcome),
    total: results.length,
    changes: results.map(({ address, verb, type }) => ({ address, action: verb, result: type })),
  };
  const hasOnlyConfirmed = results.every(({ verb, type }) => verb === "check" && type !== "failed");
  try {
    if (release) await closeRelease(session, ledger, release, record, release.isComplete);
    if (hasOnlyConfirmed && !made) return;
    await appendHistory(session.client, ledger, record, (earlier) => made !== undefined || isNews(outcome, earlier));
  } catch (error) {
    // The run's own failure says more than the failure to write it down.
    if (outcome.ok) throw error;
  }
}

function resultOf({ stopped, ok }: Outcome): HistoryRecord["result"] {
  if (stopped) return "stopped";
  return ok ? "succeeded" : "failed";
}

/** From cron, one wait or failure that goes on would otherwise push every real change out of the history. */
function isNews({ results, written }: Outcome, earlier: HistoryRecord[]): boolean {
  if (written.size > 0) return true;
  const mentions = earlier.flatMap(({ changes }) => changes);
  // A long run lists only some of its steps, those that went wrong first.
  const isCutShort = (earlier[0]?.total ?? 0) > (earlier[0]?.changes.length ?? 0);
  const isKnown = ({ address, verb, type }: Result): boolean => {
    if (type === "done") return verb === "check";
    const last = mentions.find((mention) => mention.address === address);
    return last ? last.result === type : isCutShort;
  };
  return !results.every(isKnown);
}
