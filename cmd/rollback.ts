import { type Command, InvalidArgumentError } from "commander";
import { planRollback } from "../lib/release/rollback.ts";
import * as shared from "./shared/flags.ts";
import { applyInteractive, type RunFlags, runFlags, yesFlag } from "./shared/interactive.ts";

interface Flags extends RunFlags {
  to?: number;
}

export function define(program: Command): void {
  const rollback = shared.command(
    program,
    "rollback [dir]",
    "Return to the release before the latest, or to any other.",
    [
      "hlx rollback ./cluster",
      "hlx rollback --to 41 --target job/default/web",
      "hlx rollback --project shop --keep-going",
    ],
  );
  yesFlag(rollback)
    .option("--to <release>", "the release's number, from `hlx history`", releaseNumber)
    .option("--keep-going", "go on although some objects cannot be restored; exits 1")
    .option("--detach", "do not wait for jobs to become healthy");
  shared.connectionFlags(shared.folderFlags(runFlags(shared.targetFlag(rollback)))).action(run);
}

function releaseNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Write a release's number, such as 3.");
  return Number(text);
}

async function run(dir: string | undefined, flags: Flags): Promise<void> {
  let { to } = flags;
  process.exitCode = await shared.inSession(dir, { ...flags, needsNoFolder: true }, (session) =>
    applyInteractive(session, "rollback", flags, shared.planOptions(flags), {
      async plan(options) {
        const planned = await planRollback(session, to, options);
        // A run can plan more than once, and by then there may be a newer release, even its own.
        to = planned.rollback?.target.number;
        return planned;
      },
    }),
  );
}
