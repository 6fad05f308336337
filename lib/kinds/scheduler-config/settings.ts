import type { SchedulerConfig } from "../../nomad/api/scheduler.ts";

/** A region has one configuration, so the kind has one address. */
export const SCHEDULER_CONFIG = "scheduler_config/default";

export type Value = string | boolean | number;

/** Some of the scheduler's settings, under their keys in a file. */
export type Settings = Record<string, Value>;

/** The API's field for each key of the block. */
const TOP_FIELDS: Record<string, string> = {
  scheduler_algorithm: "SchedulerAlgorithm",
  memory_oversubscription_enabled: "MemoryOversubscriptionEnabled",
  reject_job_registration: "RejectJobRegistration",
  pause_eval_broker: "PauseEvalBroker",
  node_limit_for_feasibility_checks: "NodeLimitForFeasibilityChecks",
};

/** The same for the keys of its `preemption_config` block. */
export const PREEMPTION_FIELDS: Record<string, string> = {
  system_scheduler_enabled: "SystemSchedulerEnabled",
  sysbatch_scheduler_enabled: "SysBatchSchedulerEnabled",
  batch_scheduler_enabled: "BatchSchedulerEnabled",
  service_scheduler_enabled: "ServiceSchedulerEnabled",
};

/** The switches with which an operator halts a cluster, and what each does while it is on. */
export const HALTS: Record<string, string> = {
  reject_job_registration: "Only a management token can submit, scale or dispatch a job",
  pause_eval_broker: "Nomad places and replaces no allocation",
};

/** Every setting that this version of Nomad has. */
export function settingsOf(config: SchedulerConfig): Settings {
  const entries = [
    ...Object.entries(TOP_FIELDS).map(([key, field]) => [key, config[field]]),
    ...Object.entries(PREEMPTION_FIELDS).map(([key, field]) => [key, config.PreemptionConfig[field]]),
  ];
  const settings: Settings = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  // An agent's default_scheduler_config may leave it empty.
  return { ...settings, scheduler_algorithm: settings.scheduler_algorithm || "binpack" };
}

/** The configuration with these settings, and all else as it is, fields that hlx does not know included. */
export function withSettings(config: SchedulerConfig, settings: Settings): SchedulerConfig {
  const asFields = (fields: Record<string, string>): object =>
    Object.fromEntries(
      Object.entries(fields).flatMap(([key, field]) => (key in settings ? [[field, settings[key]]] : [])),
    );
  const PreemptionConfig = { ...config.PreemptionConfig, ...asFields(PREEMPTION_FIELDS) };
  return { ...config, ...asFields(TOP_FIELDS), PreemptionConfig };
}

export function pick(settings: Settings, keys: string[]): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => keys.includes(key)));
}

/** The keys of `wanted` that have another value in `found`. */
export function unmetKeys(wanted: Settings, found: Settings): string[] {
  return Object.keys(wanted).filter((key) => wanted[key] !== found[key]);
}
