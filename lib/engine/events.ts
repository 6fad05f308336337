import type { Address } from "../core/address.ts";
import type { Action, Cause } from "./plan.ts";

/** What a step does. `check` waits for an unchanged object that an earlier run left unsettled. */
export type Verb = Action | "check";

interface About {
  address: Address;
  verb: Verb;
  cause?: Cause;
}

/** How a step ended. Its texts are masked. */
export type Result = About &
  (
    | { type: "done"; tookMs: number }
    | { type: "failed"; code: string; message: string; hint?: string }
    /** It waits for a person, such as for a canary's promotion. */
    | { type: "paused"; message: string; hint?: string }
    /** It was not started, or with `written`, the run stopped while waiting for it. */
    | { type: "held"; message: string; written?: true }
  );

export type Event = Result | (About & ({ type: "started" } | { type: "waiting"; message: string }));

export interface Outcome {
  /** In the plan's order. */
  results: Result[];
  /** Nothing failed or was held back. */
  ok: boolean;
  /** Why the run ended early, if it did. */
  stopped?: Error;
}
