import type { Address } from "../core/address.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Draft } from "./draft.ts";
import type { Graph } from "./graph.ts";
import type { Kind, Listing, Live, Survey } from "./kind.ts";
import type { Must } from "./musts.ts";
import type { Scope } from "./scope.ts";

/** What the stages of one plan share. */
export interface Planning {
  readonly survey: Survey;
  readonly draft: Draft;
  readonly graph: Graph;
  readonly kinds: readonly Kind[];
  readonly scope: Scope;
  /** The ledger as it was when planning began. */
  readonly entries: ReadonlyMap<Address, Entry>;
  readonly musts: ReadonlyMap<Address, Must>;
  /** By kind name. A kind is missing until it has been listed, and if listing it failed. */
  readonly listings: Map<string, Listing<Live>>;
}
