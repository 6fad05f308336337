import { type Address, kindOf } from "../core/address.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Cluster } from "../nomad/cluster.ts";
import type { Graph } from "./graph.ts";
import type { Kind } from "./kind.ts";
import { type Edges, reversed } from "./order.ts";
import type { Change, PlanOptions } from "./plan.ts";
import { changeOf, type Step } from "./step.ts";
import type { Probe } from "./wait.ts";

/** The facts of a run. They are the same from the start of planning to the end of the apply. */
export interface RunContext {
  readonly cluster: Cluster;
  readonly folder: Folder;
  readonly options: Readonly<PlanOptions>;
  /** Nomad hides nothing from this token, so an object that a list leaves out does not exist. */
  readonly seesAll: boolean;
  /** What the folder declares. */
  readonly objects: ReadonlyMap<Address, DesiredObject>;
  /** For each of those, the ones that come before it. */
  readonly edges: Edges;
  /** Owned objects that this run means to remove. */
  readonly toPurge: ReadonlySet<Address>;
  kind(address: Address): Kind | undefined;
  /** The declared objects that depend directly on this one. */
  dependants(address: Address): DesiredObject[];
}

/** What a kind sees while it is compared. It is a snapshot: the same question always gets the same answer. */
export interface PlanContext extends RunContext {
  /** The ledger's entry from before this run. For an object that the plan adopts, the entry that it will get. */
  recorded(address: Address): Entry | undefined;
  /** What the plan does to an object of an earlier kind. Later kinds have not been compared yet. */
  planned(address: Address): Change | undefined;
}

/** What a kind sees while one of its steps is carried out. */
export interface ApplyContext extends RunContext {
  /** The ledger's entry at this moment, which includes what earlier steps have written. */
  current(address: Address): Entry | undefined;
  /** What the finished plan does to any object. */
  planned(address: Address): Change | undefined;
  /** Resolves once the probe says ready. Throws if it says failed, if time runs out, or if the run is stopped. */
  wait(probe: Probe): Promise<void>;
}

type RunFacts = Pick<RunContext, "cluster" | "folder" | "options" | "toPurge" | "seesAll">;

export function createRunContext(facts: RunFacts, kinds: readonly Kind[], graph: Graph): RunContext {
  // Most plans never ask for dependants, so the edges are reversed on first use.
  let reversedEdges: Map<Address, Address[]> | undefined;
  return Object.freeze({
    ...facts,
    objects: graph.objects,
    edges: graph.edges,
    kind: (address: Address) => kinds.find(({ name }) => name === kindOf(address)),
    dependants: (address: Address) => {
      reversedEdges ??= reversed(graph.edges);
      return (reversedEdges.get(address) ?? []).flatMap((dependant) => graph.objects.get(dependant) ?? []);
    },
  });
}

/** Copies `stepsSoFar`, so that steps which are added later do not show through. */
export function createPlanContext(
  run: RunContext,
  entries: ReadonlyMap<Address, Entry>,
  stepsSoFar: ReadonlyMap<Address, Step>,
): PlanContext {
  const steps = new Map(stepsSoFar);
  const adoptedEntry = (step: Step | undefined): Entry | undefined => (step?.type === "adopt" ? step.entry : undefined);
  return Object.freeze({
    ...run,
    recorded: (address: Address) => entries.get(address) ?? adoptedEntry(steps.get(address)),
    planned: (address: Address) => changeOf(steps.get(address)),
  });
}
