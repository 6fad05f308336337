import type { Address } from "../core/address.ts";
import type { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import type { Declared, Reader } from "../folder/declared.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Cluster } from "../nomad/cluster.ts";
import type { Secret } from "../secrets/secret.ts";
import type { Cause, Change, Description, PlanOptions, Unhealthy } from "./plan.ts";
import type { Probe } from "./wait.ts";

/** What a list call shows of an object. */
export interface Live {
  index: number;
}

/** `hidden` when the token cannot see this kind at all; its text says what would. */
export type Listing<L extends Live> = Map<Address, L> | { hidden: string };

export interface Owned<L extends Live = Live, Memo = unknown> {
  address: Address;
  /** Missing from a list does not mean absent: Nomad filters lists by the token's rights. */
  live: L | undefined;
  entry: Entry<Memo>;
}

export interface Subject<Spec = unknown, L extends Live = Live, Memo = unknown> extends Omit<Owned<L, Memo>, "entry"> {
  declared: Declared<Spec>;
  entry: Entry<Memo> | undefined;
}

/** What a kind may look at while planning. */
export interface Survey {
  cluster: Cluster;
  folder: Folder;
  options: PlanOptions;
  /** Nomad filters no list for this token. */
  seesAll: boolean;
  objects: ReadonlyMap<Address, Declared>;
  /** Owned objects that this plan means to remove. */
  leaving: ReadonlySet<Address>;
  /** As it stands now: while planning, with what an adoption will record; while applying, with what was written. */
  entry(address: Address): Entry | undefined;
  kind(address: Address): Kind | undefined;
  /** What the plan does to an object of an earlier kind. */
  planned(address: Address): Change | undefined;
  /** The declared objects that come directly after one. */
  dependants(address: Address): Declared[];
}

/** What a kind may use while applying. */
export interface Run {
  cluster: Cluster;
  wait(probe: Probe): Promise<void>;
}

/** What goes into the ledger. */
export interface Recorded<Memo = unknown> {
  index: number;
  memo?: Memo;
}

export interface Written<Memo = unknown> extends Recorded<Memo> {
  /** Set when there is something to wait for. */
  ready?: Probe;
  /** Store it before any dependant starts. */
  urgent?: boolean;
}

export interface Same<Memo = unknown> extends Recorded<Memo> {
  action?: undefined;
  /** Tells this state of the live object from any other that a plan would care about. */
  seen: string;
  notes?: string[];
  findings?: Finding[];
}

export interface Proposal<Memo = unknown> extends Description {
  action: "create" | "update" | "rotate";
  /** Left out, the ledger decides between `file` and `drift`. */
  cause?: Cause;
  seen: string;
  findings?: Finding[];
  /** This very version was applied, failed, and was rolled back by Nomad. */
  reverted?: boolean;
  /** The object exists, and `--replace` purges it before this write. */
  recreates?: boolean;
  /** The running objects that Nomad restarts because of this write. The run waits for them too. */
  restartsObjects?: Address[];
  /** The memo while the write is under way. It must lead to the object whether or not the write lands. */
  claim?: Memo;
  write(run: Run): Promise<Written<Memo>>;
  /** Runs once all the creates and updates have ended. */
  finish?(run: Run): Promise<Recorded<Memo>>;
}

export type Comparison<Memo = unknown> = Same<Memo> | Proposal<Memo>;

/** The difference cannot be worked out, or applied, without a key. */
export interface Opaque extends Description {
  action: "opaque";
  exists: boolean;
  seen: string;
}

export interface Removal extends Description {
  action: "purge" | "forget";
  seen: string;
  remove?(run: Run): Promise<void>;
}

/** A live object's use of another. */
export interface Use {
  user: Address;
  address: Address;
  /** The user's latest version has dropped it, but an earlier one still runs, or may be reverted to. */
  isEarlierVersion: boolean;
}

/** All that the engine knows of a kind of object. */
export interface Kind<Spec = unknown, L extends Live = Live, Memo = unknown> extends Reader<Spec> {
  list(cluster: Cluster, folder: Folder): Promise<Listing<L>>;
  /** Whether an object whose inputs have not changed is still as applied. By default, its index has not moved. */
  holds?(subject: Owned<L, Memo> & { declared: Declared<Spec> }, survey: Survey): boolean;
  compare(subject: Subject<Spec, L, Memo>, survey: Survey): Promise<Comparison<Memo>>;
  /** The most that can be said of an object whose files are still encrypted. */
  compareSealed?(subject: Subject<Spec | undefined, L, Memo>, survey: Survey): Promise<Comparison<Memo> | Opaque>;
  /** Undefined when the object is already gone. */
  remove(subject: Owned<L, Memo>, survey: Survey): Promise<Removal | undefined>;
  /** The value that it feeds into others. `version` tells one value from the next, and is no secret. */
  yields?: {
    version(entry: Entry<Memo> | undefined): string | undefined;
    value(entry: Entry<Memo> | undefined, cluster: Cluster): Promise<Secret>;
  };
  /** Why the token in use may not change this object, when there is a better reason than its rights. */
  guard?(address: Address, cluster: Cluster): Promise<HlxError | undefined>;
  /** The health of an object that this run did not write. */
  ready?(address: Address, cluster: Cluster, folder: Folder): Probe;
  /** Nudges an object that an earlier run left unsettled, before it is awaited again. */
  resume?(address: Address, survey: Survey): Promise<void>;
  /** Starts a failed object again, as it is. Returns its new index, or undefined if it had not failed. */
  retry?(address: Address, run: Run): Promise<number | undefined>;
  /** Which of these unchanged objects have stopped working. With none, its requests do not grow with their number. */
  findUnhealthy?(addresses: Address[], survey: Survey): Promise<Unhealthy[]>;
  /** Called just before `cause` is written. The probe is ready once the object has come through its restart. */
  watchRestart?(address: Address, cause: Address, survey: Survey): Promise<Probe | undefined>;
  /** Whether purging the object would stop work that is under way. */
  isRunning?(address: Address, cluster: Cluster): Promise<boolean>;
  /** The uses that live objects of this kind, whoever owns them, make of any of these addresses. */
  findUses?(addresses: ReadonlySet<Address>, survey: Survey): Promise<Use[]>;
}
