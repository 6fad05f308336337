import type { Address } from "../core/address.ts";
import type { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Pin } from "./pins.ts";
import type { Explanation, Keep } from "./purge/decide.ts";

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

export interface Change extends Readonly<Description> {
  readonly address: Address;
  readonly action: Action;
  readonly cause: Cause;
  readonly file: string;
  /** The changes and checks in this plan that must succeed first. */
  readonly dependsOn: readonly Address[];
  /** Tells the live object's state at planning time from any other. */
  readonly liveFingerprint: string;
  /** What this run lacks to make the change, such as a key. An apply stops before its first write. */
  readonly missingCredential?: HlxError;
  /** This very version has been applied before, and failed. */
  readonly failedBefore?: boolean;
}

/** An owned object that has no file and is not purged. */
export interface Kept extends Keep {
  readonly address: Address;
  readonly file: string;
}

/** An object that matches its file and does not work. */
export interface Unhealthy {
  readonly address: Address;
  readonly reason: string;
  /** Nomad is still trying to bring it back by itself. */
  readonly isRecovering: boolean;
  /** This version has never been seen to work, as with a failed deployment or batch job. Only a person retries it. */
  readonly neverWorked?: boolean;
}

/** An object that differs from its file, and that a run with nobody watching must not write. */
export interface LeftAlone extends Explanation {
  readonly address: Address;
}

export interface Plan {
  readonly project: string;
  readonly env?: string;
  /** In execution order. */
  readonly changes: readonly Change[];
  readonly kept: readonly Kept[];
  readonly findings: Finding[];
  /** Unchanged objects that an apply waits for. */
  readonly unsettled: readonly Address[];
  readonly unhealthy: readonly Unhealthy[];
  /** Objects that the token may not see. Their files are unchanged; whether they drifted is unknown. */
  readonly unchecked: readonly Address[];
  readonly unchanged: readonly Address[];
  readonly leftAlone: readonly LeftAlone[];
  /** The pins of the jobs in scope, as they will be once the plan is applied. */
  readonly pins: readonly Pin[];
  /** How many objects the ledger holds. */
  readonly owned: number;
  /** It was made as if the folder were empty. */
  readonly destroy?: boolean;
}

export interface PlanOptions {
  /** Globs over addresses. Their dependencies come along. */
  targets?: string[];
  /** Addresses to leave as they are. */
  skip?: (address: Address, declared: ReadonlyMap<Address, DesiredObject>) => boolean;
  /** For a rollback: the exact addresses to plan. Any of them that is not declared is absent on purpose. */
  only?: ReadonlySet<Address>;
  /** Globs over addresses to purge first, and to create again if they are still declared. */
  replace?: string[];
  /** Globs over the addresses to move here from other projects. */
  takeOver?: string[];
  /** What those match, with the name of the project that has each. The ledger has their entries already. */
  takenOver?: ReadonlyMap<Address, string>;
  /** When several envs are only planned: by env, what those before this one will have given up by its turn. */
  droppedEarlier?: ReadonlyMap<string, ReadonlySet<Address>>;
  /** Nobody is there to decide, so nothing is tried twice and nothing newer is undone. */
  unattended?: boolean;
  /** The run will not wait for health. */
  detach?: boolean;
  allowMassPurge?: boolean;
  full?: boolean;
  keepGoing?: boolean;
  noPurge?: boolean;
  /** A purge may delete the data that its object holds. */
  destroyData?: boolean;
  /** The cluster has no client on purpose, so nothing that needs a node is planned or warned of. */
  serverOnly?: boolean;
  /** The run goes on from this job's canary, so each job gets the inputs that the earlier runs gave it. */
  promotes?: Address;
  /** Plan as if the folder were empty. */
  destroy?: boolean;
  /** Requests that only one kind understands, under its name. The engine passes them on unread. */
  kindOptions?: Readonly<Record<string, unknown>>;
}

export function isRemoval({ action }: Pick<Change, "action">): boolean {
  return action === "purge" || action === "forget";
}

/** The objects that a plan removes for good. One that it creates again does not count. */
export function removedBy({ changes }: Pick<Plan, "changes">): Address[] {
  const created = new Set(changes.filter(({ action }) => action === "create").map(({ address }) => address));
  return changes.filter((change) => isRemoval(change) && !created.has(change.address)).map(({ address }) => address);
}

/** Whether a plan removes more than half of what the project owns. */
export function isMassPurge(plan: Pick<Plan, "changes" | "owned">): boolean {
  return removedBy(plan).length > plan.owned / 2;
}

/** The purges that are due and cannot be made yet. Those that a flag or a setting keeps are not due. */
export function heldPurges({ kept }: Pick<Plan, "kept">): Kept[] {
  return kept.filter(({ isRequested }) => !isRequested);
}

/** Whether the cluster differs from the folder, or something in it has stopped working. */
export function needsAttention(plan: Pick<Plan, "changes" | "kept" | "unhealthy">): boolean {
  return plan.changes.length > 0 || heldPurges(plan).length > 0 || plan.unhealthy.length > 0;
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
