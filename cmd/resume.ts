import type { Command } from "commander";
import { matchesGlob } from "../lib/core/address.ts";
import { changeSuspensions, type Suspension } from "../lib/ledger/suspensions.ts";
import { refuseOtherProject } from "../lib/project/ownership.ts";
import { liftHolds } from "../lib/release/holds.ts";
import { describeSuspension } from "../lib/render/status.ts";
import { addressAndDir } from "./shared/address-and-dir.ts";
import * as shared from "./shared/flags.ts";
import { stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const resume = shared.command(
    program,
    "resume [address] [dir]",
    "Let reconcile follow the files again, after a suspension or a rollback.",
    ["hlx resume job/default/db", "hlx resume ./cluster"],
  );
  shared.connectionFlags(shared.projectFlags(shared.lockFlag(resume))).action(run);
}

function run(first: string | undefined, second: string | undefined, flags: shared.SharedFlags): Promise<void> {
  const [glob = "*", dir] = addressAndDir(first, second);
  return shared.onLedger(dir, { ...flags, needsNoFolder: true }, async (session) => {
    await refuseOtherProject(session);
    const { client, ledgerId } = session;
    let before: Suspension[] = [];
    const stays = (suspension: Suspension): boolean => !matchesGlob(glob, suspension.glob);
    await changeSuspensions(client, ledgerId, (active) => {
      before = active;
      return active.filter(stays);
    });
    const lifted = await liftHolds(session, glob, shared.lockOptions("resume", flags));
    for (const address of lifted) stdout.say(`Resumed ${address}. The next reconcile follows its files.`);
    if (before.every(stays) && lifted.length === 0)
      stdout.say(glob === "*" ? "Nothing was suspended." : `There was no suspension of ${glob} itself.`);
    for (const each of before)
      stdout.say(
        stays(each) ? describeSuspension(each) : `Resumed ${each.glob === "*" ? "the whole project" : each.glob}.`,
      );
  });
}
