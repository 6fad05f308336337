import { type Address, matchesGlob } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import { listOf } from "../core/words.ts";
import { NO_FILE } from "../engine/graph.ts";
import { commandLineOf } from "../folder/command-line.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import { kindFor } from "../kinds/index.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { ObjectState, ReleasedObject } from "../ledger/releases.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { pinsIn } from "../project/pins.ts";
import type { Session } from "../project/session.ts";
import { stateOf } from "./changed-objects.ts";
import { type FoundObject, Sources } from "./sources.ts";
import type { Target } from "./target.ts";

/** What a rollback does about one object. */
export type Fate =
  /** It is compared with `found`, and written if it differs. */
  | { type: "restore"; found: FoundObject }
  /** It was added since the target. */
  | { type: "purge" }
  /** It is as it was at the target, or nobody has changed it since. */
  | { type: "unchanged" }
  /** It differs, and stays so on purpose. `why` is a sentence. */
  | { type: "leave"; why: string }
  /** It runs once and is not targeted, so only its pins go back. */
  | { type: "not-rerun" }
  | { type: "unrestorable"; why: string };

export interface Restoration {
  /** For each object that has changed since the target. */
  fates: Map<Address, Fate>;
  /** What the plan is made from: the restored objects, and a stand-in for each that stays as it is. */
  objects: FoundObject[];
}

export interface RestorationInput {
  session: Session;
  cluster: Cluster;
  ledger: Ledger;
  target: Target;
  /** The globs of `--target`. */
  globs: string[];
  /** A folder with no objects, which listing a kind takes. */
  emptyFolder: Folder;
}

/** Works out what each object should be to return to the target, and where that can be had from. */
export async function findRestoration(input: RestorationInput): Promise<Restoration> {
  const { session, ledger, target } = input;
  const states = statesAt(target, ledger);
  const sources = new Sources(session, target, states, pinsIn(ledger).marks);
  const fates = new Map<Address, Fate>();
  await mapLimited([...target.objects], MAX_CONNECTIONS, async ([address, released]) => {
    fates.set(address, await fateOf(address, released, sources, input));
  });
  for (const [address, fate] of prematureRedeploys(fates, input)) fates.set(address, fate);

  const objects: FoundObject[] = [];
  for (const address of new Set([...ledger.addresses(), ...fates.keys()])) {
    const fate = fates.get(address);
    const entry = ledger.get(address);
    if (fate?.type === "restore") objects.push(asApplied(fate.found, states.get(address) as ObjectState));
    else if (entry && fate?.type !== "purge") {
      const found = await sources.findAtHand(address, entry);
      objects.push(found ? asApplied(found, entry) : { object: standIn(address, entry) });
    }
  }
  return { fates, objects: withDeliveries(objects) };
}

/**
 * A job that differs only in what its `redeploy_on` names must wait for what it reads. Redeployed now, it would take the
 * bad value again, and nothing would be left to redeploy it once a later run has restored the good one.
 */
function prematureRedeploys(fates: Map<Address, Fate>, { ledger, target }: RestorationInput): [Address, Fate][] {
  return [...fates].flatMap(([address, { type }]): [Address, Fate][] => {
    const before = target.objects.get(address)?.before;
    const entry = ledger.get(address);
    if (type !== "restore" || !before?.ownDigest || before.ownDigest !== entry?.ownDigest) return [];
    const missing = before.after?.filter((needed) => fates.get(needed)?.type === "unrestorable") ?? [];
    if (before.digest === entry.digest || missing.length === 0) return [];
    return [[address, { type: "unrestorable", why: `It is to be redeployed with ${listOf(missing)}.` }]];
  });
}

/** What the ledger said of each object at the target. */
function statesAt({ objects }: Target, ledger: Ledger): Map<Address, ObjectState> {
  const addresses = new Set([...ledger.addresses(), ...objects.keys()]);
  const states = [...addresses].flatMap((address) => {
    const state = objects.has(address) ? objects.get(address)?.before : stateOf(address, ledger.get(address));
    return state ? [[address, state] as const] : [];
  });
  return new Map(states);
}

