import type { Address } from "../core/address.ts";
import { canonical, digestOf } from "../core/digest.ts";
import type { Finding } from "../core/finding.ts";
import { buildGraph } from "../engine/graph.ts";
import type { PlanOptions } from "../engine/plan.ts";
import { makePlan } from "../engine/planner.ts";
import { scopeOfRun } from "../engine/scope.ts";
import type { ReadyPlan } from "../engine/step.ts";
import { assembleFolder } from "../folder/assemble.ts";
import type { Folder } from "../folder/folder.ts";
import { KINDS } from "../kinds/index.ts";
import type { Entry } from "../ledger/entry.ts";
import { type Holds, readHolds } from "../ledger/holds.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { ReleasedObject } from "../ledger/releases.ts";
import { Cluster } from "../nomad/cluster.ts";
import { readRegion } from "../nomad/fingerprint.ts";
import { presentable } from "../project/findings.ts";
import { refuseOtherFolder } from "../project/origin.ts";
import type { Planned } from "../project/plan.ts";
import type { Session } from "../project/session.ts";
import { stateOf } from "./changed-objects.ts";
import { declarationOf } from "./declaration.ts";
import type { ReleaseFacts } from "./record.ts";
import { type Fate, findRestoration, type Restoration } from "./restoration.ts";
import { readTarget, type Target } from "./target.ts";

/** What the apply of a rollback needs beyond its plan. */
export interface Rollback {
  target: Target;
  /** It takes up a rollback that did not end well, whose release must be closed even if nothing is left to write. */
  isUnfinished: boolean;
  /** What reconcile must leave alone from its first write on. */
  holds: Holds;
  /** Its own release, given the objects that its plan changes. */
  asRelease(changed: Record<Address, ReleasedObject>): Omit<ReleaseFacts, "command">;
}

/** Plans the return to release `to`, or to the one before the latest. It writes nothing. */
export async function planRollback(session: Session, to: number | undefined, asked: PlanOptions): Promise<Planned> {
  const { client, config, flags, env } = session;
  const cluster = new Cluster(client);
  const ledger = await Ledger.open(client, session.ledgerId);
  const holds = await readHolds(client, ledger);
  const target = await readTarget(client, ledger, to);
  const emptyFolder = assembleFolder(config, [], flags, env);
  const globs = asked.targets ?? [];
  const restoration = await findRestoration({ session, cluster, ledger, target, globs, emptyFolder });
  const folder = assembleFolder(config, restoration.objects, flags, env);
  await refuseOtherFolder(
    client,
    folder,
    ledger,
    "Run it in a clone of that folder, or outside any clone with --project.",
  );

  const fates = fatesInScope(restoration, folder, ledger, target, globs);
  const only = new Set([...addressesToPlan(fates), ...failedDependants(fates, folder, ledger)]);
  // A person sees every purge here, and what was added in one release may well be most of the project.
  const options: PlanOptions = { ...asked, targets: undefined, only, allowMassPurge: true, destroyData: false };
  const made = await makePlan({ folder, cluster, ledger, options, kinds: KINDS, review: async () => [] });

  // These come after planning, since an error in the plan would hold back every purge.
  const findings = [
    ...(session.warnings ?? []),
    ...(to === undefined ? undoesRollback(target) : []),
    ...failedVersions(target, made),
    ...findingsAbout(target, fates, ledger, asked),
    ...made.findings.filter(({ code }) => code !== "resource-unmatched"),
  ];
  const plan: ReadyPlan = {
    ...made,
    findings: presentable(findings, folder),
    refresh: new Map([...made.refresh, ...restoredInputs(fates, target, ledger)]),
    kept: made.kept.filter(({ reason }) => reason !== "not-targeted"),
  };
  const latest = target.since.at(-1);
  const isUnfinished = latest?.request === requestOf(target.number, globs) && !latest.isComplete;
  const rollback: Rollback = {
    target,
    isUnfinished,
    holds: holdsAfter(holds, fates, target, plan),
    asRelease: (changed) => releaseOf(target, globs, changed),
  };
  const region = plan.changes.length > 0 ? await readRegion(client) : undefined;
  return { plan, folder, cluster, ledger, region, holds, rollback };
}

/** Targets bring along what they depend on, as in any other run. */
function fatesInScope(
  { fates }: Restoration,
  folder: Folder,
  ledger: Ledger,
  target: Target,
  targets: string[],
): Map<Address, Fate> {
  if (targets.length === 0) return fates;
  const graph = buildGraph(folder.objects(), KINDS, folder.config);
  // A target may name an object that is in neither the graph nor the ledger, such as one that cannot be restored.
  const released = [...target.objects].map(([address, { before }]): [Address, Entry] => [
    address,
    before ?? { file: "", digest: "", index: 0 },
  ]);
  const scope = scopeOfRun(graph, new Map([...released, ...ledger.entries()]), { targets });
  return new Map([...fates].filter(([address]) => scope.isTargeted(address)));
}

function addressesToPlan(fates: Map<Address, Fate>): Address[] {
  return [...fates].filter(([, { type }]) => type === "restore" || type === "purge").map(([address]) => address);
}

/** A job that a bad value has killed is as it was at the target, yet must be started again once the value is back. */
function failedDependants(fates: Map<Address, Fate>, folder: Folder, ledger: Ledger): Address[] {
  const isToRevive = (address: Address): boolean => {
    const entry = ledger.get(address);
    if (!entry?.health || fates.has(address) || stateOf(address, entry)?.runsOnce) return false;
    return entry.after?.some((before) => fates.get(before)?.type === "restore") ?? false;
  };
  const comparable = folder.objects().filter(({ spec }) => spec !== undefined);
  return comparable.map(({ address }) => address).filter(isToRevive);
}

