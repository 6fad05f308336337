import { type Address, kindOf } from "../core/address.ts";
import { early, mapLimited } from "../core/concurrency.ts";
import { messageOf } from "../core/error.ts";
import { errorsIn, type Finding, findingOf } from "../core/finding.ts";
import { count, listOf } from "../core/words.ts";
import type { Declared } from "../folder/declared.ts";
import type { Folder } from "../folder/folder.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { ownedElsewhere, readNeighbours } from "../ledger/neighbours.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { compare, shortcut } from "./compare.ts";
import { Draft } from "./draft.ts";
import { buildGraph, type Graph } from "./graph.ts";
import { ignoredDependencies, planHealthChecks } from "./health.ts";
import type { Kind, Listing, Live, Survey } from "./kind.ts";
import { type Must, mustExist, provide } from "./musts.ts";
import type { PlanOptions } from "./plan.ts";
import type { Planning } from "./planning.ts";
import { protectionFindings } from "./protection.ts";
import type { Explanation } from "./purge/decide.ts";
import { findOrphans } from "./purge/orphans.ts";
import { planPurges, purgeCandidates } from "./purge/plan.ts";
import { asRecreation, planReplacements } from "./purge/replace.ts";
import { scopeOfRun } from "./scope.ts";
import { sequence } from "./sequence.ts";
import { fromSteps, type ReadyPlan } from "./step.ts";
import { surveyOf } from "./survey.ts";
import { type Resolved, resolveSealed } from "./unseal.ts";

export interface PlanInput {
  folder: Folder;
  cluster: Cluster;
  ledger: Ledger;
  /** Each after those that it may depend on. */
  kinds: readonly Kind[];
  options: PlanOptions;
  /** Looks over the folder's objects before any is compared. */
  review(graph: Graph, survey: Survey): Promise<Finding[]>;
  /** Tells if the cluster was applied from a newer state of the folder. Not asked when there is nothing to write. */
  findNewerApply?(): Promise<Explanation | undefined>;
}

/** Works out what would make the cluster match the folder. It writes nothing. */
export async function makePlan(input: PlanInput): Promise<ReadyPlan> {
  const { folder, cluster, ledger, kinds, options } = input;
  const entries = new Map(ledger.entries());
  const { graph, faults, unopened } = await readDesiredState(input);
  const scope = scopeOfRun(graph, entries, options);
  const { orphans, broken, findings } = findOrphans({ folder, graph, entries, kinds, scope, options, faults });

  const draft = new Draft(graph);
  const leaving = purgeCandidates(orphans, options.noPurge === true);
  const { seesAll } = await cluster.identity();
  const survey = surveyOf({ cluster, folder, options, leaving, seesAll }, kinds, graph, ledger, draft);
  const objects = [...graph.objects.values()].filter(({ address }) => scope.covers(address));
  const musts = mustExist(objects, graph);
  const planning: Planning = { survey, draft, graph, kinds, scope, entries, musts, listings: new Map() };

  const lists = startListing(objects, planning);
  draft.findings.push(...faults, ...findings, ...(await input.review(graph, survey)));
  draft.findings.push(...protectionFindings(folder.config, entries, (address) => graph.objects.has(address)));
  for (const { address } of errorsIn(draft.findings)) {
    if (address && graph.objects.has(address)) draft.block(address);
  }
  await compareKinds(objects, lists, planning);
  await checkOwners(draft, survey, ledger);
  await planHealthChecks(planning);

  const hasWork = draft.steps.size > 0 || draft.refresh.size > 0 || orphans.length > 0;
  const newerApply = hasWork ? await input.findNewerApply?.() : undefined;
  const doubts = { hasUnopenedFiles: unopened.length > 0, newerApply };
  await planReplacements(doubts, planning);
  const kept = await planPurges(orphans, doubts, planning);
  for (const address of broken) draft.block(address);

  const steps = sequence(planning);
  const warnings = [
    ...notChecked(draft.unchecked),
    ...unopened.map((error): Finding => ({ ...findingOf(error), severity: "warning" })),
    ...ignoredDependencies(steps, planning),
    ...staleFolder(newerApply),
  ];
  return {
    ...fromSteps(steps),
    project: folder.config.project,
    env: folder.config.env,
    findings: [...draft.findings, ...warnings],
    // What a destroy's targets leave out was never meant to go.
    kept: kept.filter(({ reason }) => !(options.destroy && reason === "not-targeted")),
    unhealthy: draft.unhealthy,
    refresh: draft.refresh,
    unchanged: [...draft.unchanged.keys()],
    seen: draft.unchanged,
    unchecked: draft.unchecked,
    lacks: unopened,
    owned: entries.size,
    destroy: options.destroy,
    newerApply,
    survey,
  };
}

