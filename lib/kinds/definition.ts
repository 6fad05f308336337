import type { Address } from "../core/address.ts";
import type { Kind, Live } from "../engine/kind.ts";
import type { Importer } from "../import/importer.ts";
import type { Entry } from "../ledger/entry.ts";
import type { WatchedList } from "../nomad/api/watch.ts";
import type { Cluster } from "../nomad/cluster.ts";

/**
 * Everything that hlx knows about one kind of object. Every part is required, so that the compiler names what a new
 * kind lacks. A kind that does without a part says so with null.
 */
export interface KindDefinition<Spec = unknown, L extends Live = Live, Memo = unknown> extends Kind<Spec, L, Memo> {
  /** Its addresses are `KIND/NAMESPACE/NAME`, and not `KIND/NAME`. */
  readonly isNamespaced: boolean;
  /** It cannot be created without a client node, so a sandbox that has only a server leaves it out. */
  readonly needsNode: boolean;
  readonly rights: KindRights<Spec>;
  /** Null if `hlx import` cannot write its files. */
  readonly importer: KindImporter | null;
  /** The list that `hlx reconcile --watch` follows. With null, drift is found by the periodic pass alone. */
  readonly watchedList: WatchedList | null;
  /** For `hlx inventory`, where the kind's objects are not simply the addresses that `sync.list` gives. */
  inventory?(listed: Address[], cluster: Cluster): InventoryItem[] | Promise<InventoryItem[]>;
}

export interface InventoryItem {
  address: Address;
  /** For an object that Nomad knows by an ID, and a ledger by a name of its own. */
  isRecordedIn?(entry: Entry): boolean;
}

export interface KindImporter {
  /** What the summary of an import calls such an object, and several of them if an "s" will not do. */
  readonly noun: readonly [one: string, many?: string];
  readonly list: Importer;
}

/** What a token needs for a kind's objects. `hlx token policy` prints it, and `hlx doctor` checks it. */
export interface KindRights<Spec = unknown> {
  /** Nomad keeps some kinds for management tokens, which no policy can stand in for. */
  readonly managementToken: "never" | "to-apply" | "always";
  /** For an object that is declared, or that only the ledger still knows. */
  forAddress(address: Address, purpose: RightsPurpose): Requirement[];
  /** What more a declared object needs because of what its file says. */
  forSpec?(spec: Spec): Requirement[];
}

export interface RightsPurpose {
  command: "plan" | "apply";
  /** The servers' version. Older ones reject a policy that names a capability which they do not have. */
  version: string;
}

/** Capabilities in one block of ACL rules. With `path`, they are about variables in the namespace `label`. */
export interface Requirement {
  type: "namespace" | "node_pool" | "host_volume" | "node" | "plugin" | "operator";
  label: string;
  path?: string;
  /** Needed to plan and to apply. */
  read?: string[];
  /** Needed only to apply. */
  write?: string[];
}

export const MANAGEMENT_ONLY: KindRights = { managementToken: "always", forAddress: () => [] };
