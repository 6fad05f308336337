import type { Command } from "commander";
import { unpin } from "../lib/project/pins.ts";
import * as shared from "./shared/flags.ts";
import { stderr, stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const command = shared
    .command(program, "unpin <name> [dir]", "Drop an input that `apply --pin` keeps in the cluster.", [
      "hlx unpin tag",
      "hlx unpin tag ./cluster --target job/default/web",
    ])
    .option("--target <glob>", "only from these jobs; repeats", shared.repeated);
  shared.connectionFlags(shared.projectFlags(shared.lockFlag(command))).action(run);
}

async function run(name: string, dir: string | undefined, flags: shared.SharedFlags): Promise<void> {
  const jobs = await shared.onLedger(dir, flags, (session) =>
    unpin(session, name, flags.target ?? [], shared.lockOptions("unpin", flags)),
  );
  for (const address of jobs) stdout.say(`Unpinned ${name} from ${address}.`);
  stderr.say("The next apply or reconcile takes it from the files.");
}
