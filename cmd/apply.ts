import type { Command } from "commander";
import { HlxError } from "../lib/core/error.ts";
import * as shared from "./shared/flags.ts";
import { applyInteractive, atomicFlag, type RunFlags, runFlags, yesFlag } from "./shared/interactive.ts";

interface Flags extends RunFlags {
  plan?: string;
  pin?: boolean;
}

export function define(program: Command): void {
  const apply = shared.command(
    program,
    "apply [dir]",
    "Make the cluster match the folder, and wait until it is healthy.",
    ["hlx apply ./cluster", "hlx apply --yes --env staging", "hlx apply ./cluster --plan reviewed.plan"],
  );
  atomicFlag(yesFlag(apply))
    .option("--plan <file>", "do exactly what `hlx plan --out` saved, without asking")
    .option("--pin", "keep the inputs of --var and --var-file in the cluster, for later runs")
    .option("--detach", "do not wait for jobs to become healthy");
  shared.deleteVolumesFlag(shared.replaceFlag(shared.scopeFlags(runFlags(apply))));
  shared.connectionFlags(shared.folderFlags(apply)).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  if (flags.pin && !flags.var && !flags.varFile) {
    throw new HlxError("bad-flag", "--pin has nothing to pin.", {
      hint: "Give the input too, as in --var tag=v2 --pin. NOMAD_VAR_* is never pinned.",
    });
  }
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
