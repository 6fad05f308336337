import { type Address, kindOf } from "../core/address.ts";
import { early, mapLimited } from "../core/concurrency.ts";
import { HlxError, messageOf } from "../core/error.ts";
import { type Finding, findingOf, hasErrors } from "../core/finding.ts";
import { count, didYouMean, listOf } from "../core/words.ts";
import type { Declared, Need } from "../folder/declared.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { ownedElsewhere, readNeighbours } from "../ledger/neighbours.ts";
import { MAX_CONNECTIONS } from "../nomad/client.ts";
import type { Cluster } from "../nomad/cluster.ts";
import { isDenied } from "../nomad/failure.ts";
import { cannotChange, compare, shortcut } from "./compare.ts";
import { Draft } from "./draft.ts";
import { buildGraph, type Graph } from "./graph.ts";
import type { Kind, Listing, Live, Removal, Survey } from "./kind.ts";
import { reversed } from "./order.ts";
import type { PlanOptions } from "./plan.ts";
import { EMPTY_GRAPH, findOrphans } from "./removals.ts";
import { scopeOfRun } from "./scope.ts";
import { sequence } from "./sequence.ts";
import type { ReadyPlan } from "./step.ts";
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
  let after: Map<Address, Address[]> | undefined;
  const survey: Survey = {
    cluster,
    folder,
    options,
    leaving,
    seesAll: (await cluster.identity()).seesAll,
    objects: graph.objects,
    entry: (address) => {
      const step = draft.steps.get(address);
      return ledger.get(address) ?? (step?.type === "adopt" ? step.entry : undefined);
    },
    kind: (address) => kinds.find(({ name }) => name === kindOf(address)),
    planned: (address) => {
      const step = draft.steps.get(address);
      return step && "change" in step ? step.change : undefined;
    },
    dependants: (address) => {
      after ??= reversed(graph.edges);
      return (after.get(address) ?? []).flatMap((each) => graph.objects.get(each) ?? []);
    },
  };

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

  const listings = new Map<Kind, Listing<Live>>();
  for (const [kind, listed] of lists) {
    const own = (declared.get(kind.name) ?? []).filter(({ address }) => !draft.steps.has(address));
    const needed = [...musts.values()].filter(({ need }) => kindOf(need.key) === kind.name);
    try {
      const listing = await listed;
      listings.set(kind, listing);
      await compareAll(kind, own, listing, survey, draft);
      for (const must of needed) await provide(kind, must, listing, survey, draft);
    } catch (error) {
      const gone = [...leaving].filter((address) => kindOf(address) === kind.name);
      const [first] = [
        ...own,
        ...needed.map(({ by }) => by),
        ...gone.map((address) => ({ address, file: ledger.get(address)?.file ?? "" })),
        ...(declared.get(kind.name) ?? []),
      ];
      if (!first) throw error;
      // One cause, such as ACLs being off, can stop several kinds.
      if (draft.findings.some(({ message }) => message === messageOf(error))) draft.block(first.address);
      else draft.fail(error, first);
      for (const { address } of own) draft.block(address);
    }
  }

  await checkOwners(draft, survey, ledger);
  // With any file in doubt, what looks removed may only have moved into it.
  const doubtful = hasErrors(draft.findings) || (sealed?.unopened.length ?? 0) > 0;
  for (const [kind, listing] of doubtful ? [] : listings) {
    const gone = [...leaving].filter((address) => kindOf(address) === kind.name);
    await mapLimited(gone, MAX_CONNECTIONS, async (address) => {
      const entry = entries.get(address) as Entry;
      try {
        if (kind.imply && musts.has(address))
          draft.addRemoval(address, entry, stillNeeded(musts.get(address)?.by.address));
        else if (listing instanceof Map)
          draft.addRemoval(address, entry, await kind.remove({ address, live: listing.get(address), entry }, survey));
        else
          draft.addRemoval(
            address,
            entry,
            { action: "purge", seen: "", diff: [] },
            await cannotChange(kind, address, listing.hidden, survey),
          );
      } catch (error) {
        draft.fail(error, { address, file: entry.file });
      }
    });
  }

  if (draft.unchecked.length > 0) {
    const message = `The token may not see ${count(draft.unchecked.length, "object")}, so drift in them would go unnoticed: ${listOf(draft.unchecked, 3)}.`;
    draft.findings.push({
      severity: "warning",
      code: "not-checked",
      message,
      hint: "Their files are unchanged. A management token checks them.",
    });
  }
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

interface Must {
  need: Need;
  /** The first object that has this need. */
  by: Declared;
}

/** The addresses that must exist and that the folder does not declare. */
function mustExist(objects: Declared[], graph: Graph): Map<Address, Must> {
  const musts = new Map<Address, Must>();
  for (const by of objects) {
    for (const need of by.needs)
      if (need.must && !graph.objects.has(need.key) && !musts.has(need.key)) musts.set(need.key, { need, by });
  }
  return musts;
}

async function provide(
  kind: Kind,
  { need, by }: Must,
  listing: Listing<Live>,
  survey: Survey,
  draft: Draft,
): Promise<void> {
  const address = need.key;
  const leaving = survey.leaving.has(address);
  if (!(listing instanceof Map) || (listing.has(address) && (kind.imply || !leaving))) return;
  if (!kind.imply) {
    const known = [...listing.keys(), ...survey.objects.keys()].filter((each) => each !== address);
    const where = leaving ? "which this plan would purge" : "which is neither in the folder nor in the cluster";
    const message = `${by.address} refers to ${address}, ${where}.${leaving ? "" : didYouMean(address, known)}`;
    draft.fail(
      new HlxError("missing-reference", message, { line: need.line, hint: "Declare it, or remove the reference." }),
      by,
    );
    return;
  }
  const declared: Declared = { address, file: by.file, digest: "", spec: kind.imply(address), needs: [] };
  try {
    const result = await kind.compare({ address, declared, live: undefined, entry: undefined }, survey);
    if (result.action === "create") draft.addImplied(declared, result);
  } catch (error) {
    // A token may use what it may not read. If it is missing after all, Nomad will say so.
    if (!isDenied(error)) throw error;
  }
}

function stillNeeded(by: Address | undefined): Removal {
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
