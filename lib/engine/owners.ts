import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { filesDigestOf } from "../folder/command-line.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { type Holder, ownedElsewhere } from "../ledger/other-projects.ts";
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
  if (takenFromNobody.length > 0 && !(await seesAllLedgers(context)))
    builder.findings.push(ownerUnseen(takenFromNobody));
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
  { builder, context }: Planning,
  declaredIn: DeclaredIn | undefined,
): Promise<void> {
  const { address } = desired;
  const isRepair = changeOf(step)?.cause === "drift" && changeOf(step)?.action === "update";
  for (const { id, entry } of siblings) {
    const env = id.env as string;
    const theirs = await declaredIn?.(env, address);
    if (theirs && !isDeclaredAlike(desired, theirs)) {
      builder.fail(declaredDifferently(desired, env), desired);
      return;
    }
    // What looks like drift may be an edit that the other env's checkout has and this one lacks.
    if (theirs && isRepair && context.options.unattended && entry.digest !== desired.digest) {
      const message = `It is shared with env ${env}, which has applied another version of it, so it is left as it is.`;
      builder.leaveAlone(address, { message, hint: "Bring both envs to the same files." });
      return;
    }
  }
}

function isDeclaredAlike(ours: DesiredObject, theirs: DesiredObject): boolean {
  // Each env has tokens of its own, so a variable that receives one differs between them.
  if (ours.received || theirs.received) return false;
  if (filesDigestOf(ours) === filesDigestOf(theirs)) return true;
  return isPlainData(ours.spec) && Bun.deepEquals(ours.spec, theirs.spec);
}

/** A comparison cannot see into a `Secret`, and would find any two of them equal. */
function isPlainData(value: unknown): boolean {
  if (value === undefined) return false;
  const isPlain = (each: unknown): boolean => {
    if (typeof each !== "object" || each === null) return typeof each !== "function";
    const isLiteral = Array.isArray(each) || Object.getPrototypeOf(each) === Object.prototype;
    return isLiteral && Object.values(each).every(isPlain);
  };
  return isPlain(value);
}

function declaredDifferently({ address }: DesiredObject, env: string): HlxError {
  return new HlxError("shared-differently", `${address} is shared with env ${env}, which declares it differently.`, {
    hint: "Declare it alike in both, or give each env one of its own, under another name or in its own namespace.",
  });
}
