import type { Command } from "commander";
import * as shared from "./shared/flags.ts";
import { applyInteractive, type RunFlags, runFlags, yesFlag } from "./shared/interactive.ts";

export function define(program: Command): void {
  const destroy = shared.command(
    program,
    "destroy [dir]",
    "Purge all that the project owns, in reverse order. Volume data stays.",
    ["hlx destroy ./cluster", "hlx destroy --yes --delete-volumes"],
  );
  shared.deleteVolumesFlag(shared.targetFlag(runFlags(yesFlag(destroy))));
  shared.connectionFlags(shared.folderFlags(destroy)).action(run);
}

async function run(dir: string | undefined, flags: RunFlags): Promise<void> {
  const options = { ...shared.planOptions(flags), destroy: true };
  process.exitCode = await shared.inSession(dir, flags, (session) =>
    applyInteractive(session, "destroy", flags, options),
  );
}
