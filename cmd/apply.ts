import type { Command } from "commander";
import { HlxError } from "../lib/core/error.ts";
import type { Session } from "../lib/project/session.ts";
import * as shared from "./shared/flags.ts";
import { applyInteractive, atomicFlag, type RunFlags, runFlags, yesFlag } from "./shared/interactive.ts";
import { type EnvEnding, forEachEnv, refuseInRollout } from "./shared/rollout.ts";

interface Flags extends RunFlags {
  plan?: string;
  pin?: boolean;
}

export function define(program: Command): void {
  const apply = shared.command(
    program,
    "apply [dir]",
    "Make the cluster match the folder, and wait until it is healthy.",
    ["hlx apply ./cluster", "hlx apply --yes --env staging,prod", "hlx apply ./cluster --plan reviewed.plan"],
  );
  atomicFlag(yesFlag(apply))
    .option("--plan <file>", "do exactly what `hlx plan --out` saved, without asking")
    .option("--pin", "keep the inputs of --var and --var-file in the cluster, for later runs")
    .option("--detach", "do not wait for jobs to become healthy");
  shared.deleteVolumesFlag(shared.takeOverFlag(shared.replaceFlag(shared.scopeFlags(runFlags(apply)))));
  shared.connectionFlags(shared.folderFlags(apply)).action(run);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  if (flags.pin && !flags.var && !flags.varFile) {
    throw new HlxError("bad-flag", "--pin has nothing to pin.", {
      hint: "Give the input too, as in --var tag=v2 --pin. NOMAD_VAR_* is never pinned.",
    });
  }
  refuseInRollout(flags, "--plan", flags.plan);
  process.exitCode = await forEachEnv(dir, flags, (forEnv) =>
    shared.inSession(dir, forEnv, (session) => applyTo(session, forEnv)),
  );
}

async function applyTo(session: Session, flags: Flags): Promise<EnvEnding> {
  const options = shared.planOptions(flags);
  if (flags.plan) return { exitCode: await applySavedPlan(session, flags.plan, flags) };
  let unproven: string | undefined;
  const exitCode = await applyInteractive(session, "apply", flags, options, {
    onApplied({ outcome }) {
      if (outcome.results.some(({ type }) => type === "paused")) unproven = "waits for a person";
    },
  });
  return { exitCode, unproven };
}

async function applySavedPlan(session: Session, file: string, flags: Flags): Promise<number> {
  const { readSavedPlan, optionsOf, holdToSaved, refuseOtherCluster } = await import("../lib/project/saved-plan.ts");
  const saved = readSavedPlan(file);
  await refuseOtherCluster(saved, session.client);
  return applyInteractive(session, "apply", { ...flags, yes: true }, optionsOf(saved, shared.planOptions(flags)), {
    narrow: (planned) => holdToSaved(saved, planned),
  });
}
