import { type Address, kindOf } from "../core/address.ts";
import { early, mapLimited } from "../core/concurrency.ts";
import { messageOf } from "../core/error.ts";
import { errorsIn, type Finding, findingOf } from "../core/finding.ts";
import { noteWork } from "../core/heap.ts";
import { count, listOf } from "../core/words.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { compare, shortcut } from "./compare.ts";
import type { PlanContext } from "./context.ts";
import { createPlanContext, createRunContext } from "./context.ts";
import { type Resolved, resolveEncrypted } from "./encrypted.ts";
import { buildGraph, type Graph } from "./graph.ts";
import { ignoredDependencies, planHealthChecks } from "./health.ts";
import { withHeldBackInputs } from "./held-back.ts";
import type { Kind, Listing, Live } from "./kind.ts";
import { checkOwners, type DeclaredIn } from "./owners.ts";
import { pinsOf } from "./pins.ts";
import type { PlanOptions } from "./plan.ts";
import { PlanBuilder } from "./plan-builder.ts";
import type { Planning } from "./planning.ts";
import { protectionFindings } from "./protection.ts";
import type { Explanation } from "./purge/decide.ts";
import { findOrphans } from "./purge/orphans.ts";
import { planPurges, purgeCandidates } from "./purge/plan.ts";
import { asRecreation, planReplacements } from "./purge/replace.ts";
import { withTriggers } from "./redeploy.ts";
import { provide, type RequiredReference, requiredReferences } from "./references.ts";
import { scopeOfRun } from "./scope.ts";
import { sequence } from "./sequence.ts";
import { fromSteps, type ReadyPlan } from "./step.ts";

export interface PlanInput {
  folder: Folder;
  cluster: Cluster;
  ledger: Ledger;
  /** Each after those that it may depend on. */
  kinds: readonly Kind[];
  options: PlanOptions;
  /** Looks over the folder's objects before any is compared. */
  review(graph: Graph, context: PlanContext): Promise<Finding[]>;
  /** Tells if the cluster was applied from a newer state of the folder. Not asked when there is nothing to write. */
  findNewerApply?(): Promise<Explanation | undefined>;
  /** Asked only before writing an object that another env shares. */
  declaredIn?: DeclaredIn;
}

/** Works out what would make the cluster match the folder. It writes nothing. */
export async function makePlan(input: PlanInput): Promise<ReadyPlan> {
  const { folder, cluster, ledger, kinds, options } = input;
  const entries = ledger.snapshot();
  const { graph, faults, unopened } = await readDesiredState(input, entries);
  const scope = scopeOfRun(graph, entries, options);
  const { orphans, broken, findings } = findOrphans({ folder, graph, entries, kinds, scope, options, faults });

  noteWork("ordered", graph.objects.size);

  const builder = new PlanBuilder(graph);
  const toPurge = purgeCandidates(orphans, options.noPurge === true);
  const { seesAll } = await cluster.identity();
  const run = createRunContext({ cluster, folder, options, toPurge, seesAll }, kinds, graph);
  const objects = [...graph.objects.values()].filter(({ address }) => scope.covers(address));
  const references = requiredReferences(objects, graph);
  const listings: Planning["listings"] = new Map();
  /** Each stage sees the steps that the stages before it have planned, and no others. */
  const nextStage = (): Planning => {
    const context = createPlanContext(run, entries, builder.steps);
    return { context, builder, graph, kinds, scope, entries, references, listings };
  };

  const first = nextStage();
  const lists = startListing(objects, first);
  builder.findings.push(...faults, ...findings, ...(await input.review(graph, first.context)));
  builder.findings.push(...protectionFindings(folder.config, entries, (address) => graph.objects.has(address)));
  for (const { address } of errorsIn(builder.findings)) {
    if (address && graph.objects.has(address)) builder.block(address);
  }
  // One kind after another, so that each can see what the plan does to the kinds that it depends on.
  const byKind = Map.groupBy(objects, ({ address }) => kindOf(address));
  for (const [kind, listing] of lists) await planKind(kind, byKind.get(kind.name) ?? [], listing, nextStage());
  await checkOwners(nextStage(), input.declaredIn);

  const planning = nextStage();
  await planHealthChecks(planning);

  const hasWork = builder.steps.size > 0 || builder.refresh.size > 0 || orphans.length > 0;
  const newerApply = hasWork ? await input.findNewerApply?.() : undefined;
  const doubts = { hasUnopenedFiles: unopened.length > 0, newerApply };
  await planReplacements(doubts, planning);
  const kept = await planPurges(orphans, doubts, planning);
  for (const address of broken) builder.block(address);

  noteWork("ordered", builder.steps.size);
  const steps = withHeldBackInputs(sequence(planning), planning);
  noteWork("ordered", steps.length);
  const warnings = [
    ...notChecked(builder.unchecked),
    ...unopened.map((error): Finding => ({ ...findingOf(error), severity: "warning" })),
    ...ignoredDependencies(steps, planning),
    ...staleFolder(newerApply),
  ];
  return {
    ...fromSteps(steps),
    project: folder.config.project,
    env: folder.config.env,
    findings: [...builder.findings, ...warnings],
    // What a destroy's targets leave out was never meant to go.
    kept: kept.filter(({ reason }) => !(options.destroy && reason === "not-targeted")),
    unhealthy: builder.unhealthy,
    leftAlone: builder.leftAlone,
    pins: pinsOf(objects, entries),
    refresh: builder.refresh,
    unchanged: [...builder.unchanged.keys()],
    liveFingerprint: builder.unchanged,
    unchecked: builder.unchecked,
    missingCredential: unopened,
    owned: entries.size,
    destroy: options.destroy,
    newerApply,
    context: run,
  };
}

