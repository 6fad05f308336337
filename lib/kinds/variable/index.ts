import type { Kind } from "../../engine/kind.ts";
import { listVariables } from "../../nomad/api/variables.ts";
import { compareVariable, holdsVariable } from "./compare.ts";
import { identifyVariable, type VariableSpec } from "./identify.ts";
import type { VariableMemo } from "./live.ts";
import { removeVariable } from "./remove.ts";
import { compareSealed } from "./sealed.ts";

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

  remove: removeVariable,
};
