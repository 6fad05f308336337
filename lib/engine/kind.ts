import type { Address } from "../core/address.ts";
import type { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import type { DesiredObject, LoadableKind } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Cluster } from "../nomad/cluster.ts";
import type { ApplyContext, PlanContext, RunContext } from "./context.ts";
import type { Cause, Description, Unhealthy } from "./plan.ts";
import type { Probe } from "./wait.ts";

/**
 * All that the engine knows of a kind of object, such as jobs.
 *
 * `Spec` is what a file says of one object. `L` is what Nomad's list call shows of it. `Memo` is the kind's private
 * state, which the ledger stores with the object and the engine never reads.
 */
export interface Kind<Spec = unknown, L extends Live = Live, Memo = unknown> extends LoadableKind<Spec> {
  readonly sync: Sync<Spec, L, Memo>;
  /** Null for a kind whose objects work as soon as they are stored. */
  readonly health: Health | null;
}

/** Compares a kind's objects with the cluster. Nothing here writes: it returns the writes, for the executor to run. */
export interface Sync<Spec = unknown, L extends Live = Live, Memo = unknown> {
  /** Its `compare` finds a change in an object when one that the object's `redeploy_on` names has changed. */
  readonly redeploys?: true;
  /** Nomad copies its objects to every region, so a write or a purge in one region is felt in all. */
  readonly isReplicated?: true;
  /** One address stands for a separate object in each env, even where they share a cluster. */
  readonly isPerEnv?: true;
  list(cluster: Cluster, folder: Folder): Promise<Listing<L>>;
  /**
   * Whether an object whose files have not changed is still as it was applied. It makes no request.
   * Without it, the object is up to date while its index in the list is the one in the ledger.
   */
  isUpToDate?(subject: Owned<L, Memo> & { desired: DesiredObject<Spec> }, context: PlanContext): boolean;
  compare(subject: Subject<Spec, L, Memo>, context: PlanContext): Promise<Comparison<Memo>>;
  /** The most that can be said of an object whose files are still encrypted. */
  compareEncrypted?(
    subject: Subject<Spec | undefined, L, Memo>,
    context: PlanContext,
  ): Promise<Comparison<Memo> | UnknownDiff>;
  /** How the object would be removed. Undefined when it is gone already. */
  planRemoval(subject: Owned<L, Memo>, context: PlanContext): Promise<Removal | undefined>;
  /** Why the token in use may not change this object, when there is a better reason than its rights. */
  explainDenial?(address: Address, cluster: Cluster): Promise<HlxError | undefined>;
  /** The uses that live objects of this kind, whoever owns them, make of any of these addresses. */
  findUses?(addresses: ReadonlySet<Address>, context: PlanContext): Promise<Use[]>;
  /** Without it, a rollback can restore an object only from its files. */
  versions?: Versions<Spec, Memo>;
}

/** For a kind of which Nomad keeps earlier versions. */
export interface Versions<Spec = unknown, Memo = unknown> {
  /** Nomad's number for the version that was last applied. */
  numberOf(entry: Entry<Memo>): number | undefined;
  /** Whether writing the object starts work that is meant to happen once. */
  runsOnce(entry: Entry<Memo>): boolean;
  /** Whether the same files give other values each time that they are read, such as random ones. */
  isVolatile(desired: DesiredObject<Spec>): boolean;
  /** The version that an entry describes, for as long as Nomad keeps it. */
  recall(address: Address, entry: Omit<Entry, "memo">, cluster: Cluster): Promise<DesiredObject<Spec> | undefined>;
}

/** Tells whether a kind's objects work, and brings back those that do not. */
export interface Health {
  /** Watches an object that this run did not write. A write returns a probe of its own. */
  probe(address: Address, context: RunContext): Probe;
  /** Redoes what should have followed the object's write, which an earlier run may have died before. */
  resume?(address: Address, run: ApplyContext): Promise<void>;
  /** Starts a failed object again, as it is. Returns its new index, or undefined if it had not failed. */
  retry?(address: Address, run: ApplyContext): Promise<number | undefined>;
  /** Which of these unchanged objects have stopped working. With none, its requests do not grow with their number. */
  findUnhealthy?(addresses: Address[], context: PlanContext): Promise<Unhealthy[]>;
  /** Called just before `cause` is written. The probe is ready once the object has come through its restart. */
  watchRestart?(address: Address, cause: Address, run: ApplyContext): Promise<Probe | undefined>;
  /** Whether purging the object would stop work that is under way. */
  isRunning?(address: Address, cluster: Cluster): Promise<boolean>;
}

