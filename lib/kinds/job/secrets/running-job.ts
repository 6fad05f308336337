import { HlxError } from "../../../core/error.ts";
import { printable } from "../../../core/printable.ts";
import type { Folder } from "../../../folder/folder.ts";
import { Ledger } from "../../../ledger/ledger.ts";
import { ledgerIdOf } from "../../../ledger/storage.ts";
import type { Job } from "../../../nomad/api/jobs.ts";
import type { Cluster } from "../../../nomad/cluster.ts";
import { Redactor } from "../../../secrets/redact.ts";
import { leavesOf, publicTextsOf, secretTextsOf, type TracedLeaf } from "./leaves.ts";
import { memoryIn, traceByMemory } from "./memory.ts";

/**
 * What is secret in a job that Nomad runs, by the ledger's memory. That needs no key, and a job's entry is saved
 * before the job is written. It is read only when a job has failed.
 */
export async function traceRunningJob(cluster: Cluster, { config }: Folder, job: Job): Promise<TracedLeaf[]> {
  const id = ledgerIdOf(config);
  const leaves = leavesOf(job);
  try {
    const ledger = await cluster.once("ledger for masking", () => Ledger.open(cluster.client, id));
    return traceByMemory(leaves, memoryIn(ledger.get(`job/${job.Namespace}/${job.ID}`)?.memo) ?? {});
  } catch (error) {
    if (!(error instanceof HlxError)) throw error;
    // The failure must still be reported, with nothing of the job known to be public.
    return leaves.map((leaf) => ({ ...leaf, isSecret: leaf.isString, secretKeys: [] }));
  }
}

/** `more` are secrets that the job reads but does not hold. */
export function redactorOf(leaves: TracedLeaf[], more: string[] = []): Redactor {
  const ownSecrets = new Set(secretTextsOf(leaves));
  // The servers copy values to fields that no file has, such as a group's name to its scaling policy's target.
  const publicTexts = publicTextsOf(leaves).filter((text) => !ownSecrets.has(text));
  return new Redactor([...ownSecrets, ...more], publicTexts);
}

/** The reason for a failure can quote the job, as that of a failed placement quotes its constraints. */
export async function maskReason(cluster: Cluster, folder: Folder, job: Job, reason: string): Promise<string> {
  const leaves = await traceRunningJob(cluster, folder, job);
  const masked = leaves.some(({ isSecret }) => isSecret) ? redactorOf(leaves).redact(reason) : reason;
  // Details follow the reason on lines of their own, so a line break in a name must not stay one.
  return printable(masked);
}
