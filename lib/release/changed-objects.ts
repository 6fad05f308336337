import type { Address } from "../core/address.ts";
import { canonical } from "../core/digest.ts";
import { changeOf, type ReadyPlan, removes, type Step } from "../engine/step.ts";
import { commandLineOf } from "../folder/command-line.ts";
import { kindFor } from "../kinds/index.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { ObjectState, ReleasedObject } from "../ledger/releases.ts";
import { declarationFrom, declarationOf } from "./declaration.ts";

/**
 * The objects whose declaration a plan changes, with what the ledger says of each before the run.
 * Undefined if the plan is no release: it only repairs drift, rotates tokens, or takes note of edited comments.
 */
export function changedObjects(plan: ReadyPlan, ledger: Ledger): Record<Address, ReleasedObject> | undefined {
  const { objects: declared } = plan.context;
  const changed: Record<Address, ReleasedObject> = {};
  const released = (address: Address): ReleasedObject => ({
    before: stateOf(address, ledger.get(address)),
    declared: declarationOf(address, declared),
  });
  let isRelease = false;

  for (const [address, entry] of plan.refresh) {
    const before = ledger.get(address);
    const hasNewPins = canonical(entry?.pins) !== canonical(before?.pins);
    if (entry && hasNewPins) isRelease = true;
    if (entry?.digest === before?.digest && !hasNewPins) continue;
    changed[address] = { ...released(address), isUnwritten: hasNewPins ? undefined : true };
  }

  for (const step of plan.steps) {
    const { address } = step;
    const change = changeOf(step);
    const entry = plan.context.options.takenOver?.has(address) ? undefined : ledger.get(address);
    // An implied object is never owned, and one that `--replace` makes again is declared as it was.
    if (!change || (removes(step) ? declared.has(address) : !declared.has(address))) continue;
    const isEdit = changesDeclaration(step, plan, entry);
    // A variable is written for the sake of a token's new `deliver`, although its own file is as it was.
    const takesDelivery = change.cause === "file" && declared.get(address)?.received !== undefined;
    const losesDelivery = change.cause === "file" && String(entry?.after) !== String(afterOf(step));
    if (!isEdit && !takesDelivery && !losesDelivery) continue;
    if (isEdit && step.type !== "fail") isRelease = true;
    changed[address] = {
      ...released(address),
      before: stateOf(address, entry),
      isAdopted: (!entry && change.action !== "create") || undefined,
      lostData: change.destroysData || undefined,
    };
  }
  return isRelease || plan.context.options.only ? changed : undefined;
}

/** For a job that is about to lose a pin. Its folder is not read, so its declaration is taken to be as applied. */
export function unpinnedObject(address: Address, entry: Entry): ReleasedObject {
  return { before: stateOf(address, entry), declared: declarationFrom(entry, []) };
}

function changesDeclaration(step: Step, { context }: ReadyPlan, entry: Entry | undefined): boolean {
  const desired = context.objects.get(step.address);
  if (!desired || desired.digest !== entry?.digest) return true;
  return step.type === "write" && canonical(step.intent?.pins) !== canonical(entry.pins);
}

function afterOf(step: Step): Address[] | undefined {
  return step.type === "write" ? step.intent?.after : undefined;
}

/** Undefined for an object that is unowned, or claimed and never applied. */
export function stateOf(address: Address, entry: Entry | undefined): ObjectState | undefined {
  if (!entry?.digest) return undefined;
  const { file, digest, ownDigest, keylessDigest, index, after } = entry;
  const runsOnce = kindFor(address)?.sync.versions?.runsOnce(entry) || undefined;
  const hasFailed = entry.health === "failed" || undefined;
  return { file, digest, ownDigest, keylessDigest, index, after, ...commandLineOf(entry), runsOnce, hasFailed };
}