async function fateOf(
  address: Address,
  { before, declared, isAdopted }: ReleasedObject,
  sources: Sources,
  input: RestorationInput,
): Promise<Fate> {
  const { cluster, ledger, globs, target } = input;
  const entry = ledger.get(address);
  if (!before) {
    if (entry && isAdopted) return { type: "leave", why: "It was in the cluster before the project took it over." };
    return { type: "purge" };
  }
  // Where a release has no declaration of the object, or a rollback has been at it, that is what took its entry away.
  const wasRolledBack = target.since.some(({ objects, restores }) => restores !== undefined && address in objects);
  const wasPurged = !declared || wasRolledBack;
  if (!entry && !wasPurged)
    return { type: "leave", why: "The project no longer owns it: it has been forgotten, or taken over." };

  const isTargeted = globs.some((glob) => matchesGlob(glob, address));
  if (before.runsOnce && !isTargeted) return { type: "not-rerun" };

  const found = await sources.find(address, before);
  const versions = kindFor(address)?.sync.versions;
  // Only Nomad has the values that a random or time function gave at the target.
  if (found && !versions?.isVolatile(found.object)) return { type: "restore", found };
  const recalled = entry && (await versions?.recall(address, before, cluster));
  if (recalled) return { type: "restore", found: { object: recalled } };
  if (found) return { type: "restore", found };
  if (entry && (await isStill(address, before, entry, input))) return { type: "unchanged" };

  const why = await sources.whyNotFound(address, before);
  return { type: "unrestorable", why: versions ? `${why} Nomad no longer has that version of it.` : why };
}

/** Whether nothing has written the object since it was in the state `before`. */
async function isStill(
  address: Address,
  before: ObjectState,
  entry: Entry,
  { cluster, emptyFolder }: RestorationInput,
): Promise<boolean> {
  const kind = kindFor(address);
  if (!kind || (entry.digest !== before.digest && entry.index !== before.index)) return false;
  if (String(entry.after) !== String(before.after) && entry.index !== before.index) return false;
  // A run that was killed may have written it without recording that.
  const listing = await cluster.once(`listing of ${kind.name}`, () => kind.sync.list(cluster, emptyFolder));
  const live = listing instanceof Map ? listing.get(address) : undefined;
  return live === undefined || live.index === entry.index;
}

/** The object with the order and the inputs that it was applied with. */
function asApplied({ object, source }: FoundObject, state: ObjectState): FoundObject {
  const recorded = (state.after ?? []).map((key) => ({ key, soft: true }));
  const dependencies = [...object.dependencies, ...recorded];
  return { source, object: { ...object, ...commandLineOf(state), dependencies, findings: undefined } };
}

/** It keeps an object's place in the order, and keeps what it needs from being purged. It is never compared. */
function standIn(address: Address, entry: Entry): DesiredObject {
  const { file, digest, after = [] } = entry;
  const dependencies = after.map((key) => ({ key, soft: true }));
  return { address, file, digest, spec: undefined, dependencies, ...commandLineOf(entry) };
}

/**
 * The graph is built anew from these objects. It hands out deliveries from their senders, and makes up the variables
 * that have no file. So each delivery moves to its sender, which may be a stand-in, and those variables are left out.
 */
function withDeliveries(objects: FoundObject[]): FoundObject[] {
  const received = objects.flatMap(({ object }) => object.received ?? []);
  const bySender = Map.groupBy(received, ({ from }) => from);
  const senders = objects.map(({ object, source }) => {
    const deliveries = object.spec === undefined ? bySender.get(object.address) : object.deliveries;
    return { source, object: { ...object, deliveries, received: undefined } };
  });
  const fed = new Set(senders.flatMap(({ object }) => object.deliveries ?? []).map(({ into }) => into));
  return senders.filter(({ object }) => object.digest !== NO_FILE || !fed.has(object.address));
}
