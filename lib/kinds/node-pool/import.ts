import { readDuration } from "../../core/duration.ts";
import type { Candidate } from "../../import/importer.ts";
import { block, document, hcl1 } from "../../import/spec-text.ts";
import { listNodePools, type NodePoolSpec } from "../../nomad/api/node-pools.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { isOutage } from "../../nomad/failure.ts";

const DEFAULT_TTL_SECONDS = 24 * 3600;

export async function importNodePools(cluster: Cluster): Promise<Candidate[]> {
  if (!(await cluster.supports("node-pools"))) return [];
  const pools = await listNodePools(cluster.client).catch(async (error: unknown) => {
    // A token that cannot see the version learns only here that this Nomad has no pools.
    if (isOutage(error) || (await cluster.version())) throw error;
    return [];
  });
  return pools
    .filter(({ Name }) => Name !== "default" && Name !== "all")
    .map((live) => ({
      address: `node_pool/${live.Name}`,
      place: ["pools", live.Name],
      recover: async ({ stem }) => ({ files: [{ file: `${stem}.pool.hcl`, text: textOf(live) }] }),
    }));
}

function textOf({ Name, Description, Meta, NodeIdentityTTL: ttl, SchedulerConfiguration }: NodePoolSpec): string {
  const seconds = (readDuration(ttl) ?? 0) / 1000;
  const spelt = seconds % 3600 === 0 ? `${seconds / 3600}h` : `${seconds}s`;
  const head = `node_pool "${Name}"`;
  const lines = block(
    head,
    hcl1.attributes({
      description: Description,
      node_identity_ttl: seconds && seconds !== DEFAULT_TTL_SECONDS ? spelt : undefined,
    }),
    hcl1.map("meta", Meta),
    block(
      "scheduler_config",
      hcl1.attributes({
        scheduler_algorithm: SchedulerConfiguration?.SchedulerAlgorithm,
        memory_oversubscription_enabled: SchedulerConfiguration?.MemoryOversubscriptionEnabled,
      }),
    ),
  );
  return document(lines.length > 0 ? lines : [`${head} {}`]);
}
