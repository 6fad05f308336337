import type { Address } from "../../core/address.ts";

/** An object that the project owns and that no file declares, with all the evidence about it. */
export interface Orphan {
  readonly address: Address;
  /** What it uses. Those stay for as long as it does, and go only after it. */
  readonly dependencies: readonly Address[];
  readonly isKnownKind: boolean;
  readonly isTargeted: boolean;
  readonly isSuspended: boolean;
  readonly isProtected: boolean;
  /** `--replace` names it, so it does not wait for its successors. */
  readonly isReplaced: boolean;
  /** An earlier run held it as one of too many, and nobody has allowed that since. */
  readonly isOfMassPurge?: boolean;
  /** Why its kind cannot remove it as things stand. */
  readonly refusal?: Explanation;
  /** The objects that stay in the cluster and use it now. */
  readonly users: readonly Survivor[];
  /** The objects that take its place. */
  readonly successors: readonly Survivor[];
}

/** An object that stays, and how far it is from the state that would let an orphan go. */
export type Survivor = {
  readonly address: Address;
  /** It is a user that `--replace` would pass over. */
  readonly isOptional?: boolean;
} & (
  | { readonly outlook: "ready" }
  /** This run brings it there and waits for it. */
  | { readonly outlook: "awaited" }
  /** This run brings it there, but under `--detach` will not see the result. */
  | { readonly outlook: "detached" }
  /** `why` completes a sentence about it, such as "it is suspended". */
  | { readonly outlook: "stuck"; readonly why: string; readonly wayOn?: string }
);

/** The evidence that concerns every orphan alike. */
export interface RunEvidence {
  readonly noPurge: boolean;
  /** Some file has an error or could not be opened, so what looks removed may only have moved into it. */
  readonly hasErrors: boolean;
  /** The cluster was applied from a newer state of the folder than this one. */
  readonly newerApply?: Explanation;
  /** With more purges than this due, none is made. */
  readonly purgeLimit: number;
}

export interface Explanation {
  readonly message: string;
  /** The way on. */
  readonly hint?: string;
}

export type KeepReason =
  | "not-targeted"
  | "suspended"
  | "protected"
  | "no-purge"
  | "unknown-kind"
  | "folder-errors"
  | "stale-folder"
  | "refused"
  | "in-use"
  | "successor-unhealthy"
  | "detached"
  | "mass-purge";

export interface Keep extends Explanation {
  readonly verdict: "keep";
  readonly reason: KeepReason;
  /** A flag or a setting asked for this, so it is no failure of the run. */
  readonly isRequested: boolean;
  /** The survivor that is in the way. */
  readonly waitsFor?: Address;
}

export interface Purge {
  readonly verdict: "purge";
  /** The steps of this run that must succeed first. */
  readonly after: readonly Address[];
}

export type Decision = Purge | Keep;

/**
 * Decides, for each orphan, whether it is purged or kept. This is the only place that allows a deletion:
 * an orphan goes when no rule below finds a reason to keep it.
 */
export function decidePurges(orphans: readonly Orphan[], run: RunEvidence): Map<Address, Decision> {
  const kept = new Map<Address, Keep>();
  for (const orphan of orphans) {
    const keep = reasonInScope(orphan, run) ?? reasonInFolder(orphan, run) ?? reasonInCluster(orphan);
    if (keep) kept.set(orphan.address, keep);
  }
  keepDependencies(orphans, kept);

  const due = orphans.filter(({ address }) => isDue(kept.get(address)));
  const isTooMany = due.length > run.purgeLimit;
  for (const { address, isOfMassPurge } of due) {
    if (!kept.has(address) && (isTooMany || isOfMassPurge))
      kept.set(address, massPurge(isTooMany ? due.length : undefined));
  }
  keepDependencies(orphans, kept);

  const dependants = dependantsAmong(orphans);
  const decisionOf = (orphan: Orphan): Decision =>
    kept.get(orphan.address) ?? purgeAfter(orphan, dependants.get(orphan.address) ?? []);
  return new Map(orphans.map((orphan) => [orphan.address, decisionOf(orphan)]));
}

/** Whether an orphan goes now, or will once what is in its way has cleared, with nobody having to ask. */
export function isDue(decision: Decision | undefined): boolean {
  return decision?.verdict !== "keep" || !decision.isRequested || decision.reason === "detached";
}

/** Someone has asked this run to leave the orphan alone. */
function reasonInScope(orphan: Orphan, run: RunEvidence): Keep | undefined {
  const { address } = orphan;
  if (!orphan.isTargeted) {
    return requested("not-targeted", "It is outside this run's targets.", "A run without --target covers it.");
  }
  if (orphan.isSuspended) return requested("suspended", "It is suspended.", `Run \`hlx resume ${address}\`.`);
  if (orphan.isProtected) {
    const hint = `To purge it, set protect = false in hlx.hcl. To keep it unmanaged, run \`hlx forget ${address}\`.`;
    return requested("protected", "It is protected.", hint);
  }
  if (run.noPurge) return requested("no-purge", "This run purges nothing.", "A run without --no-purge purges it.");
  return undefined;
}

