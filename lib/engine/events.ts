import type { Address } from "../core/address.ts";
import type { Code, SystemCode } from "../core/codes/index.ts";
import type { Action, Cause } from "./plan.ts";

/**
 * What a step does. `check` waits for an unchanged object, `retry` starts a failed one again, and `restore` undoes a
 * write. The last two decide on a canary.
 */
export type Verb = Action | "check" | "retry" | "restore" | "promote" | "abort";

interface About {
  address: Address;
  verb: Verb;
  cause?: Cause;
}

/** How a step ended. Its texts are masked. */
export type Result = About &
  (
    | { type: "done"; tookMs: number }
    | { type: "failed"; code: Code | SystemCode; message: string; hint?: string }
    /** It waits for a person, such as for a canary's promotion. */
    | { type: "paused"; message: string; hint?: string }
    /**
     * It was not started, or with `written`, the run stopped while waiting for it. It has a `code` when it was held
     * for a reason of its own, and not merely because a step before it failed.
     */
    | { type: "held"; message: string; written?: true; code?: Code; hint?: string }
  );

export type Event = Result | (About & ({ type: "started" } | { type: "waiting"; message: string }));

export interface Outcome {
  /** In the plan's order. */
  results: Result[];
  /** The objects that the run wrote or removed, whatever became of them afterwards. */
  written: ReadonlySet<Address>;
  /** Those, and the objects whose write failed or was interrupted and may have landed all the same. */
  touched: ReadonlySet<Address>;
  /** With `--atomic`, after a failure: how undoing the run went. */
  undoing?: Outcome;
  /** Nothing failed or was held back. */
  ok: boolean;
  /** Why the run ended early, if it did. */
  stopped?: Error;
}

export const NOTHING_DONE: Outcome = { results: [], written: new Set(), touched: new Set(), ok: true };
