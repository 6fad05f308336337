import { scopeOf } from "../../core/address.ts";
import type { Versions } from "../../engine/kind.ts";
import { type Job, readVersions } from "../../nomad/api/jobs.ts";
import { Secret } from "../../secrets/secret.ts";
import type { JobSpec } from "./identify.ts";
import { outlineOfApiJob } from "./json.ts";
import type { JobMemo } from "./memo.ts";
import { needsOf, providedBy } from "./outline.ts";
import { BOOKKEEPING } from "./shape.ts";

export const jobVersions: Versions<JobSpec, JobMemo> = {
  numberOf: ({ memo }) => memo?.version,
  runsOnce: ({ memo }) => memo?.once !== undefined,
  isVolatile: ({ spec }) => spec.volatile === true,

  async recall(address, { file, digest, ownDigest, keylessDigest, index }, { client }) {
    const stored = (await readVersions(client, scopeOf(address))).find((each) => each.JobModifyIndex === index);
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

/** A stored job as it can be submitted again. */
export function withoutBookkeeping(stored: Job): Job {
  return Object.fromEntries(Object.entries(stored).filter(([key]) => !BOOKKEEPING.includes(key))) as Job;
}
