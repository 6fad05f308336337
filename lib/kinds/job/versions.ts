import { scopeOf } from "../../core/address.ts";
import type { Versions } from "../../engine/kind.ts";
import type { Entry } from "../../ledger/entry.ts";
import { type Job, readVersions } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { Secret } from "../../secrets/secret.ts";
import type { JobSpec } from "./identify.ts";
import { outlineOfApiJob } from "./json.ts";
import type { JobMemo } from "./memo.ts";
import { needsOf, providedBy } from "./outline.ts";
import { withoutBookkeeping } from "./shape.ts";

export const jobVersions: Versions<JobSpec, JobMemo> = {
  numberOf: ({ memo }) => memo?.version,
  runsOnce: ({ memo }) => memo?.once !== undefined,
  isVolatile: ({ spec }) => spec.volatile === true,

  async recall(address, { file, digest, ownDigest, keylessDigest, index }, cluster) {
    const stored = await appliedVersion(cluster, address, { index });
    if (!stored) return undefined;
    const job = withoutBookkeeping(stored);
    // Nomad stores an empty update block for a job that has none, which a plan would show as added to each group.
    if (!job.TaskGroups?.some(({ Update }) => Update) && job.Type?.endsWith("batch")) job.Update = null;
    const outline = outlineOfApiJob(job);
    const spec: JobSpec = {
      outline,
      source: new Secret(job),
      provenance: new Secret(undefined),
      // It may hold decrypted values, so no plain digest of it may reach the ledger.
      encrypted: true,
      isRecalled: true,
    };
    return {
      address,
      file,
      digest,
      ownDigest,
      keylessDigest,
      spec,
      dependencies: needsOf(outline),
      provides: providedBy(outline),
    };
  },
};

/** The version that the ledger's entry describes, for as long as Nomad keeps it. */
export async function appliedVersion(
  { client }: Cluster,
  address: string,
  { index }: Pick<Entry, "index">,
): Promise<Job | undefined> {
  return (await readVersions(client, scopeOf(address))).find(({ JobModifyIndex }) => JobModifyIndex === index);
}
