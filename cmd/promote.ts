import type { Command } from "commander";
import { heldBackBy, sequelOf } from "../lib/canary/held-back.ts";
import { hasErrors } from "../lib/core/finding.ts";
import { planProject } from "../lib/project/plan.ts";
import type { Session } from "../lib/project/session.ts";
import { renderPromotion } from "../lib/render/canary.ts";
import { canaryFlags, chooseCanary, decideInteractive } from "./shared/canary.ts";
import * as shared from "./shared/flags.ts";
import { applyInteractive, confirm, type RunFlags } from "./shared/interactive.ts";
import { EXIT, stderr, stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const command = shared.command(
    program,
    "promote <address> [dir]",
    "Promote a job's canary, wait for the rollout, and go on to what it held back.",
    ["hlx promote job/default/web", "hlx promote job/default/web ./cluster --env prod --yes"],
  );
  canaryFlags(command).action(async (glob: string, dir: string | undefined, flags: RunFlags) => {
    process.exitCode = await shared.onLedger(dir, flags, (session) => run(session, glob, flags));
  });
}

async function run(session: Session, glob: string, flags: RunFlags): Promise<number> {
  const chosen = await chooseCanary(session, glob, "promote");
  const { address } = chosen.canary;
  const options = { promotes: address };
  const preview = await planProject(session, options);
  const held = heldBackBy(address, preview.plan);
  let sequel = sequelOf(address, held, preview);
  // With --yes nobody reads the changes now, and they are shown when they are made.
  stdout.lines(renderPromotion(chosen.canary, flags.yes ? undefined : sequel.plan, stdout.style));
  if (!flags.yes) await confirm(false, "Promote it?");
  if (!(await decideInteractive(session, "promote", chosen, flags))) return EXIT.failed;

  const { changes, kept } = sequel.plan;
  const approved = new Set([...changes, ...kept].map((each) => each.address));
  let exitCode: number = EXIT.done;
  if (approved.size > 0 && !hasErrors(preview.plan.findings)) {
    exitCode = await applyInteractive(session, "promote", flags, options, {
      narrow(planned) {
        sequel = sequelOf(address, held, planned);
        return sequel.plan;
      },
      isExpected: (change) => approved.has(change.address) && !change.destroysData,
    });
  }
  if (sequel.left.length === 0) return exitCode;
  for (const sentence of sequel.left) stderr.say(sentence);
  stderr.say("Run `hlx apply`, with the inputs that it needs, to do the rest.");
  return EXIT.failed;
}
