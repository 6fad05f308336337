import type { Command } from "commander";
import { decideCanary } from "../../lib/canary/decide.ts";
import { type Canary, type CanaryVerb, findCanary, ownedJob } from "../../lib/canary/find.ts";
import type { Folder } from "../../lib/folder/folder.ts";
import { Ledger } from "../../lib/ledger/ledger.ts";
import { Cluster } from "../../lib/nomad/cluster.ts";
import { refuseOtherProject } from "../../lib/project/ownership.ts";
import { pinsIn } from "../../lib/project/pins.ts";
import { loadFolder, type Session } from "../../lib/project/session.ts";
import { Progress } from "../../lib/render/progress.ts";
import { connectionFlags, folderFlags } from "./flags.ts";
import { type RunFlags, requestOf, runFlags, yesFlag } from "./interactive.ts";
import { interruptible } from "./interrupt.ts";
import { report, stderr } from "./output.ts";

export interface Chosen {
  canary: Canary;
  folder: Folder;
  ledger: Ledger;
}

export function canaryFlags(to: Command): Command {
  return connectionFlags(folderFlags(runFlags(yesFlag(to))));
}

/** An error in the folder is no obstacle: what is decided on is in the cluster already. */
export async function chooseCanary(session: Session, glob: string, verb: CanaryVerb): Promise<Chosen> {
  await refuseOtherProject(session);
  const ledger = await Ledger.open(session.client, session.ledgerId);
  const canary = await findCanary(new Cluster(session.client), ownedJob(glob, ledger), verb);
  return { canary, ledger, folder: loadFolder({ ...session, pins: pinsIn(ledger) }) };
}

/** Carries out the decision and shows its progress. Returns whether it succeeded. */
export async function decideInteractive(
  session: Session,
  verb: CanaryVerb,
  { canary, folder }: Chosen,
  flags: RunFlags,
): Promise<boolean> {
  const isLive = stderr.isTerminal && process.env.TERM !== "dumb" && !flags.debug;
  const progress = new Progress(stderr.write, stderr.style, isLive);
  const request = { ...requestOf(verb, flags), verb, approved: canary, folder, emit: progress.emit };
  const outcome = await interruptible(
    () => progress.note("Stopping. Nomad carries on with what it has been told."),
    (signal) => decideCanary(session, { ...request, signal }),
  ).finally(() => progress.close());
  if (outcome.stopped) report(outcome.stopped);
  return outcome.ok;
}
