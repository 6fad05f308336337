import { scopeOf } from "../../core/address.ts";
import type { Live, Owned, Removal, Survey } from "../../engine/kind.ts";
import { deleteVariable, putVariable } from "../../nomad/api/variables.ts";
import { cannotRead, guarded, look, type VariableMemo } from "./live.ts";

export async function removeVariable(
  { address, live, entry }: Owned<Live, VariableMemo>,
  survey: Survey,
): Promise<Removal | undefined> {
  const found = await look(survey, address, live);
  if (!found) return undefined;
  const where = scopeOf(address);
  const own = entry.memo?.partial ? (entry.memo.keys ?? []) : undefined;
  const others = Object.entries(found.items ?? {}).filter(([key]) => own && !own.includes(key));
  return {
    action: "purge",
    refusal: own && !found.items ? cannotRead(address) : undefined,
    seen: String(found.index),
    diff: own?.map((key) => ({ path: [key], op: "remove", sensitive: true })) ?? [],
    notes: others.length > 0 ? ["Only its delivered keys go. The others are not this project's."] : [],
    remove: ({ cluster: { client } }) =>
      guarded(address, async () => {
        if (others.length > 0) await putVariable(client, where, Object.fromEntries(others), found.index);
        else await deleteVariable(client, where, found.index);
      }),
  };
}
