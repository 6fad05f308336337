import { relative } from "node:path";
import type { Address } from "../core/address.ts";
import { canonical, digestOf } from "../core/digest.ts";
import { commandLineAfter } from "../engine/pins.ts";
import { textOf } from "../folder/command-line.ts";
import { hasUncommittedEdits } from "../folder/version.ts";
import { kindFor } from "../kinds/index.ts";
import type { HistoryRecord } from "../ledger/history.ts";
import { whoAmI } from "../ledger/holder.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { dropOldReleases, type Release, readRelease, releaseNumbers, writeRelease } from "../ledger/releases.ts";
import { defaultNamespaceIn } from "../project/default-namespace.ts";
import type { Planned } from "../project/plan.ts";
import { lastApplied } from "../project/revision.ts";
import type { Session } from "../project/session.ts";
import { changedObjects } from "./changed-objects.ts";

/** The release that a run is part of. */
export interface OpenRelease {
  release: Release;
  /** False when the run carries on the latest release, as after a failure or a kill. */
  isNew: boolean;
}

/** What differs from one release to the next before it has run. */
export type ReleaseFacts = Pick<Release, "command" | "objects" | "request"> &
  Partial<Pick<Release, "commit" | "uncommitted" | "inputs" | "restores" | "path" | "namespace">> & {
    /** The job whose canary the run has promoted. */
    promoted?: Address;
  };

/** Records a plan as a release before any of it is carried out, so that even a killed run can be rolled back. */
export async function openReleaseOf(
  session: Session,
  planned: Planned,
  command: string,
): Promise<OpenRelease | undefined> {
  const { plan, folder, ledger, rollback } = planned;
  const objects = changedObjects(plan, ledger);
  if (!objects) return undefined;
  const inputs = inputsOf(planned);
  if (rollback) return openRelease(session, ledger, { command, inputs, ...rollback.asRelease(objects) });

  const { commit } = folder.config.repository ?? {};
  const { targets, destroy, promotes } = plan.context.options;
  const pins = plan.pins.map(({ name, value }) => `${name}=${value}`);
  return openRelease(session, ledger, {
    command,
    objects,
    inputs,
    commit,
    promoted: promotes,
    uncommitted: commit !== undefined && hasUncommittedEdits(folder),
    request: digestOf(folder.digest(), canonical({ targets, destroy, pins: [...new Set(pins)].sort() })),
  });
}

/** The caller holds the lock, and has not yet changed the ledger. */
export async function openRelease(
  session: Session,
  ledger: Ledger,
  { promoted, ...facts }: ReleaseFacts,
): Promise<OpenRelease> {
  const { client, config } = session;
  const [latestNumber = 0] = releaseNumbers(ledger);
  const latest = await readRelease(client, ledger, latestNumber);
  const goesOnFromCanary = promoted !== undefined && latest?.objects[promoted] !== undefined;
  if (latest && !latest.undone && (latest.request === facts.request || goesOnFromCanary)) {
    // What an object was before the release is what its first run saw.
    const release = { ...latest, objects: { ...facts.objects, ...latest.objects } };
    const hasMoreObjects = Object.keys(release.objects).length > Object.keys(latest.objects).length;
    if (hasMoreObjects) await writeRelease(client, ledger, release);
    return { release, isNew: false };
  }

  const release: Release = {
    release: latestNumber + 1,
    time: new Date().toISOString(),
    who: whoAmI(),
    result: "stopped",
    total: 0,
    changes: [],
    uncommitted: false,
    previousCommit: (await lastApplied(client, ledger))?.commit,
    path: config.repository && relative(config.repository.root, config.dir),
    namespace: defaultNamespaceIn(session).used,
    inputs: {},
    isComplete: false,
    ownedBefore: ledger.size,
    versions: {},
    ...facts,
  };
  await writeRelease(client, ledger, release);
  return { release, isNew: true };
}

/** Adds how the run ended. A run that carries a release on has a record of its own in the history. */
export async function closeRelease(
  { client }: Session,
  ledger: Ledger,
  { release, isNew }: OpenRelease,
  run: HistoryRecord,
  isComplete: boolean,
): Promise<void> {
  const { result, total, changes, undone } = run;
  const closed: Release = {
    ...release,
    ...(isNew && { result, total, changes }),
    undone,
    isComplete: isComplete || release.isComplete,
    versions: versionsIn(ledger),
  };
  if (canonical(closed) !== canonical(release)) await writeRelease(client, ledger, closed);
  await dropOldReleases(client, ledger);
}

function versionsIn(ledger: Ledger): Record<Address, number> {
  const versions = ledger.entries().flatMap(([address, entry]) => {
    const version = kindFor(address)?.sync.versions?.numberOf(entry);
    return version === undefined ? [] : [[address, version] as const];
  });
  return Object.fromEntries(versions);
}

/** Where jobs differ in an input's value, an override counts before a pin. */
function inputsOf({ plan, ledger }: Planned): Record<string, string> {
  const inputs = new Map(plan.pins.map(({ name, value }) => [name, value]));
  for (const address of [...plan.changes.map((change) => change.address), ...plan.unchanged]) {
    const desired = plan.context.objects.get(address);
    const { overrides = {} } = desired ? commandLineAfter(desired, ledger.get(address)) : {};
    for (const [name, stored] of Object.entries(overrides)) if (stored) inputs.set(name, textOf(stored));
  }
  return Object.fromEntries(inputs);
}
