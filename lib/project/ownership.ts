import { type Address, matchesGlob } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { withLock } from "./lock.ts";
import type { Session } from "./session.ts";

/** Drops the matching objects from the ledger, and leaves them in the cluster. */
export function forget(session: Session, glob: string, lock: LockOptions): Promise<Address[]> {
  return withLock(session, lock, async () => {
    const ledger = await Ledger.open(session.client, session.ledgerId);
    const owned = ledger.addresses();
    const matches = ledger.get(glob) ? [glob] : owned.filter((address) => matchesGlob(glob, address));
    if (matches.length === 0) {
      throw new HlxError(
        "not-owned",
        `Project ${session.config.project} owns nothing that matches "${glob}".${didYouMean(glob, owned)}`,
        {
          hint: "`hlx status` lists what it owns.",
        },
      );
    }
    for (const address of matches) ledger.set(address, undefined);
    await ledger.save();
    return matches;
  });
}

/** Replaces the damaged parts of the ledger with empty ones, and returns what was wrong. */
export function repairLedger(session: Session, lock: LockOptions): Promise<string[]> {
  return withLock(session, lock, async () => {
    const ledger = await Ledger.salvage(session.client, session.ledgerId);
    if (ledger.damage.length > 0) await ledger.save();
    return ledger.damage;
  });
}
