// How a run respects, and lifts, the holds that `rollback` and `--atomic` leave for `reconcile`.
import { type Address, matchesGlob } from "../core/address.ts";
import { codeOf } from "../core/error.ts";
import { type Finding, hasErrors } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import type { Outcome } from "../engine/events.ts";
import type { Change, PlanOptions } from "../engine/plan.ts";
import type { ReadyPlan } from "../engine/step.ts";
import { areSameHolds, type Holds, NO_HOLDS, readHolds, writeHolds } from "../ledger/holds.ts";
import { HOLDS_PART, Ledger } from "../ledger/ledger.ts";
import type { LockOptions } from "../ledger/lock.ts";
import { withLock } from "../project/lock.ts";
import type { Session } from "../project/session.ts";
import { type Declared, declarationOf, hasSameFiles } from "./declaration.ts";
import { stillUndone, undoneBy } from "./undone.ts";

/** Whether an object was rolled back, and its files are still the ones that it was rolled back from. */
export function isRolledBack({ rolledBack }: Holds, address: Address, objects: Declared): boolean {
  const hold = rolledBack[address];
  return hold !== undefined && hasSameFiles(address, objects, hold.files);
}

/** For a run with nobody watching. */
export function respectingHolds(options: PlanOptions, holds: Holds): PlanOptions {
  const skip: PlanOptions["skip"] = (address, objects) =>
    options.skip?.(address, objects) === true || isRolledBack(holds, address, objects);
  return { ...options, skip };
}

/** For every run. */
export function withoutMoved(options: PlanOptions, { movedTo }: Holds): PlanOptions {
  if (!movedTo) return options;
  const skip: PlanOptions["skip"] = (address, objects) =>
    options.skip?.(address, objects) === true || (address in movedTo && !isTakenBack(address, options));
  return { ...options, skip };
}

export function movedFindings({ movedTo = {} }: Holds, { context }: ReadyPlan): Finding[] {
  return Object.entries(movedTo).flatMap(([address, project]): Finding[] => {
    const { file } = context.objects.get(address) ?? {};
    if (file === undefined || isTakenBack(address, context.options)) return [];
    const message = `Project ${project} has taken over ${address}, so this one leaves it alone.`;
    const hint = `Remove its file. To take it back, run \`hlx apply --take-over ${address}\`.`;
    return [{ severity: "warning", code: "taken-over", address, file, message, hint }];
  });
}

/** Warns a person who is about to make again what a rollback took back. */
export function repeatedChanges(holds: Holds, { changes, context }: ReadyPlan): Finding[] {
  const isRepeat = ({ address, cause }: Change): boolean => {
    // The same files make another version with other inputs.
    const isSameVersion = declarationOf(address, context.objects)?.digest === holds.rolledBack[address]?.digest;
    return cause === "file" && isSameVersion && isRolledBack(holds, address, context.objects);
  };
  const repeated = changes.filter(isRepeat).map(({ address }) => address);
  if (repeated.length === 0 || context.options.destroy) return [];
  const message = `This makes changes again that were rolled back: ${listOf(repeated)}.`;
  return [{ severity: "warning", code: "rolled-back", message, hint: "To keep the rollback, revert their files." }];
}

/** The holds that remain once a plan is under way. A person's apply ends those on all that it covers. */
export function holdsAfterPlan(holds: Holds, plan: ReadyPlan): Holds {
  if (holds === NO_HOLDS) return holds;
  const { objects, options } = plan.context;
  const covered = new Set([...plan.steps.map(({ address }) => address), ...plan.unchanged]);
  // A broken or outdated folder is no evidence that anyone has changed a file.
  const isFolderSound = !hasErrors(plan.findings) && plan.missingCredential.length === 0 && !plan.newerApply;
  const stays = (address: Address): boolean => {
    if (!options.unattended && covered.has(address)) return false;
    return !isFolderSound || isRolledBack(holds, address, objects);
  };
  const undone = isFolderSound ? stillUndone(holds.undone, plan.context) : holds.undone;
  const isStillMoved = (address: Address): boolean =>
    !isTakenBack(address, options) && (objects.has(address) || !isFolderSound);
  const movedTo = keeping(holds.movedTo ?? {}, isStillMoved);
  return {
    movedTo: Object.keys(movedTo).length > 0 ? movedTo : undefined,
    rolledBack: keeping(holds.rolledBack, stays),
    undone: keeping(undone, (address) => options.unattended === true || !covered.has(address)),
  };
}

/** The holds that remain once `--atomic` has undone a plan. What was rolled back before it is rolled back again. */
export function holdsAfterUndo(holds: Holds, plan: ReadyPlan, outcome: Outcome): Holds {
  return {
    rolledBack: holds.rolledBack,
    undone: { ...holdsAfterPlan(holds, plan).undone, ...undoneBy(plan, outcome) },
  };
}

/** Lifts the holds on the addresses that `glob` matches. Returns those addresses. */
export async function liftHolds(session: Session, glob: string, lock: LockOptions): Promise<Address[]> {
  const { client, ledgerId } = session;
  if (!(await Ledger.salvage(client, ledgerId)).parts.has(HOLDS_PART)) return [];
  return withLock(session, lock, async () => {
    const ledger = await Ledger.salvage(client, ledgerId);
    const holds = await readHolds(client, ledger).catch((error: unknown) => {
      if (codeOf(error) === "ledger-damaged" && glob === "*") return undefined;
      throw error;
    });
    const { rolledBack, undone } = holds ?? NO_HOLDS;
    const stays = (address: Address): boolean => !matchesGlob(glob, address);
    const next = { ...holds, rolledBack: keeping(rolledBack, stays), undone: keeping(undone, stays) };
    if (!holds || !areSameHolds(holds, next)) await writeHolds(client, ledger, next);
    return Object.keys({ ...rolledBack, ...undone }).filter((address) => !stays(address));
  });
}

function isTakenBack(address: Address, { takeOver = [] }: PlanOptions): boolean {
  return takeOver.some((glob) => matchesGlob(glob, address));
}

function keeping<Hold>(holds: Record<Address, Hold>, stays: (address: Address) => boolean): Record<Address, Hold> {
  return Object.fromEntries(Object.entries(holds).filter(([address]) => stays(address)));
}
