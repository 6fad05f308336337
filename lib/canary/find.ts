import { type Address, kindOf, matchesGlob, scopeOf } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { didYouMean, listOf } from "../core/words.ts";
import { deploymentOf, unpromotedGroups } from "../kinds/job/allocations.ts";
import { type JobStatus, readJobStatus } from "../kinds/job/status.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type Deployment, type Job, readJob } from "../nomad/api/jobs.ts";
import type { Cluster } from "../nomad/cluster.ts";

export type CanaryVerb = "promote" | "abort";

/** A job whose latest version is being rolled out behind canaries. */
export interface Canary {
  address: Address;
  job: Job;
  status: JobStatus;
  deployment: Deployment;
}

/** The one job of the project that an address, or a glob over addresses, stands for. */
export function ownedJob(glob: string, ledger: Ledger): Address {
  const jobs = ledger.addresses().filter((address) => kindOf(address) === "job");
  const [address, ...others] = jobs.includes(glob) ? [glob] : jobs.filter((job) => matchesGlob(glob, job));
  if (address && others.length === 0) return address;
  if (address) {
    const message = `"${glob}" matches several jobs: ${listOf([address, ...others])}.`;
    throw new HlxError("bad-flag", message, { hint: "Name one of them." });
  }
  const sameName = jobs.find((job) => job.endsWith(`/${glob}`));
  const suggestion = sameName ? ` Did you mean "${sameName}"?` : didYouMean(glob, jobs);
  throw new HlxError("not-owned", `Project ${ledger.id.project} owns no job that matches "${glob}".${suggestion}`, {
    hint: "`hlx status` lists what it owns.",
  });
}

/** Throws unless there is a canary that `verb` applies to, or that a run of it has left half done. */
export async function findCanary(cluster: Cluster, address: Address, verb: CanaryVerb): Promise<Canary> {
  const job = await readJob(cluster.client, scopeOf(address));
  if (!job || job.Stop) throw noCanary(address, verb, "it is not running", "`hlx apply` starts it.");
  const status = await readJobStatus(cluster, address);
  const deployment = deploymentOf(job, status);
  const hasCanaries = Object.values(deployment?.TaskGroups ?? {}).some(({ DesiredCanaries }) => DesiredCanaries > 0);
  if (!deployment || !hasCanaries) {
    const hint = "`hlx apply` starts one when a task changes in a group whose update block sets canary.";
    throw noCanary(address, verb, "its latest version started none", hint);
  }

  const { Status } = deployment;
  const isPromoted = unpromotedGroups(deployment).length === 0;
  if (Status === "successful" || (isPromoted && verb === "abort")) {
    const hint =
      verb === "abort" ? "To go back, put back its previous file and apply." : "`hlx apply` does what is left.";
    throw noCanary(address, verb, "it has been promoted already", hint);
  }
  if (Status === "cancelled" || (Status === "failed" && verb === "promote")) {
    throw noCanary(address, verb, "its deployment has ended in failure", "`hlx apply` tries that version again.");
  }
  return { address, job, status, deployment };
}

function noCanary(address: Address, verb: CanaryVerb, why: string, hint: string): HlxError {
  return new HlxError("no-canary", `${address} has no canary to ${verb}: ${why}.`, { hint });
}
