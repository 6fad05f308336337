// What the job of an instance takes from the cluster, since its template could not give it again.
import { isRecord } from "../../../core/data.ts";
import type { Job } from "../../../nomad/api/jobs.ts";
import { edited, type ParsedJob } from "../parse.ts";
import { withoutBookkeeping } from "../shape.ts";

/** What nomad-pack adds to the meta of each job that it runs. */
const PACK_META = ["path", "name", "registry", "deployment_name", "job", "version"].map((key) => `pack.${key}`);

/** A job's meta is in the environment of its tasks, so dropping these keys would restart them all. */
export function withPackMeta(parsed: ParsedJob, live: Job): ParsedJob {
  const kept = Object.entries(metaOf(live)).filter(([key]) => PACK_META.includes(key));
  if (kept.length === 0) return parsed;
  return edited(parsed, (job) => ({ ...job, Meta: { ...metaOf(job), ...Object.fromEntries(kept) } }));
}

function metaOf({ Meta }: Job): object {
  return isRecord(Meta) ? Meta : {};
}

/** A stored version as the job to compare with and to submit. It has the random values and times that were applied. */
export function asParsed(version: Job): ParsedJob {
  const job = withoutBookkeeping(version);
  return { asWritten: job, withDefaults: async () => job };
}
