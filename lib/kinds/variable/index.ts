import { scopeOf } from "../../core/address.ts";
import type { Live, Sync } from "../../engine/kind.ts";
import type { Loader } from "../../folder/desired.ts";
import { LEDGER_ROOT } from "../../ledger/storage.ts";
import { listVariables } from "../../nomad/api/variables.ts";
import { watchVariables } from "../../nomad/api/watch.ts";
import type { KindDefinition, KindRights } from "../definition.ts";
import { compareVariable, isVariableUpToDate } from "./compare.ts";
import { compareEncrypted } from "./compare-encrypted.ts";
import { identifyVariable, secretsInVariable, type VariableSpec } from "./identify.ts";
import type { VariableMemo } from "./live.ts";
import { removeVariable } from "./remove.ts";

const loader: Loader<VariableSpec> = {
  files: /\.(hcl|json)$|(^|\/)variables\/.*\.(ya?ml|env|dotenv)$/is,
  identify: identifyVariable,
  secretsIn: secretsInVariable,
  // A variable that a token is delivered into needs no file. The project then owns only the delivered keys.
  imply: () => ({ partial: true, keys: [] }),
};

const sync: Sync<VariableSpec, Live, VariableMemo> = {
  async list(cluster) {
    const stubs = await listVariables(cluster);
    return new Map(
      stubs.map(({ Namespace, Path, ModifyIndex }) => [`variable/${Namespace}/${Path}`, { index: ModifyIndex }]),
    );
  },

  isUpToDate: isVariableUpToDate,
  compare: compareVariable,
  compareEncrypted,
  planRemoval: removeVariable,
};

const rights: KindRights = {
  managementToken: "never",
  forAddress(address) {
    const { namespace, name } = scopeOf(address);
    return [
      { type: "namespace", label: namespace, path: "*", read: ["list"] },
      { type: "namespace", label: namespace, path: name, write: ["read", "write", "destroy"] },
    ];
  },
};

export const variable: KindDefinition<VariableSpec, Live, VariableMemo> = {
  name: "variable",
  isNamespaced: true,
  needsNode: false,
  loader,
  sync,
  health: null,
  rights,
  importer: { noun: ["variable"], list: async (cluster) => (await import("./import.ts")).importVariables(cluster) },
  watchedList: watchVariables,
  inventory: (listed) =>
    listed.flatMap((address) => (scopeOf(address).name.startsWith(LEDGER_ROOT) ? [] : { address })),
};
