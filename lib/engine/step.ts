import type { Address } from "../core/address.ts";
import type { HlxError } from "../core/error.ts";
import type { Entry } from "../ledger/entry.ts";
import type { ApplyContext, RunContext } from "./context.ts";
import type { Result } from "./events.ts";
import type { PlannedWrite, Recorded, Removal } from "./kind.ts";
import { type Change, isRemoval, type Plan } from "./plan.ts";
import type { Explanation } from "./purge/decide.ts";

/** An entry without what only a write can tell. */
export type Intent = Omit<Entry, "index" | "memo" | "health" | "successors">;

interface Ordered {
  readonly address: Address;
  /** The steps that must succeed first. */
  readonly dependsOn: readonly Address[];
}

export interface WriteStep extends Ordered {
  readonly type: "write";
  readonly change: Change;
  readonly write: PlannedWrite;
  /** Undefined for an implied object, which is never owned. */
  readonly intent: Intent | undefined;
  /** Its kind has a health to wait for. */
  readonly watched: boolean;
}

/** The second step of an object whose write has one, such as revoking a token once its successor is delivered. */
export interface FollowUpStep extends Ordered {
  readonly type: "follow-up";
  /** The change that it completes. The plan lists that once, with the write. */
  readonly completes: Change;
  readonly followUp: (run: ApplyContext) => Promise<Recorded>;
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

/** Takes back what a step of a failed `--atomic` run did. */
export interface UndoStep extends Ordered {
  readonly type: "undo";
  readonly verb: "restore" | Removal["action"];
  readonly restartsObjects?: readonly Address[];
  perform(run: ApplyContext): Promise<void>;
}

export type Step = WriteStep | FollowUpStep | AdoptStep | HealthStep | RemoveStep | FailStep | UndoStep;

/** A plan together with the means to carry it out. */
export interface ReadyPlan extends Plan {
  /** In execution order. */
  readonly steps: readonly Step[];
  /** Ledger entries to bring up to date, or to drop, for objects that need no change. */
  readonly refresh: ReadonlyMap<Address, Entry | undefined>;
  /** The live state of each unchanged object that had a real comparison. */
  readonly liveFingerprint: ReadonlyMap<Address, string>;
  /** What an apply would lack, beyond what its changes say. */
  readonly missingCredential: readonly HlxError[];
  /** Set when the cluster was applied from a newer state of the folder. */
  readonly newerApply?: Explanation;
  /** The changes that `--atomic` has undone before, each with the result that an unattended run gives for it. */
  readonly undoneBefore?: ReadonlyMap<Address, Result>;
  readonly context: RunContext;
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
  return step && "change" in step ? step.change : undefined;
}

export function removes(step: Step): boolean {
  const change = changeOf(step);
  return change !== undefined && isRemoval(change);
}

/** A phase starts once every step of the one before it has ended. */
export const PHASES = ["undo", "replace", "write", "follow-up", "purge"] as const;

export function phaseOf(step: Step): (typeof PHASES)[number] {
  if (step.type === "remove" && step.goesFirst) return "replace";
  if (step.type === "follow-up" || step.type === "undo") return step.type;
  return removes(step) ? "purge" : "write";
}

export function entryOf(intent: Intent, { index, memo }: Recorded, health?: Entry["health"]): Entry {
  return { ...intent, index, health, memo };
}
