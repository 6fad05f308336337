import { type Address, matchesGlob } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean, listOf } from "../core/words.ts";
import { isSibling } from "../engine/holders.ts";
import type { PlanOptions } from "../engine/plan.ts";
import type { ReadyPlan } from "../engine/step.ts";
import { addressesOf } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import { kindFor } from "../kinds/index.ts";
import { readHolds, writeHolds } from "../ledger/holds.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { type Holder, readOtherProjects } from "../ledger/other-projects.ts";
import { readOtherRegions } from "../ledger/other-regions.ts";
import { type LedgerId, labelOf } from "../ledger/storage.ts";
import { Client } from "../nomad/client.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { isDenied } from "../nomad/failure.ts";
import { withLock } from "./lock.ts";
import type { Session } from "./session.ts";

/** For each object that a run takes over, the ledgers that must give it up. */
export type Transfers = ReadonlyMap<Address, Holder[]>;

/** The objects of other projects that the globs match, whether or not this folder declares them. */
export async function findTransfers(
  { config, ledgerId }: Session,
  cluster: Cluster,
  globs: string[],
): Promise<Transfers> {
  const here = await readOtherProjects(cluster.client, ledgerId);
  const regions = await readOtherRegions(cluster, config, ledgerId);
  const elsewhere = regions.flatMap((each) => ("projects" in each ? [...each.projects.holders] : []));
  const transfers = new Map<Address, Holder[]>();
  for (const [address, holders] of [
    ...here.holders,
    ...elsewhere.filter(([each]) => kindFor(each)?.sync.isReplicated),
  ]) {
    const strangers = holders.filter(({ id }) => !isSibling(id, ledgerId));
    if (strangers.length === 0 || !globs.some((glob) => matchesGlob(glob, address))) continue;
    transfers.set(address, [...(transfers.get(address) ?? []), ...strangers]);
  }
  return transfers;
}

/**
 * Loads the folder as if the project owned those objects already. So it knows their pins and their secret fields, and
 * that a batch job has run. The ledger is changed in memory only. What the folder does not declare is left out again.
 */
export function loadTakingOver(
  ledger: Ledger,
  candidates: Transfers,
  globs: string[],
  load: () => Folder,
): { folder: Folder; transfers: Transfers } {
  const seeded = [...candidates].filter(([address]) => !ledger.get(address));
  for (const [address, [holder]] of seeded) ledger.set(address, holder?.entry);
  const folder = load();
  const declared = folder.objects().flatMap(addressesOf);
  const isDeclared = new Set(declared);
  for (const [address] of seeded) if (!isDeclared.has(address)) ledger.set(address, undefined);

  const unmatched = globs.find((glob) => !declared.some((address) => matchesGlob(glob, address)));
  if (unmatched !== undefined) {
    const message = `No object of this folder matches --take-over "${unmatched}".${didYouMean(unmatched, declared)}`;
    throw new HlxError("target-unmatched", message, { hint: "Copy its file here first." });
  }
  return { folder, transfers: new Map([...candidates].filter(([address]) => isDeclared.has(address))) };
}

/** Whatever is taken over is planned, even outside the run's targets. */
export function takingOver(options: PlanOptions, transfers: Transfers): PlanOptions {
  const names = (holders: Holder[]): string => listOf(holders.map(({ id }) => labelOf(id)));
  return {
    ...options,
    targets: options.targets && [...options.targets, ...transfers.keys()],
    takenOver: new Map([...transfers].map(([address, holders]) => [address, names(holders)])),
  };
}

/** Under --keep-going, an object with a broken file would leave a project that can repair it for one that cannot. */
export function requireAllPlanned(transfers: Transfers, { steps }: ReadyPlan): void {
  const planned = new Set(
    steps.filter(({ type }) => type === "adopt" || type === "write").map(({ address }) => address),
  );
  const unplanned = [...transfers.keys()].filter((address) => !planned.has(address));
  if (unplanned.length === 0) return;
  throw new HlxError("invalid", `${listOf(unplanned)} cannot be applied here, so nothing was taken over or changed.`, {
    hint: "Fix that first, or narrow --take-over.",
  });
}

/**
 * Takes the objects out of the other projects' ledgers, under their locks, and leaves a note in each. The note keeps
 * that project from claiming an object again while it still has the file. A kill after this leaves them unowned, and
 * the next run adopts them.
 */
export async function releaseFromOwners(session: Session, transfers: Transfers, lock: LockOptions): Promise<void> {
  const all = [...transfers].flatMap(([address, holders]) => holders.map((holder) => ({ address, holder })));
  const byLedger = Map.groupBy(all, ({ holder }) => JSON.stringify([holder.id, holder.region]));
  for (const moves of byLedger.values()) {
    const { id, region } = (moves[0] as (typeof moves)[number]).holder;
    const { settings, options } = session.client;
    const client = region === undefined ? session.client : new Client({ ...settings, region }, options);
    await withLock({ ...session, client, ledgerId: id }, lock, async () => {
      const theirs = await Ledger.open(client, id);
      const changed = moves.find(({ address, holder }) => theirs.get(address)?.digest !== holder.entry.digest);
      if (changed) {
        const message = `Project ${labelOf(id)} has changed ${changed.address} since the plan was made, so it was not taken over.`;
        throw new HlxError("conflict", message, { hint: "Run hlx again." });
      }
      const holds = await readHolds(client, theirs);
      const moved = Object.fromEntries(moves.map(({ address }) => [address, labelOf(session.ledgerId)]));
      await writeHolds(client, theirs, { ...holds, movedTo: { ...holds.movedTo, ...moved } });
      for (const { address } of moves) theirs.set(address, undefined);
      await theirs.save();
    }).catch((error: unknown) => {
      throw isDenied(error) ? cannotRelease(id, error) : error;
    });
  }
}

function cannotRelease(id: LedgerId, cause: unknown): HlxError {
  return new HlxError("permission-denied", `The token may not write the ledger of project ${labelOf(id)}.`, {
    hint: "--take-over changes both projects' ledgers. Run it once with a token that may, such as a management token.",
    cause,
  });
}
