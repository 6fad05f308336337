import type { Scoped } from "../core/address.ts";
import { Lock, type LockOptions } from "../ledger/lock.ts";
import { placeOfPart } from "../ledger/storage.ts";
import type { Session } from "./session.ts";

export function lockPlace({ ledgerId }: Session): Scoped {
  return placeOfPart(ledgerId, "lock");
}

/** Runs `work` under the project's lock. Its signal aborts if the lock is lost. */
export async function withLock<T>(
  session: Session,
  options: LockOptions,
  work: (lost: AbortSignal) => Promise<T>,
): Promise<T> {
  const lock = await Lock.acquire(session.client, lockPlace(session), options);
  try {
    return await work(lock.lost.signal);
  } finally {
    await lock.release();
  }
}
