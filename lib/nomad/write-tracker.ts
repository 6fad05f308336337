import { AsyncLocalStorage } from "node:async_hooks";
import { NomadError } from "./failure.ts";

/** What one piece of work has done to the cluster, over however many requests and retries it took. */
export interface WriteTracker {
  /** False only while every write so far was surely turned away. */
  mayHaveWritten: boolean;
}

const current = new AsyncLocalStorage<WriteTracker>();

/** Runs `work`, and notes in `tracker` the writes that it causes. */
export function trackingWrites<T>(tracker: WriteTracker, work: () => Promise<T>): Promise<T> {
  return current.run(tracker, work);
}

/** Notes how one attempt at a write ends. */
export async function noteWrite<T>(attempt: Promise<T>): Promise<T> {
  const tracker = current.getStore() ?? { mayHaveWritten: false };
  try {
    const reply = await attempt;
    tracker.mayHaveWritten = true;
    return reply;
  } catch (error) {
    if (!wasTurnedAway(error)) tracker.mayHaveWritten = true;
    throw error;
  }
}

/** Most 500s are refusals too, but some come after the work was done, and a proxy's may come at any time. */
function wasTurnedAway(error: unknown): boolean {
  if (!(error instanceof NomadError)) return false;
  const isRefusal = (error.status >= 400 && error.status < 500) || error.code === "permission-denied";
  return isRefusal || error.retry === "safe" || /Enforcing job modify index/.test(error.said);
}
