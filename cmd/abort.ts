import type { Command } from "commander";
import { listOf } from "../lib/core/words.ts";
import type { Session } from "../lib/project/session.ts";
import { renderAbort } from "../lib/render/canary.ts";
import { canaryFlags, chooseCanary, decideInteractive } from "./shared/canary.ts";
import * as shared from "./shared/flags.ts";
import { confirm, type RunFlags } from "./shared/interactive.ts";
import { EXIT, stderr, stdout } from "./shared/output.ts";

export function define(program: Command): void {
  const command = shared.command(
    program,
    "abort <address> [dir]",
    "Fail a job's canary, and leave the old version serving.",
    ["hlx abort job/default/web", "hlx abort job/default/web ./cluster --env prod --yes"],
  );
  canaryFlags(command).action(async (glob: string, dir: string | undefined, flags: RunFlags) => {
    process.exitCode = await shared.onLedger(dir, flags, (session) => run(session, glob, flags));
  });
}

async function run(session: Session, glob: string, flags: RunFlags): Promise<number> {
  const chosen = await chooseCanary(session, glob, "abort");
  stdout.lines(renderAbort(chosen.canary, stdout.style));
  if (!flags.yes) await confirm(false, "Abort it?");
  if (!(await decideInteractive(session, "abort", chosen, flags))) return EXIT.failed;

  stderr.say(
    "`hlx reconcile` does not submit that version again. A change to its files does, and so does `hlx apply`.",
  );
  const pins = Object.keys(chosen.ledger.get(chosen.canary.address)?.pins ?? {});
  if (pins.length > 0) stderr.say(`It keeps its pin of ${listOf(pins)}. \`hlx unpin\` drops one.`);
  return EXIT.done;
}
