import type { Address } from "../core/address.ts";
import type { Result } from "../engine/events.ts";
import { isRemoval } from "../engine/plan.ts";
import { kindFor } from "../kinds/index.ts";
import type { Planned } from "../project/plan.ts";

/** Whether each declared object that has a health is well, going by the plan and by what the run then did. */
export function healthAfter({ plan, ledger }: Planned, results: Result[]): Map<Address, boolean> {
  const unhealthy = new Set(plan.unhealthy.map(({ address }) => address));
  const isWell = (address: Address): boolean => !unhealthy.has(address) && ledger.get(address)?.health === undefined;
  const health = new Map(plan.unchanged.map((address) => [address, isWell(address)]));
  for (const change of plan.changes) {
    if (!isRemoval(change)) health.set(change.address, change.action !== "create" && isWell(change.address));
  }
  for (const { address, verb, type } of results) {
    if (verb === "purge" || verb === "forget") continue;
    if (type === "done" || type === "failed") health.set(address, type === "done");
    else if (!health.has(address)) health.set(address, verb !== "create" && isWell(address));
  }
  return new Map([...health].filter(([address]) => kindFor(address)?.health));
}
