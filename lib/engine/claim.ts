import type { Address } from "../core/address.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { ownedElsewhere, readNeighbours } from "../ledger/neighbours.ts";
import type { Cluster } from "../nomad/cluster.ts";
import type { ReadyPlan } from "./step.ts";

/**
 * Records what the run is about to do before it does any of it, so that a crash orphans nothing.
 * Returns a function that takes back the claim on an object that was not written after all.
 */
export async function claim(plan: ReadyPlan, ledger: Ledger, cluster: Cluster): Promise<(address: Address) => void> {
  for (const [address, entry] of plan.refresh) ledger.set(address, entry);
  const claims = new Map<Address, { before: Entry | undefined; claimed: Entry }>();
  for (const step of plan.steps) {
    const before = ledger.get(step.address);
    let claimed = step.type === "adopt" ? step.entry : undefined;
    if (step.type === "write" && step.intent) {
      // Until the write is known to have happened, the object may depend on either set of objects.
      const after = [...new Set([...(before?.after ?? []), ...(step.intent.after ?? [])])];
      const { digest = "", index = 0 } = before ?? {};
      const memo = step.proposal.claim ?? before?.memo;
      // The entry still describes the last write, so a failure of that one must not be forgotten.
      const health = step.watched ? (before?.health ?? "pending") : undefined;
      claimed = { ...step.intent, digest, index, memo, after, health };
    }
    if (step.type === "health" && before && !before.health && (step.retry || !plan.survey.options.detach)) {
      // A retry counts as failed until it is seen to succeed, so that cron tries once even if this run dies.
      claimed = { ...before, health: step.retry ? "failed" : "pending" };
    }
    if (!claimed) continue;
    claims.set(step.address, { before, claimed });
    ledger.set(step.address, claimed);
  }
  const unclaim = (address: Address): void => {
    const made = claims.get(address);
    if (made && ledger.get(address) === made.claimed) ledger.set(address, made.before);
  };
  await ledger.save();

  // Projects lock separately. Of two that claim one object at once, at least one sees the other here.
  const fresh = [...claims].filter(([, { before }]) => !before).map(([address]) => address);
  const owners = fresh.length > 0 ? (await readNeighbours(cluster.client, ledger.id)).owners : undefined;
  const taken = fresh.find((address) => owners?.has(address));
  const owner = taken === undefined ? undefined : owners?.get(taken);
  if (taken === undefined || !owner) return unclaim;
  for (const address of claims.keys()) unclaim(address);
  await ledger.save();
  throw ownedElsewhere(taken, owner, ledger.id);
}