/** What a list call shows of an object. */
export interface Live {
  /** Nomad raises it at each write of the object. */
  index: number;
}

/** `hidden` when the token cannot see this kind at all. Its text names what could, such as "a management token". */
export type Listing<L extends Live> = Map<Address, L> | { hidden: string };

/** An object that is in the ledger. */
export interface Owned<L extends Live = Live, Memo = unknown> {
  address: Address;
  /** Undefined does not prove that the object is absent: Nomad filters lists by the token's rights. */
  live: L | undefined;
  entry: Entry<Memo>;
}

/** A declared object, with what the cluster's list and the ledger say of it. */
export interface Subject<Spec = unknown, L extends Live = Live, Memo = unknown> extends Omit<Owned<L, Memo>, "entry"> {
  desired: DesiredObject<Spec>;
  entry: Entry<Memo> | undefined;
}

/** A kind's part of a ledger entry. */
export interface Recorded<Memo = unknown> {
  index: number;
  memo?: Memo;
}

export interface Written<Memo = unknown> extends Recorded<Memo> {
  /** Set when the object takes time to become healthy. */
  ready?: Probe;
}

export type Comparison<Memo = unknown> = NoChange<Memo> | PlannedWrite<Memo>;

/** The live object matches its file. */
export interface NoChange<Memo = unknown> extends Recorded<Memo> {
  action?: undefined;
  /** Differs between any two states of the live object that would be planned differently. Saved plans check it. */
  liveFingerprint: string;
  notes?: string[];
  findings?: Finding[];
}

/** The live object is missing, or differs from its file. */
export interface PlannedWrite<Memo = unknown> extends Description {
  action: "create" | "update" | "rotate";
  /** Left out, it is `drift` if the files are as the ledger recorded them, and `file` otherwise. */
  cause?: Cause;
  liveFingerprint: string;
  findings?: Finding[];
  /** This very version was applied, failed, and was rolled back by Nomad. */
  reverted?: boolean;
  /** It completes a retry that an earlier run died in, so it is no new attempt at what has failed. */
  finishesRetry?: boolean;
  /** The object exists, and `--replace` purges it before this write. */
  recreates?: boolean;
  /** The running objects that Nomad restarts because of this write. The run waits for them too. */
  restartsObjects?: Address[];
  /** Saved to the ledger before the write, so that the next run can find the object after a crash. */
  memoBeforeWrite?: Memo;
  write(run: ApplyContext): Promise<Written<Memo>>;
  /** A second step for the same object. It runs once every write of the plan has ended, if this write succeeded. */
  followUp?(run: ApplyContext): Promise<Recorded<Memo>>;
  /** For `--atomic`. A creation needs none: it is undone by removing the object. */
  undo?: Undo<Memo>;
}

/** How to take a write or a removal back, or in a sentence, why that is not done. */
export type Undo<Memo = unknown> = Restorable<Memo> | { whyNot: string };

export interface Restorable<Memo = unknown> {
  /** The object's index when the plan was made. */
  priorIndex: number;
  /** It was not running then, so there is no health to wait for. */
  wasStopped?: boolean;
  /** Saved to the ledger first, as `memoBeforeWrite` is. */
  memoBeforeRestore?(run: ApplyContext): Promise<Memo>;
  /** Puts the object back as it was then. The write that it undoes may not have landed. */
  restore(run: ApplyContext): Promise<Recorded<Memo>>;
}

/** The difference cannot be worked out, or applied, without a key or a stronger token. */
export interface UnknownDiff extends Description {
  action: "opaque";
  exists: boolean;
  liveFingerprint: string;
}

export interface Removal extends Description {
  /** `forget` takes the object out of the ledger and leaves it in the cluster. */
  action: "purge" | "forget";
  liveFingerprint: string;
  remove?(run: ApplyContext): Promise<void>;
  undo?: Undo;
}

/** One object's use of another. */
export interface Use {
  user: Address;
  address: Address;
  /**
   * `file`: the user as it is declared. `live`: its latest version in the cluster. `earlier-version`: the latest has
   * dropped it, but an earlier one still runs, or may be reverted to.
   */
  where: "file" | "live" | "earlier-version";
  /** The user may well go on without it, so a person can have it purged all the same. */
  isOptional: boolean;
}