/** Whoever rolls back one object after another, or wants to go further back, gets the opposite without `--to`. */
function undoesRollback({ number, since }: Target): Finding[] {
  const { release, restores } = since.at(-1) ?? {};
  if (restores === undefined || restores === number) return [];
  const message = `Release ${release} was a rollback, and this one undoes it.`;
  const hint = `To take more back to release ${restores}, pass --to ${restores}.`;
  return [{ severity: "warning", code: "rolled-back", message, hint }];
}

/** A release can end well and still hold a bad version, as when its canary is aborted afterwards. */
function failedVersions({ objects }: Target, { changes }: ReadyPlan): Finding[] {
  const failed = changes.filter(({ address }) => objects.get(address)?.before?.hasFailed);
  return failed.map(({ address }) => ({
    severity: "warning",
    code: "failed-release",
    address,
    message: `${address} goes back to a version that had failed or been aborted.`,
    hint: "`hlx history` shows the other releases, for --to.",
  }));
}

function findingsAbout(
  { number, release, objects }: Target,
  fates: Map<Address, Fate>,
  ledger: Ledger,
  { keepGoing }: PlanOptions,
): Finding[] {
  const findings: Finding[] = [];
  if (release && !release.isComplete && !release.undone) {
    const message = `Release ${number} did not succeed either.`;
    findings.push({
      severity: "warning",
      code: "failed-release",
      message,
      hint: "`hlx history` shows the others, for --to.",
    });
  }
  const goOn = keepGoing ? undefined : "To roll back the rest without it, pass --keep-going.";
  for (const [address, fate] of [...fates].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const { before, lostData } = objects.get(address) ?? {};
    if (fate.type === "unrestorable") {
      const message = `${address} cannot be restored. ${fate.why}`;
      findings.push({ severity: "error", code: "unrestorable", address, message, hint: goOn });
    } else if (fate.type === "restore" && lostData) {
      const message = `The data of ${address} cannot be restored: it was deleted. The volume itself can come back, empty.`;
      findings.push({ severity: "error", code: "unrestorable", address, message, hint: goOn });
    } else if (fate.type === "leave") {
      findings.push({
        severity: "warning",
        code: "not-rolled-back",
        address,
        message: `${address} stays as it is. ${fate.why}`,
      });
    } else if (fate.type === "not-rerun" && ledger.get(address)?.digest !== before?.digest) {
      const message = `${address} stays as it is: it is a batch job, and restoring it would run it again.`;
      const hint = `To run its old version, run \`hlx rollback --to ${number} --target ${address}\`.`;
      findings.push({ severity: "warning", code: "not-rolled-back", address, message, hint });
    }
  }
  return findings;
}

/** The entries of the jobs that are not written, with the pins that they had at the target. */
function restoredInputs(fates: Map<Address, Fate>, { objects }: Target, ledger: Ledger): [Address, Entry][] {
  return [...fates].flatMap(([address, { type }]): [Address, Entry][] => {
    const entry = ledger.get(address);
    const { pins, overrides } = objects.get(address)?.before ?? {};
    if (!entry || (type !== "unchanged" && type !== "not-rerun")) return [];
    if (canonical(pins) === canonical(entry.pins)) return [];
    return [[address, { ...entry, pins, overrides: type === "unchanged" ? overrides : entry.overrides }]];
  });
}

/** Each object that the rollback leaves other than its files say is held, or reconcile would put the change back. */
function holdsAfter(holds: Holds, fates: Map<Address, Fate>, { number, objects }: Target, plan: ReadyPlan): Holds {
  const rolledBack = { ...holds.rolledBack };
  const written = new Set(plan.changes.map(({ address }) => address));
  for (const [address, fate] of fates) {
    const { before, declared, isUnwritten } = objects.get(address) ?? {};
    if (fate.type === "leave") continue;
    // A batch job that is not run again still gets its old pins back, so reconcile would run it.
    const standing = fate.type === "not-rerun" ? before : declarationOf(address, plan.context.objects);
    const isAsDeclared = standing?.digest === declared?.digest;
    if (isAsDeclared || (isUnwritten && !written.has(address))) delete rolledBack[address];
    else rolledBack[address] = { to: number, digest: declared?.digest, files: declared?.files ?? [] };
  }
  return { ...holds, rolledBack };
}

function requestOf(number: number, targets: string[]): string {
  return digestOf("rollback", canonical({ number, targets }));
}

function releaseOf(
  { number, release, since, objects }: Target,
  targets: string[],
  changed: Record<Address, ReleasedObject>,
): Omit<ReleaseFacts, "command"> {
  // The folder is what it was, whatever this run writes.
  const withDeclarations = Object.entries(changed).map(([address, object]) => [
    address,
    { ...object, declared: objects.get(address)?.declared, isAdopted: undefined },
  ]);
  const { path, namespace = "default" } = release ?? since[0] ?? {};
  return {
    objects: Object.fromEntries(withDeclarations),
    request: requestOf(number, targets),
    restores: number,
    commit: release ? release.commit : since[0]?.previousCommit,
    uncommitted: release?.uncommitted ?? false,
    path,
    namespace,
  };
}
