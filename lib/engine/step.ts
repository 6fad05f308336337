import type { Address } from "../core/address.ts";
import type { HlxError } from "../core/error.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Proposal, Recorded, Removal, Survey } from "./kind.ts";
import { type Change, isRemoval, type Plan } from "./plan.ts";
import type { Explanation } from "./purge/decide.ts";

/** An entry without what only a write can tell. */
export type Intent = Pick<Entry, "file" | "digest" | "after" | "protect">;

interface Ordered {
  readonly address: Address;
  /** The steps that must succeed first. */
  readonly dependsOn: readonly Address[];
}

export interface WriteStep extends Ordered {
  readonly type: "write";
  readonly change: Change;
  readonly proposal: Proposal;
  /** Undefined for an implied object, which is never owned. */
  readonly intent: Intent | undefined;
  /** Its kind has a health to wait for. */
  readonly watched: boolean;
}

export interface AdoptStep extends Ordered {
  readonly type: "adopt";
  readonly change: Change;
  readonly entry: Entry;
}

/** Waits for an object that this run does not write. */
export interface HealthStep extends Ordered {
  readonly type: "health";
  /**
   * `unsettled`: it was not seen healthy, or has stopped working. `rollout`: a purge waits for its deployment.
   * `restart`: a write in this run restarts it, and only that restart is watched.
   */
  readonly purpose: "unsettled" | "rollout" | "restart";
  /** If the object has failed, it is started again first. */
  readonly retry: boolean;
}

export interface RemoveStep extends Ordered {
  readonly type: "remove";
  readonly change: Change;
  readonly removal: Removal;
  /** The objects that take its place. */
  readonly successors: readonly Address[];
  /** `--replace` puts it before all the writes. Other removals come after them. */
  readonly goesFirst: boolean;
}

/** Stands for an object that cannot be applied, so that what depends on it is held back. */
export interface FailStep extends Ordered {
  readonly type: "fail";
  readonly change?: Change;
  readonly error: Error;
}

export type Step = WriteStep | AdoptStep | HealthStep | RemoveStep | FailStep;

/** A plan together with the means to carry it out. */
export interface ReadyPlan extends Plan {
  /** In execution order. */
  readonly steps: readonly Step[];
  /** Ledger entries to bring up to date, or to drop, for objects that need no change. */
  readonly refresh: ReadonlyMap<Address, Entry | undefined>;
  /** The live state of each unchanged object that had a real comparison. */
  readonly seen: ReadonlyMap<Address, string>;
  /** What an apply would lack, beyond what its changes say. */
  readonly lacks: readonly HlxError[];
  /** Set when the cluster was applied from a newer state of the folder. */
  readonly newerApply?: Explanation;
  readonly survey: Survey;
}

/** The steps with the two lists that follow from them. Every plan gets all three from here, so they always agree. */
export function fromSteps(steps: readonly Step[]): Pick<ReadyPlan, "steps" | "changes" | "unsettled"> {
  return {
    steps,
    changes: steps.flatMap((step) => changeOf(step) ?? []),
    unsettled: steps
      .filter((step) => step.type === "health" && step.purpose === "unsettled")
      .map(({ address }) => address),
  };
}

export function changeOf(step: Step | undefined): Change | undefined {
  return step && step.type !== "health" ? step.change : undefined;
}

export function removes(step: Step): boolean {
  const change = changeOf(step);
  return change !== undefined && isRemoval(change);
}

export function goesFirst(step: Step): boolean {
  return step.type === "remove" && step.goesFirst;
}

export function entryOf(intent: Intent, { index, memo }: Recorded, health?: Entry["health"]): Entry {
  return { ...intent, index, health, memo };
}