interface DesiredState extends Pick<Resolved, "unopened"> {
  graph: Graph;
  faults: Finding[];
}

/** A destroy plans as if the folder were empty. */
async function readDesiredState({ folder, ledger, kinds, options }: PlanInput): Promise<DesiredState> {
  if (options.destroy)
    return { graph: { objects: new Map(), edges: new Map(), findings: [] }, faults: [], unopened: [] };
  const { declared, findings, unopened } = await resolveSealed(folder, ledger.entries());
  const graph = buildGraph(declared, kinds, folder.config);
  return { graph, faults: [...folder.findings, ...findings, ...graph.findings], unopened };
}

/** Asks for the live objects of each kind that the plan concerns, all at once. */
function startListing(objects: Declared[], { kinds, musts, survey }: Planning): Map<Kind, Promise<Listing<Live>>> {
  const addresses = [...objects.map(({ address }) => address), ...musts.keys(), ...survey.leaving];
  const wanted = new Set(addresses.map(kindOf));
  const concerned = kinds.filter(({ name }) => wanted.has(name));
  return new Map(concerned.map((kind) => [kind, early(kind.list(survey.cluster, survey.folder))]));
}

/** One kind after another, so that each can see what the plan does to the kinds that it depends on. */
async function compareKinds(
  objects: Declared[],
  lists: Map<Kind, Promise<Listing<Live>>>,
  planning: Planning,
): Promise<void> {
  const { draft, survey, listings } = planning;
  const byKind = Map.groupBy(objects, ({ address }) => kindOf(address));
  for (const [kind, listed] of lists) {
    const declared = byKind.get(kind.name) ?? [];
    const sound = declared.filter(({ address }) => !draft.steps.has(address));
    try {
      const listing = await listed;
      listings.set(kind.name, listing);
      await compareAll(kind, sound, listing, planning);
      for (const must of mustsOf(kind, planning)) await provide(kind, must, listing, survey, draft);
    } catch (error) {
      failKind(kind, sound, declared, error, planning);
    }
  }
}

async function compareAll(kind: Kind, objects: Declared[], listing: Listing<Live>, planning: Planning): Promise<void> {
  const { survey, draft, scope } = planning;
  const toCompare: Declared[] = [];
  for (const declared of objects) {
    const mayShortcut = !survey.options.full && !scope.isReplaced(declared.address);
    const result = mayShortcut ? shortcut(kind, declared, listing, survey) : undefined;
    if (result) draft.add(kind, { declared, result }, survey);
    else toCompare.push(declared);
  }
  await mapLimited(toCompare, MAX_CONNECTIONS, async (declared) => {
    try {
      const compared = await compare(kind, declared, listing, survey);
      draft.add(
        kind,
        scope.isReplaced(declared.address) ? await asRecreation(kind, compared, survey) : compared,
        survey,
      );
    } catch (error) {
      draft.fail(error, declared);
    }
  });
}

function mustsOf(kind: Kind, { musts }: Planning): Must[] {
  return [...musts.values()].filter(({ need }) => kindOf(need.key) === kind.name);
}

/** Trouble with a whole kind is told once, at the first object that it touches, and holds back all of `sound`. */
function failKind(kind: Kind, sound: Declared[], declared: Declared[], error: unknown, planning: Planning): void {
  const { draft, entries, survey } = planning;
  const leaving = [...survey.leaving].filter((address) => kindOf(address) === kind.name);
  const [first] = [
    ...sound,
    ...mustsOf(kind, planning).map(({ by }) => by),
    ...leaving.map((address) => ({ address, file: entries.get(address)?.file ?? "" })),
    ...declared,
  ];
  if (!first) throw error;
  // One cause, such as ACLs being off, can stop several kinds.
  if (draft.findings.some(({ message }) => message === messageOf(error))) draft.block(first.address);
  else draft.fail(error, first);
  for (const { address } of sound) draft.block(address);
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
    if (owner) draft.fail(ownedElsewhere(address, owner, ledger.id), objects.get(address) as Declared);
  }
}

function notChecked(addresses: Address[]): Finding[] {
  if (addresses.length === 0) return [];
  const message = `The token may not see ${count(addresses.length, "object")}, so drift in them would go unnoticed: ${listOf(addresses, 3)}.`;
  const hint = "Their files are unchanged. A management token checks them.";
  return [{ severity: "warning", code: "not-checked", message, hint }];
}

function staleFolder(newerApply: Explanation | undefined): Finding[] {
  return newerApply ? [{ severity: "warning", code: "stale-folder", ...newerApply }] : [];
}
