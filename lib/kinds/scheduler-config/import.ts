import type { Candidate } from "../../import/importer.ts";
import { block, document, hcl1 } from "../../import/spec-text.ts";
import { readSchedulerConfig } from "../../nomad/api/scheduler.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { HALTS, PREEMPTION_FIELDS, pick, SCHEDULER_CONFIG, type Settings, settingsOf } from "./settings.ts";

/** What a new cluster has. Every other setting starts as false or 0. */
const DEFAULTS: Settings = { scheduler_algorithm: "binpack", system_scheduler_enabled: true };

export async function importSchedulerConfig({ client }: Cluster): Promise<Candidate[]> {
  const live = settingsOf(await readSchedulerConfig(client));
  // In a file, these would have reconcile undo what an operator does in an emergency.
  const keys = Object.keys(live).filter((key) => !(key in HALTS));
  const gaps = Object.keys(HALTS)
    .filter((key) => live[key])
    .map((key) => `${key} is true. It is left out of the file, so that reconcile does not keep it so.`);
  const topKeys = keys.filter((key) => !(key in PREEMPTION_FIELDS));
  const preemption = block("preemption_config", hcl1.attributes(pick(live, Object.keys(PREEMPTION_FIELDS))));
  const text = document(block("scheduler_config", hcl1.attributes(pick(live, topKeys)), preemption));
  return [
    {
      address: SCHEDULER_CONFIG,
      place: ["scheduler", "config"],
      isUntouched: keys.every((key) => (key in DEFAULTS ? live[key] === DEFAULTS[key] : !live[key])),
      recover: async ({ stem }) => ({ files: [{ file: `${stem}.hcl`, text }], gaps }),
    },
  ];
}
