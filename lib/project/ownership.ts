import { type Address, matchesGlob } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { withLock } from "./lock.ts";
import { refuseOtherFolder } from "./origin.ts";
import { loadFolder, type Session } from "./session.ts";

/** Drops the matching objects from the ledger, and leaves them in the cluster. */
export function forget(session: Session, glob: string, lock: LockOptions): Promise<Address[]> {
  return withLock(session, lock, async () => {
    const ledger = await Ledger.open(session.client, session.ledgerId);
    await refuseOtherFolder(session.client, loadFolder(session), ledger);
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
    await refuseOtherProject(session);
    const ledger = await Ledger.salvage(session.client, session.ledgerId);
    if (ledger.damage.length > 0) await ledger.save();
    return ledger.damage;
  });
}

/**
 * For a command that changes how a project is run, but not what it owns. Someone who names the project with
 * `--project` may be in any folder. The ledger may be damaged, since such a command can be the remedy.
 */
export async function refuseOtherProject(session: Session): Promise<void> {
  if (session.flags.project !== undefined) return;
  const ledger = await Ledger.salvage(session.client, session.ledgerId);
  const hint = `Run it in that project's folder, or pass --project ${session.config.project}.`;
  await refuseOtherFolder(session.client, loadFolder(session), ledger, hint);
}
