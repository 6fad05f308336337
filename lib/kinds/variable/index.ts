import { scopeOf } from "../../core/address.ts";
import type { Kind } from "../../engine/kind.ts";
import { deleteVariable, listVariables, putVariable } from "../../nomad/api/variables.ts";
import {
  cannotRead,
  compareSealed,
  compareVariable,
  guarded,
  holdsVariable,
  look,
  type VariableMemo,
} from "./compare.ts";
import { identifyVariable, type VariableSpec } from "./identify.ts";

export const variable: Kind<VariableSpec, { index: number }, VariableMemo> = {
  name: "variable",
  identify: identifyVariable,
  imply: () => ({ partial: true, keys: [] }),

  async list(cluster) {
    const stubs = await listVariables(cluster);
    return new Map(
      stubs.map(({ Namespace, Path, ModifyIndex }) => [`variable/${Namespace}/${Path}`, { index: ModifyIndex }]),
    );
  },

  holds: holdsVariable,
  compare: compareVariable,
  compareSealed,

  async remove({ address, live, entry }, survey) {
    // The list may be older than the ledger, and an entry dropped in error would orphan the variable.
    const found = await look({ ...survey, seesAll: false }, address, live);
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
  },
};
