import type { Command } from "commander";
import { applyAttended, type RunFlags, runFlags, yesFlag } from "./shared/attended.ts";
import * as shared from "./shared/flags.ts";

export function define(program: Command): void {
  const apply = shared.command(
    program,
    "apply [dir]",
    "Make the cluster match the folder, and wait until it is healthy.",
    ["hlx apply ./cluster", "hlx apply --yes --env staging", "hlx apply --target job/default/web --detach"],
  );
  runFlags(yesFlag(apply).option("--detach", "do not wait for jobs to become healthy"));
  shared.connectionFlags(shared.folderFlags(shared.deleteVolumesFlag(shared.scopeFlags(apply)))).action(run);
}

async function run(dir: string | undefined, flags: RunFlags): Promise<void> {
  process.exitCode = await shared.inSession(dir, flags, (session) =>
    applyAttended(session, "apply", flags, shared.planOptions(flags)),
  );
}
