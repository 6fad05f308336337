import type { Command } from "commander";
import { listOf } from "../lib/core/words.ts";
import { repairLedger } from "../lib/project/ownership.ts";
import * as shared from "./shared/flags.ts";
import { stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const repair = shared.command(
    program,
    "repair-ledger [dir]",
    "Drop the damaged parts of the ledger. It touches no object.",
    ["hlx repair-ledger ./cluster && hlx apply ./cluster"],
  );
  shared.connectionFlags(shared.projectFlags(shared.lockFlag(repair))).action(run);
}

async function run(dir: string | undefined, flags: shared.SharedFlags): Promise<void> {
  const damage = await shared.onLedger(dir, flags, (session) =>
    repairLedger(session, shared.lockOptions("repair-ledger", flags)),
  );
  if (damage.length === 0) return stdout.say("The ledger is sound.");
  stdout.say(`Repaired: ${listOf(damage)}.`);
  stdout.say(
    "Run `hlx apply` to adopt the folder's objects again. An object that was recorded there and has no file stays in the cluster, unowned.",
  );
}
