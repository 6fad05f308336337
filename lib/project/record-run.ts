import type { Outcome, Result } from "../engine/events.ts";
import { appendHistory, type HistoryRecord } from "../ledger/history.ts";
import { whoAmI } from "../ledger/holder.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Session } from "./session.ts";

/** Adds a run to the history, if it has anything new to tell. */
export async function recordRun(session: Session, command: string, ledger: Ledger, outcome: Outcome): Promise<void> {
  const { results } = outcome;
  if (results.every(({ verb, type }) => verb === "check" && type !== "failed")) return;
  const record: HistoryRecord = {
    time: new Date().toISOString(),
    who: whoAmI(),
    command,
    commit: session.config.repository?.commit,
    result: resultOf(outcome),
    total: results.length,
    changes: results.map(({ address, verb, type }) => ({ address, action: verb, result: type })),
  };
  try {
    await appendHistory(session.client, ledger, record, (earlier) => isNews(outcome, earlier));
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
