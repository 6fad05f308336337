import type { Command } from "commander";
import { describeHolder } from "../lib/ledger/holder.ts";
import { breakLock, readLock } from "../lib/ledger/lock.ts";
import { lockPlace } from "../lib/project/lock.ts";
import { refuseOtherProject } from "../lib/project/ownership.ts";
import * as shared from "./shared/flags.ts";
import { stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const unlock = shared.command(program, "unlock [dir]", "Break the project's lock. A run that still holds it stops.", [
    "hlx unlock ./cluster",
  ]);
  shared.connectionFlags(shared.projectFlags(unlock)).action(run);
}

function run(dir: string | undefined, flags: shared.SharedFlags): Promise<void> {
  return shared.onLedger(dir, flags, async (session) => {
    await refuseOtherProject(session);
    const state = await readLock(session.client, lockPlace(session));
    if (state) await breakLock(session.client, lockPlace(session), state);
    stdout.say(state ? `Broke the lock of ${describeHolder(state.items)}.` : "Nobody holds the lock.");
  });
}
