import type { Address } from "../core/address.ts";
import { mapLimited } from "../core/concurrency.ts";
import type { Finding } from "../core/finding.ts";
import type { Pin } from "../engine/pins.ts";
import type { Change, PlanOptions, Unhealthy } from "../engine/plan.ts";
import type { KeepReason } from "../engine/purge/decide.ts";
import type { Verdict } from "../engine/wait.ts";
import { kindFor } from "../kinds/index.ts";
import { describeHolder, holderIsAlive } from "../ledger/holder.ts";
import { type LockState, readLock } from "../ledger/lock.ts";
import { readSuspensions, type Suspension, suspensionOf } from "../ledger/suspensions.ts";
import { isRolledBack } from "../release/holds.ts";
import { lockPlace } from "./lock.ts";
import { planProject } from "./plan.ts";
import type { Session } from "./session.ts";

export interface ObjectStatus {
  address: Address;
  sync: "synced" | "new" | "changed" | "drifted" | "due" | "unowned" | "removed" | "unchecked" | "error";
  /** Only for kinds that have one. */
  health?: Verdict["state"];
  reason?: string;
  suspended: boolean;
  /** Reconcile leaves it alone, since it was rolled back to this release. */
  rolled_back_to?: number;
  /** Reconcile does not make its change, since `--atomic` has undone that before. */
  undone?: true;
  /** Why an object with no file is not purged. */
  kept?: KeepReason;
}

export interface Status {
  project: string;
  env?: string;
  objects: ObjectStatus[];
  suspensions: Suspension[];
  pins: readonly Pin[];
  /** Who holds the lock, if anyone does. */
  lock?: string;
  findings: Finding[];
}

/** Enough at once that jobs share their list calls. */
const PROBES = 2000;

export async function projectStatus(session: Session, options: PlanOptions): Promise<Status> {
  const { client, ledgerId } = session;
  const { plan, cluster, folder, ledger, holds } = await planProject(session, { ...options, allowMassPurge: true });
  const [suspensions, lock] = await Promise.all([
    readSuspensions(client, ledgerId),
    readLock(client, lockPlace(session)),
  ]);

  // Each line overrides those before it, so "removed" and "error" stay only where nothing more is known.
  const syncs = new Map<Address, ObjectStatus["sync"]>([
    ...(options.targets?.length ? [] : ledger.entries()).map(([address]) => [address, "removed"] as const),
    ...plan.steps.map(({ address }) => [address, "error"] as const),
    ...plan.unchanged.map((address) => [address, "synced"] as const),
    ...plan.unchecked.map((address) => [address, "unchecked"] as const),
    ...plan.changes.map((change) => [change.address, syncOf(change)] as const),
  ]);
  const absent = new Set(plan.changes.filter(({ action }) => action === "create").map(({ address }) => address));
  const unhealthy = new Map(plan.unhealthy.map((each) => [each.address, each]));
  const kept = new Map(plan.kept.map(({ address, reason }) => [address, reason]));
  const objects = await mapLimited([...syncs].sort(), PROBES, async ([address, sync]): Promise<ObjectStatus> => {
    const kind = kindFor(address);
    const hasNoHealth = absent.has(address) || sync === "error";
    const probed = hasNoHealth ? undefined : await kind?.health?.probe(address, plan.context)();
    const verdict = withTrouble(probed, unhealthy.get(address));
    const wayOn = verdict?.state === "needs-person" ? ` ${verdict.hint}` : "";
    const reason = verdict && folder.masker.known(verdict.reason + wayOn);
    return {
      address,
      sync,
      health: verdict?.state,
      reason,
      suspended: suspensionOf(suspensions, address) !== undefined,
      rolled_back_to: isRolledBack(holds, address, plan.context.objects) ? holds.rolledBack[address]?.to : undefined,
      undone: plan.undoneBefore?.has(address) || undefined,
      kept: kept.get(address),
    };
  });
  const isHeld = lock && isStillHeld(lock, (await cluster.identity()).seesAll);
  return {
    project: plan.project,
    env: plan.env,
    objects,
    suspensions,
    pins: plan.pins,
    lock: isHeld ? describeHolder(lock.items) : undefined,
    findings: plan.findings,
  };
}

/** The lock's variable outlives a holder that died. */
function isStillHeld({ items, lapsed }: LockState, seesAll: boolean): boolean {
  if (holderIsAlive(items) === false) return false;
  // Nomad shows its lock only to a management token, and has none on a variable that is kept by heartbeats.
  const canTellExpiry = seesAll && !items.beat;
  return !(canTellExpiry && lapsed);
}

/** A probe judges the allocations that there are, so it can miss one that is gone. */
function withTrouble(verdict: Verdict | undefined, trouble: Unhealthy | undefined): Verdict | undefined {
  if (!trouble || verdict?.state === "failed") return verdict;
  return { state: trouble.isRecovering ? "waiting" : "failed", reason: trouble.reason };
}

/** Whether an object is in sync and healthy. One that is kept on purpose, or hidden from the token, is no trouble. */
export function isWell({ sync, health, kept }: ObjectStatus): boolean {
  const isInSync = sync === "synced" || sync === "unchecked" || kept === "protected";
  return isInSync && (health === undefined || health === "ready");
}

function syncOf({ action, cause }: Change): ObjectStatus["sync"] {
  if (action === "purge" || action === "forget") return "removed";
  if (action === "adopt") return "unowned";
  if (cause !== "file") return cause === "drift" ? "drifted" : "due";
  return action === "create" ? "new" : "changed";
}
