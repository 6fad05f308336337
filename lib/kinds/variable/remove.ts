import type { PlanContext } from "../../engine/context.ts";
import type { Live, Owned, Removal } from "../../engine/kind.ts";
import { cannotRead, findVariable, type VariableMemo } from "./live.ts";
import { undoOfVariable } from "./undo.ts";
import { eraseVariable, storeVariable } from "./write.ts";

export async function removeVariable(
  { address, live, entry }: Owned<Live, VariableMemo>,
  context: PlanContext,
): Promise<Removal | undefined> {
  const found = await findVariable(context, address, live);
  if (!found) return undefined;
  const own = entry.memo?.partial ? (entry.memo.keys ?? []) : undefined;
  const others = Object.entries(found.items ?? {}).filter(([key]) => own && !own.includes(key));
  return {
    action: "purge",
    refusal: own && !found.items ? cannotRead(address) : undefined,
    liveFingerprint: String(found.index),
    diff: own?.map((key) => ({ path: [key], op: "remove", sensitive: true })) ?? [],
    notes: others.length > 0 ? ["Only its delivered keys go. The others are not this project's."] : [],
    undo: undoOfVariable(address, found, entry),
    async remove({ cluster: { client } }) {
      if (others.length > 0) await storeVariable(client, address, Object.fromEntries(others), found.index);
      else await eraseVariable(client, address, found.index);
    },
  };
}
