import type { Command } from "commander";
import { matchesGlob } from "../lib/core/address.ts";
import { HlxError } from "../lib/core/error.ts";
import { didYouMean } from "../lib/core/words.ts";
import { whoAmI } from "../lib/ledger/holder.ts";
import { Ledger } from "../lib/ledger/ledger.ts";
import { changeSuspensions, type Suspension } from "../lib/ledger/suspensions.ts";
import { refuseOtherProject } from "../lib/project/ownership.ts";
import { loadFolder } from "../lib/project/session.ts";
import { describeSuspension } from "../lib/render/status.ts";
import { addressAndDir } from "./shared/address-and-dir.ts";
import * as shared from "./shared/flags.ts";
import { stdout } from "./shared/output.ts";

interface Flags extends shared.SharedFlags {
  for?: number;
  reason?: string;
}

export function define(program: Command): void {
  const suspend = shared
    .command(program, "suspend [address] [dir]", "Have reconcile leave an object, or the whole project, alone.", [
      "hlx suspend job/default/db --for 2h --reason 'restoring a backup'",
      "hlx suspend ./cluster --for 30m",
    ])
    .option("--for <duration>", "resume by itself after this long", shared.duration)
    .option("--reason <text>", "shown by status");
  shared.connectionFlags(shared.projectFlags(suspend)).action(run);
}

function run(first: string | undefined, second: string | undefined, flags: Flags): Promise<void> {
  const [glob = "*", dir] = addressAndDir(first, second);
  return shared.onLedger(dir, flags, async (session) => {
    await refuseOtherProject(session);
    const { client, ledgerId, config } = session;
    const owned = (await Ledger.open(client, ledgerId)).addresses();
    // A typo here would leave someone believing that their work is safe from reconcile.
    const declared = owned.length > 0 ? loadFolder(session).objects() : [];
    const known = [...owned, ...declared.map(({ address }) => address)];
    if (!known.some((address) => matchesGlob(glob, address))) {
      const what = glob === "*" ? "nothing in this cluster" : `nothing that matches "${glob}"`;
      throw new HlxError("not-owned", `Project ${config.project} owns ${what}.${didYouMean(glob, known)}`, {
        hint: "Run it in the project's folder, or pass --project. `hlx status` lists the addresses.",
      });
    }
    const now = Date.now();
    const until = flags.for === undefined ? undefined : new Date(now + flags.for).toISOString();
    const suspension: Suspension = {
      glob,
      who: whoAmI(),
      since: new Date(now).toISOString(),
      until,
      reason: flags.reason?.slice(0, 500),
    };
    await changeSuspensions(client, ledgerId, (active) => [...active.filter((each) => each.glob !== glob), suspension]);
    stdout.say(describeSuspension(suspension));
  });
}
