import type { Address } from "../core/address.ts";
import type { HlxError } from "../core/error.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Proposal, Recorded, Removal, Run } from "./kind.ts";
import type { Change, Plan } from "./plan.ts";
import type { Probe } from "./wait.ts";

/** An entry without what only a write can tell. */
export type Intent = Pick<Entry, "file" | "digest" | "after" | "protect">;

/** How one item of a plan is carried out. */
export type Step = { address: Address; dependsOn: Address[] } & (
  | { type: "write"; change: Change; proposal: Proposal; intent: Intent | undefined; watched: boolean }
  | { type: "adopt"; change: Change; entry: Entry }
  | { type: "settle"; resume(run: Run): Promise<Probe | undefined> }
  | { type: "remove"; change: Change; removal: Removal }
  | { type: "fail"; change?: Change; error: Error }
);

/** A plan together with the means to carry it out. */
export interface ReadyPlan extends Plan {
  /** In execution order. */
  steps: Step[];
  /** Ledger entries to bring up to date, or to drop, for objects that need no change. */
  refresh: Map<Address, Entry | undefined>;
  /** The live state of each unchanged object that had a real comparison. */
  seen: ReadonlyMap<Address, string>;
  /** What an apply would lack, beyond what its changes say. */
  lacks: HlxError[];
}

export function entryOf(intent: Intent, { index, memo }: Recorded, health?: Entry["health"]): Entry {
  return { ...intent, index, health, memo };
}
