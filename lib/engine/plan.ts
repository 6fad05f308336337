import type { Address } from "../core/address.ts";
import type { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";

export type Action = "create" | "update" | "adopt" | "rotate" | "purge" | "forget";
export type Cause = "file" | "drift" | "expiry";

/** One changed field. Its values are already masked. */
export interface DiffEntry {
  /** The blocks that lead to the field, then its name. */
  path: string[];
  op: "add" | "remove" | "change";
  old?: string;
  new?: string;
  /** For text of several lines, in place of `old` and `new`: a unified diff. */
  lines?: string[];
  /** The values are left out. */
  sensitive?: true;
}

/** What a change does, for people. */
export interface Description {
  diff: DiffEntry[];
  notes?: string[];
  /** What will restart, a sentence each. */
  restarts?: string[];
  destroysData?: boolean;
  /** Why it cannot be done. Apply fails it without trying, and it stays pending. */
  refusal?: HlxError;
}

export interface Change extends Description {
  address: Address;
  action: Action;
  cause: Cause;
  file: string;
  /** The changes and checks in this plan that must succeed first. */
  dependsOn: Address[];
  /** Tells the live object's state at planning time from any other. */
  seen: string;
  /** What this run lacks to make the change, such as a key. An apply stops before its first write. */
  lacks?: HlxError;
  /** This very version has been applied before, and failed. */
  failedBefore?: boolean;
}

export interface Plan {
  project: string;
  env?: string;
  /** In execution order. */
  changes: Change[];
  findings: Finding[];
  /** Unchanged objects that an earlier run did not see healthy. Apply waits for them again. */
  unsettled: Address[];
  /** Objects that the token may not see. Their files are unchanged; whether they drifted is unknown. */
  unchecked: Address[];
  unchanged: Address[];
  /** How many objects the ledger holds. */
  owned: number;
  /** It was made as if the folder were empty. */
  destroy?: boolean;
}

export interface PlanOptions {
  /** Globs over addresses. Their dependencies come along. */
  targets?: string[];
  /** Addresses to leave as they are. */
  skip?: (address: Address) => boolean;
  full?: boolean;
  keepGoing?: boolean;
  noPurge?: boolean;
  deleteVolumes?: boolean;
  /** The cluster has no client on purpose, so nothing that needs a node is planned or warned of. */
  serverOnly?: boolean;
  /** Plan as if the folder were empty. */
  destroy?: boolean;
  /** Objects to rotate although they are not due; with `now`, the old secret ends at once. */
  rotate?: { addresses: Address[]; now: boolean };
}

export function isRemoval({ action }: Pick<Change, "action">): boolean {
  return action === "purge" || action === "forget";
}

/** Whether a plan removes more than half of what the project owns. */
export function isMassPurge({ changes, owned }: Pick<Plan, "changes" | "owned">): boolean {
  return changes.filter(isRemoval).length > owned / 2;
}

/** A change as scripts and saved plans hold it. */
export function changeJson(change: Change): object {
  const {
    address,
    action,
    cause,
    file,
    dependsOn,
    diff,
    notes = [],
    restarts = [],
    destroysData = false,
    refusal,
  } = change;
  return {
    address,
    action,
    cause,
    file,
    depends_on: dependsOn,
    diff,
    notes,
    restarts,
    destroys_data: destroysData,
    refused: refusal?.message,
  };
}
