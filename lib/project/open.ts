import { replayedInputs } from "../canary/replay.ts";
import { early } from "../core/concurrency.ts";
import type { PlanOptions } from "../engine/plan.ts";
import type { Folder } from "../folder/folder.ts";
import { type CacheAccess, LoadCache } from "../folder/load-cache.ts";
import { readAhead } from "../folder/read-ahead.ts";
import { KINDS } from "../kinds/index.ts";
import { type Holds, readHolds } from "../ledger/holds.ts";
import { Ledger } from "../ledger/ledger.ts";
import { listJobs } from "../nomad/api/jobs.ts";
import { listVariables } from "../nomad/api/variables.ts";
import { Cluster } from "../nomad/cluster.ts";
import { pinsIn } from "./pins.ts";
import { loadFolder, type Session } from "./session.ts";
import { findTransfers, loadTakingOver, type Transfers } from "./take-over.ts";

/** All that a plan starts from. */
export interface OpenProject {
  cluster: Cluster;
  ledger: Ledger;
  /** What reconcile must leave alone. */
  holds: Holds;
  folder: Folder;
  /** With `--take-over`: what other projects must give up before the plan is carried out. */
  transfers?: Transfers;
  /** The session with the pins that the folder was loaded with. */
  pinned: Session;
}

/** Reads the ledger and the folder side by side, and has Nomad start on the lists that nearly every plan needs. */
export async function openProject(session: Session, asked: PlanOptions, access: CacheAccess): Promise<OpenProject> {
  const cluster = new Cluster(session.client);
  const identity = cluster.identity();
  const opening = early(Ledger.open(session.client, session.ledgerId));
  void listJobs(cluster);
  void listVariables(cluster);
  const reading = readAhead(session.config, KINDS);
  await identity;
  // A full plan needs the text of every job, which the cache does not hold.
  const cache = asked.full ? undefined : LoadCache.of(session.config, access);
  const ledger = await opening;
  const holds = await readHolds(session.client, ledger);
  const ahead = await reading;

  const { promotes, takeOver = [] } = asked;
  const withPins = (): Session => ({ ...session, pins: promotes ? replayedInputs(ledger, promotes) : pinsIn(ledger) });
  if (takeOver.length === 0) {
    const pinned = withPins();
    return { cluster, ledger, holds, pinned, folder: loadFolder(pinned, { cache, ahead }) };
  }
  // An object that is taken over brings its pins into the ledger.
  const candidates = await findTransfers(session, cluster, takeOver);
  const { folder, transfers } = loadTakingOver(ledger, candidates, takeOver, () => loadFolder(withPins()));
  return { cluster, ledger, holds, pinned: withPins(), folder, transfers };
}
