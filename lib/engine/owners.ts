import { type Address, kindOf, matchesGlob } from "../core/address.ts";
import { isRecord } from "../core/data.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { noteWork } from "../core/heap.ts";
import { listOf } from "../core/words.ts";
import { filesDigestOf } from "../folder/command-line.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { type Holder, ownedElsewhere } from "../ledger/other-projects.ts";
import { Secret } from "../secrets/secret.ts";
import { describeHolder, holdersOf, isSibling, ledgerIdIn, seesAllLedgers } from "./holders.ts";
import { takenFrom } from "./plan-builder.ts";
import type { Planning } from "./planning.ts";
import { changeOf, type Step } from "./step.ts";

/** What the same folder declares for another env. Undefined if it does not declare the object there. */
export type DeclaredIn = (env: string, address: Address) => Promise<DesiredObject | undefined>;

/**
 * Stops each step that would take another project's object, or fight another owner over one.
 * A plan with nothing to write or adopt reads no other ledger.
 */
export async function checkOwners(planning: Planning, declaredIn: DeclaredIn | undefined): Promise<void> {
  const { builder, context, entries } = planning;
  const own = ledgerIdIn(context);
  const takenFromNobody: Address[] = [];

  for (const step of [...builder.steps.values()]) {
    const { address } = step;
    const desired = context.objects.get(address);
    const isNew = !entries.get(address)?.digest;
    if (!desired || !(isNew || step.type === "write")) continue;
    const previousOwner = context.options.takenOver?.get(address);
    if (previousOwner) {
      builder.note(address, takenFrom(previousOwner));
      continue;
    }

    noteWork("ordered");
    const { holders, findings } = await holdersOf(address, context);
    builder.findings.push(...findings.filter((finding) => !builder.findings.includes(finding)));
    const stranger = holders.find(({ id }) => !isSibling(id, own));
    const siblings = holders.filter(({ id }) => isSibling(id, own) && id.env !== own.env);
    if (stranger && isNew) builder.fail(ownedElsewhere(address, stranger.id, own), desired);
    else if (stranger) builder.refuse(address, ownedTwice(address, stranger));
    else if (step.type === "write") await checkSharing(step, desired, siblings, planning, declaredIn);

    const existsAlready = changeOf(step) !== undefined && changeOf(step)?.action !== "create";
    if (isNew && existsAlready && holders.length === 0) takenFromNobody.push(address);
  }
  if (takenFromNobody.length === 0 || (await seesAllLedgers(context))) return;

  // The old owner would never hear of the move, and would purge the object once its file is removed there.
  const { takeOver = [], takenOver } = context.options;
  const foundNoOwner = takenOver?.size === 0;
  const unmoved = takenFromNobody.filter(
    (address) => foundNoOwner && takeOver.some((glob) => matchesGlob(glob, address)),
  );
  for (const address of unmoved) builder.fail(ownerOutOfSight(address), context.objects.get(address) as DesiredObject);
  const adopted = takenFromNobody.filter((address) => !unmoved.includes(address));
  if (adopted.length > 0) builder.findings.push(ownerUnseen(adopted));
}

function ownerOutOfSight(address: Address): HlxError {
  return new HlxError("owner-unknown", `${address} cannot be taken over: no ledger that this token can see owns it.`, {
    hint: "Use a token that may write the owner's ledger too. If nobody owns it, leave out --take-over.",
  });
}

function ownedTwice(address: Address, other: Holder): HlxError {
  return new HlxError(
    "owned-twice",
    `It is also owned by ${describeHolder(other)}, and the two would overwrite each other.`,
    {
      hint: `In the project that should have it, run \`hlx apply --take-over ${address}\`.`,
    },
  );
}

function ownerUnseen(addresses: Address[]): Finding {
  return {
    severity: "warning",
    code: "owner-unseen",
    message: `This run takes over ${listOf(addresses)}, and the token cannot see every ledger. Another project may own it.`,
    hint: "`hlx inventory`, with a management token, shows the owner. To let this token check, allow it to read the variables under hlx/ in every namespace.",
  };
}

async function checkSharing(
  step: Step,
  desired: DesiredObject,
  siblings: Holder[],
  planning: Planning,
  declaredIn: DeclaredIn | undefined,
): Promise<void> {
  const { builder, context } = planning;
  const { address } = desired;
  const isRepair = changeOf(step)?.cause === "drift" && changeOf(step)?.action === "update";
  for (const sibling of siblings) {
    const env = sibling.id.env as string;
    const theirs = await declaredIn?.(env, address);
    if (theirs && !isDeclaredAlike(desired, theirs)) {
      builder.fail(declaredDifferently(desired, env), desired);
      return;
    }
    // What looks like drift may be an edit that the other env's checkout has and this one lacks.
    const hasAppliedThis = [desired.digest, theirs?.digest].includes(sibling.entry.digest);
    const mayBeTheirEdit = !hasAppliedThis && (theirs !== undefined || mayHaveWritten(sibling, address, planning));
    if (mayBeTheirEdit && isRepair && context.options.unattended) {
      const message = `It is shared with env ${env}, which has applied another version of it, so it is left as it is.`;
      const hint = `Bring both envs to the same files.${theirs ? "" : ` If env ${env} is no longer in use, destroy it.`}`;
      builder.leaveAlone(address, { message, hint });
      return;
    }
  }
}

/** Whether the live object may be what that ledger's env last wrote. Another region's indexes say nothing here. */
function mayHaveWritten({ entry, region }: Holder, address: Address, { listings }: Planning): boolean {
  if (region !== undefined || entry.index === 0) return true;
  const listing = listings.get(kindOf(address));
  return !(listing instanceof Map) || listing.get(address)?.index === entry.index;
}

function isDeclaredAlike(ours: DesiredObject, theirs: DesiredObject): boolean {
  // Each env has tokens of its own, so a variable that receives one differs between them.
  if (ours.received || theirs.received) return false;
  if (filesDigestOf(ours) === filesDigestOf(theirs)) return true;
  return ours.spec !== undefined && isSameData(ours.spec, theirs.spec);
}

/** It looks into each `Secret`. Whatever else it cannot look into, such as a function, counts as different. */
function isSameData(a: unknown, b: unknown): boolean {
  if (a instanceof Secret && b instanceof Secret) return isSameData(a.reveal(), b.reveal());
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((each, at) => isSameData(each, b[at]));
  if (!isLiteral(a) || !isLiteral(b)) return a === b;
  return Object.keys({ ...a, ...b }).every((key) => isSameData(a[key], b[key]));
}

function isLiteral(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function declaredDifferently({ address }: DesiredObject, env: string): HlxError {
  return new HlxError("shared-differently", `${address} is shared with env ${env}, which declares it differently.`, {
    hint: "Declare it alike in both, or give each env one of its own, under another name or in its own namespace.",
  });
}
