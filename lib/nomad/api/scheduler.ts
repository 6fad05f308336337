import type { Client } from "../client.ts";

const PATH = "/v1/operator/scheduler/configuration";

/** It has more fields in newer versions. Nomad resets each one that a write leaves out. */
export interface SchedulerConfig {
  [field: string]: unknown;
  PreemptionConfig: Record<string, boolean>;
  ModifyIndex: number;
}

export async function readSchedulerConfig(client: Client): Promise<SchedulerConfig> {
  return (await client.get<{ SchedulerConfig: SchedulerConfig }>(PATH)).SchedulerConfig;
}

/** Writes only over the version at `config.ModifyIndex`. False if the cluster has another by now. */
export async function putSchedulerConfig(client: Client, config: SchedulerConfig): Promise<boolean> {
  const query = { cas: config.ModifyIndex };
  const request = { method: "PUT", path: PATH, query, body: config, repeatable: true } as const;
  return (await client.write<{ Updated?: boolean } | null>(request))?.Updated !== false;
}
