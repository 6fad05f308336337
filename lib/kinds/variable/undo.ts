import { type Address, scopeOf } from "../../core/address.ts";
import { canonical } from "../../core/digest.ts";
import type { Undo } from "../../engine/kind.ts";
import type { Delivery } from "../../folder/desired.ts";
import type { Entry } from "../../ledger/entry.ts";
import { readVariable } from "../../nomad/api/variables.ts";
import type { LiveVariable, VariableMemo } from "./live.ts";
import { storeVariable } from "./write.ts";

/** How to return to `prior`, the variable as it was when the plan was made. */
export function undoOfVariable(
  address: Address,
  prior: LiveVariable,
  entry: Entry<VariableMemo> | undefined,
  received: Delivery[] = [],
): Undo<VariableMemo> {
  const { items: priorItems, index: priorIndex } = prior;
  if (!priorItems) return { whyNot: "The token may not read what it held before." };
  return {
    priorIndex,
    async restore(run) {
      const { client } = run.cluster;
      const live = await readVariable(client, scopeOf(address));
      const items = { ...priorItems };
      const fed = { ...entry?.memo?.fed };
      const fedNow = (run.current(address)?.memo as VariableMemo | undefined)?.fed ?? {};
      // A rotation is not undone, and the earlier token is on its way out, so the new secret stays where it was put.
      for (const { key, from } of received) {
        const [secret, version] = [live?.Items[key], fedNow[key]];
        const isRotated = key in fed && run.planned(from)?.action !== "create";
        if (!isRotated || secret === undefined || version === undefined) continue;
        items[key] = secret;
        fed[key] = version;
      }
      const memo = { ...entry?.memo, fed: entry?.memo?.fed && fed };
      if (live && canonical(live.Items) === canonical(items)) return { index: live.ModifyIndex, memo };
      return { index: await storeVariable(client, address, items, live?.ModifyIndex ?? 0), memo };
    },
  };
}