/** The folder does not prove that anyone meant to remove the orphan. */
function reasonInFolder(orphan: Orphan, run: RunEvidence): Keep | undefined {
  if (!orphan.isKnownKind) return requested("unknown-kind", "This hlx does not know its kind.", "Upgrade hlx.");
  if (run.hasErrors) {
    return held("folder-errors", {
      message: "Nothing is purged while a file has an error or cannot be opened.",
      hint: "Fix the errors, then run hlx again.",
    });
  }
  if (run.newerApply) return held("stale-folder", run.newerApply);
  return undefined;
}

/** Something in the cluster still needs the orphan. */
function reasonInCluster(orphan: Orphan): Keep | undefined {
  const { address, refusal, users } = orphan;
  if (refusal) return held("refused", refusal);

  const stuckUsers = users.filter((survivor) => survivor.outlook === "stuck");
  const user = stuckUsers.find(({ isOptional }) => !isOptional) ?? stuckUsers[0];
  if (user) {
    const message = `${user.address} still uses it: ${user.why}.`;
    const override = user.isOptional ? ` To purge it all the same, run \`hlx apply --replace ${address}\`.` : "";
    const hint = `It is purged once nothing uses it.${user.wayOn ? ` ${user.wayOn}` : override} To keep it unmanaged, run \`hlx forget ${address}\`.`;
    return { ...held("in-use", { message, hint }), waitsFor: user.address };
  }

  const successors = successorsToAwait(orphan);
  const successor = successors.find((survivor) => survivor.outlook === "stuck");
  if (successor) {
    const message = `${successor.address} takes its place and is not healthy: ${successor.why}.`;
    const wayOn = successor.wayOn ?? `To purge it first, run \`hlx apply --replace ${address}\`.`;
    const hint = `It is purged once that is healthy. ${wayOn}`;
    return { ...held("successor-unhealthy", { message, hint }), waitsFor: successor.address };
  }

  const unseen = [...users, ...successors].find((survivor) => survivor.outlook === "detached");
  if (unseen) {
    const message = `${unseen.address} must be healthy first, and --detach does not wait for that.`;
    return requested("detached", message, "The next run purges it, once that is healthy.");
  }
  return undefined;
}

/** Whatever a kept orphan uses is kept too, and so on down. */
function keepDependencies(orphans: readonly Orphan[], kept: Map<Address, Keep>): void {
  const byAddress = new Map(orphans.map((orphan) => [orphan.address, orphan]));
  // A Map's iterator also visits the entries that are added while it runs.
  for (const [user, keep] of kept) {
    for (const address of byAddress.get(user)?.dependencies ?? []) {
      if (!byAddress.has(address) || kept.has(address)) continue;
      kept.set(address, {
        verdict: "keep",
        reason: "in-use",
        message: `${user} still uses it, and is kept.`,
        hint: `It is purged together with ${user}.`,
        // A suspension is meant to end, so a purge that waits on one should be heard of.
        isRequested: keep.isRequested && keep.reason !== "suspended",
      });
    }
  }
}

function purgeAfter(orphan: Orphan, dependants: Address[]): Purge {
  const survivors = [...orphan.users, ...successorsToAwait(orphan)];
  const awaited = survivors.filter(({ outlook }) => outlook === "awaited").map(({ address }) => address);
  return { verdict: "purge", after: [...new Set([...dependants, ...awaited])] };
}

function successorsToAwait({ isReplaced, successors }: Orphan): readonly Survivor[] {
  return isReplaced ? [] : successors;
}

/** For each address, the orphans that use it. */
function dependantsAmong(orphans: readonly Orphan[]): Map<Address, Address[]> {
  const dependants = new Map<Address, Address[]>(orphans.map(({ address }) => [address, []]));
  for (const { address, dependencies } of orphans) {
    for (const dependency of dependencies) dependants.get(dependency)?.push(address);
  }
  return dependants;
}

function massPurge(purges: number | undefined): Keep {
  return held("mass-purge", {
    message: purges
      ? `It is one of ${purges} objects that would go, which is more than half of the project.`
      : "It lost its file together with more than half of the project.",
    hint: "Check that this is the right folder. If it is, pass --allow-mass-purge.",
  });
}

function requested(reason: KeepReason, message: string, hint: string): Keep {
  return { verdict: "keep", reason, message, hint, isRequested: true };
}

function held(reason: KeepReason, { message, hint }: Explanation): Keep {
  return { verdict: "keep", reason, message, hint, isRequested: false };
}
