import type { Live, Sync } from "../../engine/kind.ts";
import { readSchedulerConfig } from "../../nomad/api/scheduler.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { KindDefinition } from "../definition.ts";
import { compareSchedulerConfig, type SchedulerMemo } from "./compare.ts";
import { identifySchedulerConfig } from "./identify.ts";
import { SCHEDULER_CONFIG, type Settings } from "./settings.ts";

const sync: Sync<Settings, Live, SchedulerMemo> = {
  async list({ client }, folder) {
    const stored = await unlessDenied(readSchedulerConfig(client));
    if (stored) return new Map([[SCHEDULER_CONFIG, { index: stored.ModifyIndex }]]);
    // Forgetting it takes no rights.
    const isDeclared = folder.objects().some(({ address }) => address === SCHEDULER_CONFIG);
    return isDeclared ? { hidden: "a token with an operator policy" } : new Map();
  },

  compare: compareSchedulerConfig,
  planRemoval: async () => ({
    action: "forget",
    liveFingerprint: "",
    diff: [],
    notes: ["The scheduler keeps its settings."],
  }),
};

export const schedulerConfig: KindDefinition<Settings, Live, SchedulerMemo> = {
  name: "scheduler_config",
  isNamespaced: false,
  needsNode: false,
  loader: { files: /\.hcl$/i, sharesFiles: true, identify: identifySchedulerConfig },
  sync,
  health: null,
  rights: {
    managementToken: "never",
    forAddress: () => [{ type: "operator", label: "", read: ["read"], write: ["write"] }],
  },
  importer: {
    noun: ["scheduler configuration"],
    list: async (cluster) => (await import("./import.ts")).importSchedulerConfig(cluster),
  },
  watchedList: null,
};