interface DesiredState extends Pick<Resolved, "unopened"> {
  graph: Graph;
  faults: Finding[];
}

/** A destroy plans as if the folder were empty. */
async function readDesiredState(
  { folder, kinds, options }: PlanInput,
  entries: Planning["entries"],
): Promise<DesiredState> {
  if (options.destroy)
    return { graph: { objects: new Map(), edges: new Map(), findings: [] }, faults: [], unopened: [] };
  const { desired, findings, unopened } = await resolveEncrypted(folder, entries);
  const graph = withTriggers(buildGraph(desired, kinds, folder.config), kinds, folder.config);
  return { graph, faults: [...folder.findings, ...findings, ...graph.findings], unopened };
}

/** Asks for the live objects of each kind that the plan concerns, all at once. */
function startListing(
  objects: DesiredObject[],
  { kinds, references, context }: Planning,
): Map<Kind, Promise<Listing<Live>>> {
  const addresses = [...objects.map(({ address }) => address), ...references.keys(), ...context.toPurge];
  const wanted = new Set(addresses.map(kindOf));
  const concerned = kinds.filter(({ name }) => wanted.has(name));
  return new Map(concerned.map((kind) => [kind, early(kind.sync.list(context.cluster, context.folder))]));
}

/** Compares the declared objects of one kind, and checks that those which others refer to exist. */
async function planKind(
  kind: Kind,
  declared: DesiredObject[],
  listed: Promise<Listing<Live>>,
  planning: Planning,
): Promise<void> {
  const { builder, context, listings } = planning;
  // An object that has a step already was blocked by an error in its file.
  const sound = declared.filter(({ address }) => !builder.steps.has(address));
  try {
    const listing = await listed;
    listings.set(kind.name, listing);
    await compareAll(kind, sound, listing, planning);
    for (const reference of referencesTo(kind, planning)) await provide(kind, reference, listing, context, builder);
  } catch (error) {
    failKind(kind, sound, declared, error, planning);
  }
}

async function compareAll(
  kind: Kind,
  objects: DesiredObject[],
  listing: Listing<Live>,
  planning: Planning,
): Promise<void> {
  const { context, builder, scope } = planning;
  const toCompare: DesiredObject[] = [];
  for (const desired of objects) {
    const mayShortcut = !context.options.full && !scope.isReplaced(desired.address);
    const result = mayShortcut ? shortcut(kind, desired, listing, context) : undefined;
    if (result) builder.add(kind, { desired, result }, context);
    else toCompare.push(desired);
  }
  await mapLimited(toCompare, MAX_CONNECTIONS, async (desired) => {
    try {
      const compared = await compare(kind, desired, listing, context);
      builder.add(
        kind,
        scope.isReplaced(desired.address) ? await asRecreation(kind, compared, context) : compared,
        context,
      );
    } catch (error) {
      builder.fail(error, desired);
    }
    noteWork("compared");
  });
}

function referencesTo(kind: Kind, { references }: Planning): RequiredReference[] {
  return [...references.values()].filter(({ dependency }) => kindOf(dependency.key) === kind.name);
}

/** Trouble with a whole kind is told once, at the first object that it touches, and holds back all of `sound`. */
function failKind(
  kind: Kind,
  sound: DesiredObject[],
  desired: DesiredObject[],
  error: unknown,
  planning: Planning,
): void {
  const { builder, entries, context } = planning;
  const toPurge = [...context.toPurge].filter((address) => kindOf(address) === kind.name);
  const [first] = [
    ...sound,
    ...referencesTo(kind, planning).map(({ by }) => by),
    ...toPurge.map((address) => ({ address, file: entries.get(address)?.file ?? "" })),
    ...desired,
  ];
  if (!first) throw error;
  // One cause, such as ACLs being off, can stop several kinds.
  if (builder.findings.some(({ message }) => message === messageOf(error))) builder.block(first.address);
  else builder.fail(error, first);
  for (const { address } of sound) builder.block(address);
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
