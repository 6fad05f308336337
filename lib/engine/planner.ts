import { type Address, kindOf } from "../core/address.ts";
import { early, mapLimited } from "../core/concurrency.ts";
import { messageOf } from "../core/error.ts";
import { type Finding, findingOf, hasErrors } from "../core/finding.ts";
import { count, listOf } from "../core/words.ts";
import type { Declared } from "../folder/declared.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { ownedElsewhere, readNeighbours } from "../ledger/neighbours.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { cannotChange, compare, shortcut } from "./compare.ts";
import { Draft } from "./draft.ts";
import { buildGraph, type Graph } from "./graph.ts";
import type { Kind, Listing, Live, Removal, Survey } from "./kind.ts";
import { type Must, mustExist, provide } from "./musts.ts";
import type { PlanOptions } from "./plan.ts";
import { EMPTY_GRAPH, findOrphans } from "./removals.ts";
import { scopeOfRun } from "./scope.ts";
import { sequence } from "./sequence.ts";
import type { ReadyPlan } from "./step.ts";
import { surveyOf } from "./survey.ts";
import { resolveSealed } from "./unseal.ts";

export interface PlanInput {
  folder: Folder;
  cluster: Cluster;
  ledger: Ledger;
  /** Each after those that it may depend on. */
  kinds: readonly Kind[];
  options: PlanOptions;
  /** Looks over the folder's objects before any is compared. */
  review(graph: Graph, survey: Survey): Promise<Finding[]>;
}

/** What the stages of one plan share. */
interface Planning {
  survey: Survey;
  draft: Draft;
  entries: Map<Address, Entry>;
  /** The objects in scope, by kind. */
  declared: Map<string, Declared[]>;
  musts: Map<Address, Must>;
}

/** Works out what would make the cluster match the folder. It writes nothing. */
export async function makePlan({ folder, cluster, ledger, kinds, options, review }: PlanInput): Promise<ReadyPlan> {
  const entries = new Map(ledger.entries());
  const sealed = options.destroy ? undefined : await resolveSealed(folder, [...entries]);
  const graph = sealed ? buildGraph(sealed.declared, kinds, folder.config) : EMPTY_GRAPH;
  const faults = sealed ? [...folder.findings, ...sealed.findings, ...graph.findings] : [];
  const orphans = findOrphans(folder, graph, entries, faults, (name) => kinds.some((kind) => kind.name === name));
  const inScope = scopeOfRun(graph, entries, options);
  const leaving = new Set(options.noPurge ? [] : [...orphans.leaving].filter(inScope));

  const draft = new Draft(graph);
  const { seesAll } = await cluster.identity();
  const survey = surveyOf({ cluster, folder, options, leaving, seesAll }, kinds, graph, ledger, draft);

  const objects = [...graph.objects.values()].filter(({ address }) => inScope(address));
  const musts = mustExist(objects, graph);
  const declared = Map.groupBy(objects, ({ address }) => kindOf(address));
  const wanted = new Set([...declared.keys(), ...[...musts.keys(), ...leaving].map(kindOf)]);
  const lists = kinds
    .filter(({ name }) => wanted.has(name))
    .map((kind) => [kind, early(kind.list(cluster, folder))] as const);

  draft.findings.push(...faults, ...orphans.findings, ...(await review(graph, survey)));
  for (const { severity, address } of draft.findings)
    if (severity === "error" && address && graph.objects.has(address)) draft.block(address);

  const planning: Planning = { survey, draft, entries, declared, musts };
  const listings = new Map<Kind, Listing<Live>>();
  for (const [kind, listed] of lists) {
    const own = (declared.get(kind.name) ?? []).filter(({ address }) => !draft.steps.has(address));
    try {
      const listing = await listed;
      listings.set(kind, listing);
      await compareAll(kind, own, listing, survey, draft);
      for (const must of mustsOf(kind, planning)) await provide(kind, must, listing, survey, draft);
    } catch (error) {
      failKind(kind, own, error, planning);
    }
  }

  await checkOwners(draft, survey, ledger);
  // With any file in doubt, what looks removed may only have moved into it.
  const doubtful = hasErrors(draft.findings) || (sealed?.unopened.length ?? 0) > 0;
  for (const [kind, listing] of doubtful ? [] : listings)
    await mapLimited(leavingOf(kind, planning), MAX_CONNECTIONS, (address) =>
      planRemoval(kind, address, listing, planning),
    );

  if (draft.unchecked.length > 0) draft.findings.push(notChecked(draft.unchecked));
  const lacks = sealed?.unopened ?? [];
  draft.findings.push(...lacks.map((error): Finding => ({ ...findingOf(error), severity: "warning" })));
  const { project, env } = folder.config;
  const { findings, refresh, unchanged, unchecked } = draft;
  const ordered = sequence(draft, graph, entries, orphans.broken, kinds);
  return {
    project,
    env,
    findings,
    refresh,
    unchanged: [...unchanged.keys()],
    seen: unchanged,
    unchecked,
    lacks,
    owned: entries.size,
    destroy: options.destroy,
    ...ordered,
  };
}

