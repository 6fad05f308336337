import type { Address } from "../core/address.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { ownedElsewhere, readOtherProjects } from "../ledger/other-projects.ts";
import { isSibling } from "./holders.ts";
import type { HealthStep, Intent, ReadyPlan, Step, WriteStep } from "./step.ts";

/** Puts an object's ledger entry back as it was, unless its step has recorded a write since. */
export type WithdrawIntent = (address: Address) => void;

/** Records what the run is about to do before it does any of it, so that a crash leaves no object without an owner. */
export async function recordIntent(plan: ReadyPlan, ledger: Ledger): Promise<WithdrawIntent> {
  const { cluster, options } = plan.context;
  for (const [address, entry] of plan.refresh) ledger.set(address, entry);

  const intents = new Map<Address, { before: Entry | undefined; intended: Entry }>();
  for (const step of plan.steps) {
    const before = ledger.get(step.address);
    const intended = entryBeforeStep(step, before, options.detach === true);
    if (!intended) continue;
    intents.set(step.address, { before, intended });
    ledger.set(step.address, intended);
  }
  const withdraw: WithdrawIntent = (address) => {
    const intent = intents.get(address);
    if (intent && ledger.get(address) === intent.intended) ledger.set(address, intent.before);
  };
  await ledger.save();

  // Each project has a lock of its own. Of two that take one object at once, at least one sees the other here.
  const newlyOwned = [...intents].filter(([, { before }]) => !before).map(([address]) => address);
  if (newlyOwned.length === 0) return withdraw;
  const { holders } = await readOtherProjects(cluster.client, ledger.id);
  for (const taken of newlyOwned) {
    const owner = holders.get(taken)?.find(({ id }) => !isSibling(id, ledger.id))?.id;
    if (!owner) continue;
    for (const address of intents.keys()) withdraw(address);
    await ledger.save();
    throw ownedElsewhere(taken, owner, ledger.id);
  }
  return withdraw;
}

/** What the ledger must say while a step is under way. Undefined if its entry can stay as it is. */
function entryBeforeStep(step: Step, before: Entry | undefined, detach: boolean): Entry | undefined {
  if (step.type === "adopt") return step.entry;
  if (step.type === "write" && step.intent) return entryBeforeWrite(step, step.intent, before);
  if (step.type === "health" && before) return entryBeforeCheck(step, before, detach);
  return undefined;
}

function entryBeforeWrite({ write, watched }: WriteStep, intent: Intent, before: Entry | undefined): Entry {
  // Until the write is known to have happened, the object may depend on either set of objects.
  const after = [...new Set([...(before?.after ?? []), ...(intent.after ?? [])])];
  // The digest and index still describe the last write, so a failure of that one must not be forgotten.
  const { digest = "", ownDigest, keylessDigest, filesDigest, index = 0, health = "pending" } = before ?? {};
  const memo = write.memoBeforeWrite ?? before?.memo;
  return {
    ...intent,
    digest,
    ownDigest,
    keylessDigest,
    filesDigest,
    index,
    memo,
    after,
    health: watched ? health : undefined,
  };
}

function entryBeforeCheck({ retry }: HealthStep, before: Entry, detach: boolean): Entry | undefined {
  if (before.health) return undefined;
  // A retry counts as failed until it is seen to succeed, so that cron tries only once even if this run dies.
  if (retry) return { ...before, health: "failed" };
  return detach ? undefined : { ...before, health: "pending" };
}
