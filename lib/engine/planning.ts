import type { Address } from "../core/address.ts";
import type { Entry } from "../ledger/entry.ts";
import type { PlanContext } from "./context.ts";
import type { Graph } from "./graph.ts";
import type { Kind, Listing, Live } from "./kind.ts";
import type { PlanBuilder } from "./plan-builder.ts";
import type { RequiredReference } from "./references.ts";
import type { Scope } from "./scope.ts";

/** What the stages of one plan share. */
export interface Planning {
  /** A snapshot from the start of the stage. */
  readonly context: PlanContext;
  readonly builder: PlanBuilder;
  readonly graph: Graph;
  readonly kinds: readonly Kind[];
  readonly scope: Scope;
  /** The ledger as it was when planning began. */
  readonly entries: ReadonlyMap<Address, Entry>;
  readonly references: ReadonlyMap<Address, RequiredReference>;
  /** By kind name. A kind is missing until it has been listed, and if listing it failed. */
  readonly listings: Map<string, Listing<Live>>;
}