async function compareAll(
  kind: Kind,
  objects: Declared[],
  listing: Listing<Live>,
  survey: Survey,
  draft: Draft,
): Promise<void> {
  const rest = objects.filter((declared) => {
    const result = survey.options.full ? undefined : shortcut(kind, declared, listing, survey);
    if (result) draft.add(kind, { declared, result }, survey);
    return !result;
  });
  await mapLimited(rest, MAX_CONNECTIONS, (declared) =>
    compare(kind, declared, listing, survey).then(
      (compared) => draft.add(kind, compared, survey),
      (error: unknown) => draft.fail(error, declared),
    ),
  );
}

function mustsOf(kind: Kind, { musts }: Planning): Must[] {
  return [...musts.values()].filter(({ need }) => kindOf(need.key) === kind.name);
}

function leavingOf(kind: Kind, { survey }: Planning): Address[] {
  return [...survey.leaving].filter((address) => kindOf(address) === kind.name);
}

/** Trouble with a whole kind is told once, at the first object that it touches, and holds back all of `own`. */
function failKind(kind: Kind, own: Declared[], error: unknown, planning: Planning): void {
  const { draft, entries, declared } = planning;
  const [first] = [
    ...own,
    ...mustsOf(kind, planning).map(({ by }) => by),
    ...leavingOf(kind, planning).map((address) => ({ address, file: entries.get(address)?.file ?? "" })),
    ...(declared.get(kind.name) ?? []),
  ];
  if (!first) throw error;
  // One cause, such as ACLs being off, can stop several kinds.
  if (draft.findings.some(({ message }) => message === messageOf(error))) draft.block(first.address);
  else draft.fail(error, first);
  for (const { address } of own) draft.block(address);
}

async function planRemoval(
  kind: Kind,
  address: Address,
  listing: Listing<Live>,
  { survey, draft, entries, musts }: Planning,
): Promise<void> {
  const entry = entries.get(address) as Entry;
  const must = musts.get(address);
  try {
    if (kind.imply && must) draft.addRemoval(address, entry, stillNeeded(must.by.address));
    else if (listing instanceof Map)
      draft.addRemoval(address, entry, await kind.remove({ address, live: listing.get(address), entry }, survey));
    else {
      const lacks = await cannotChange(kind, address, listing.hidden, survey);
      draft.addRemoval(address, entry, { action: "purge", seen: "", diff: [] }, lacks);
    }
  } catch (error) {
    draft.fail(error, { address, file: entry.file });
  }
}

function stillNeeded(by: Address): Removal {
  return { action: "forget", seen: "", diff: [], notes: [`It stays in the cluster, because ${by} needs it.`] };
}

/** Only what would be newly owned can belong to someone else, so a quiet plan reads no other ledger. */
async function checkOwners(draft: Draft, { cluster, objects }: Survey, ledger: Ledger): Promise<void> {
  const isNew = (address: Address): boolean => objects.has(address) && !ledger.get(address)?.digest;
  const claims = [...draft.steps.keys()].filter(isNew);
  if (claims.length === 0) return;
  const { owners, findings } = await readNeighbours(cluster.client, ledger.id);
  draft.findings.push(...findings);
  for (const address of claims) {
    const owner = owners.get(address);
    if (owner) draft.fail(ownedElsewhere(address, owner), objects.get(address) as Declared);
  }
}

function notChecked(addresses: Address[]): Finding {
  return {
    severity: "warning",
    code: "not-checked",
    message: `The token may not see ${count(addresses.length, "object")}, so drift in them would go unnoticed: ${listOf(addresses, 3)}.`,
    hint: "Their files are unchanged. A management token checks them.",
  };
}
