import type { Command } from "commander";
import { forget } from "../lib/project/ownership.ts";
import * as shared from "./shared/flags.ts";
import { stderr, stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const command = shared.command(
    program,
    "forget <address> [dir]",
    "Give up owning an object, and leave it in the cluster.",
    ["hlx forget job/default/legacy", "hlx forget 'variable/apps/*' ./cluster"],
  );
  shared.connectionFlags(shared.projectFlags(shared.lockFlag(command))).action(run);
}

async function run(address: string, dir: string | undefined, flags: shared.SharedFlags): Promise<void> {
  const forgotten = await shared.onLedger(dir, flags, (session) =>
    forget(session, address, shared.lockOptions("forget", flags)),
  );
  for (const each of forgotten) stdout.say(`Forgot ${each}. It stays in the cluster.`);
  stderr.say("Remove its file too, or the next apply will adopt it again.");
}
