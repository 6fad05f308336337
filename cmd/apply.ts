import type { Command } from "commander";
import * as shared from "./shared/flags.ts";
import { applyInteractive, type RunFlags, runFlags, yesFlag } from "./shared/interactive.ts";

interface Flags extends RunFlags {
  plan?: string;
}

export function define(program: Command): void {
  const apply = shared.command(
    program,
    "apply [dir]",
    "Make the cluster match the folder, and wait until it is healthy.",
    ["hlx apply ./cluster", "hlx apply --yes --env staging", "hlx apply ./cluster --plan reviewed.plan"],
  );
  yesFlag(apply)
    .option("--plan <file>", "do exactly what `hlx plan --out` saved, without asking")
    .option("--detach", "do not wait for jobs to become healthy");
  shared.deleteVolumesFlag(shared.replaceFlag(shared.scopeFlags(runFlags(apply))));
  shared.connectionFlags(shared.folderFlags(apply)).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  const options = shared.planOptions(flags);
  process.exitCode = await shared.inSession(dir, flags, async (session) => {
    if (!flags.plan) return applyInteractive(session, "apply", flags, options);
    const { readSavedPlan, optionsOf, holdToSaved, refuseOtherCluster } = await import("../lib/project/saved-plan.ts");
    const saved = readSavedPlan(flags.plan);
    await refuseOtherCluster(saved, session.client);
    return applyInteractive(session, "apply", { ...flags, yes: true }, optionsOf(saved, options), {
      narrow: (planned) => holdToSaved(saved, planned),
    });
  });
}
