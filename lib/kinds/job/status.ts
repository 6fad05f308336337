import { type Address, scopeOf } from "../../core/address.ts";
import { pause } from "../../core/concurrency.ts";
import {
  findJobStub,
  listAllocationsIn,
  listDeploymentsIn,
  listEvaluationsIn,
  listJobAllocations,
  listJobDeployments,
  listJobEvaluations,
  listJobsIn,
} from "../../nomad/api/job-state.ts";
import type { Allocation, Deployment, Evaluation, JobStub } from "../../nomad/api/jobs.ts";
import type { Client } from "../../nomad/client.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { unlessDenied } from "../../nomad/failure.ts";

/** All that Nomad knows about how one job is doing. */
export interface JobStatus {
  /** Missing too when the token may read jobs but not list them. */
  job: Pick<JobStub, "Stop" | "JobModifyIndex"> | undefined;
  evaluations: Evaluation[];
  deployments: Deployment[];
  allocations: Allocation[];
}

/** Up to this many jobs are asked about one by one. More share four lists, whatever their number. */
const FEW = 4;
const RECENT_MS = 3000;

export function readJobStatus(cluster: Cluster, address: Address): Promise<JobStatus> {
  return cluster.once("observer", () => new StatusReader(cluster.client)).readJobStatus(address);
}

class StatusReader {
  /** When each job was last asked about, oldest first. */
  readonly #asked = new Map<Address, number>();
  /** The round that has not started yet. Joining it guarantees an answer from after the question. */
  #next: Promise<(address: Address) => JobStatus> | undefined;
  #rest: Promise<unknown> = Promise.resolve();

  constructor(private readonly client: Client) {}

  async readJobStatus(address: Address): Promise<JobStatus> {
    const now = Date.now();
    this.#asked.delete(address);
    this.#asked.set(address, now);
    for (const [each, at] of this.#asked) {
      if (now - at < RECENT_MS) break;
      this.#asked.delete(each);
    }
    if (this.#asked.size <= FEW && !this.#next) return this.#one(address);
    this.#next ??= this.#round();
    return (await this.#next)(address);
  }

  async #round(): Promise<(address: Address) => JobStatus> {
    await this.#rest;
    await pause(20);
    this.#next = undefined;
    const started = Date.now();
    const all = this.#all();
    // Big lists cost the servers, so they get at least as long to themselves again.
    this.#rest = all.catch(() => undefined).then(() => pause(Math.max(200, Date.now() - started)));
    return all;
  }

  /**
   * Evaluations come first: once they show as complete, the other lists hold what they did.
   * Allocations come last, so that they show why a deployment has failed.
   */
  async #one(address: Address): Promise<JobStatus> {
    const where = scopeOf(address);
    const evaluations = await listJobEvaluations(this.client, where);
    const [job, deployments] = await Promise.all([
      unlessDenied(findJobStub(this.client, where)),
      listJobDeployments(this.client, where),
    ]);
    const allocations = await listJobAllocations(this.client, where, { all: true });
    return { job, evaluations, deployments, allocations };
  }

  async #all(): Promise<(address: Address) => JobStatus> {
    const byJob = async <T extends { Namespace: string; ID: string; JobID?: string }>(
      list: (client: Client, namespace: string) => Promise<T[]>,
    ): Promise<Map<Address, T[]>> => {
      return Map.groupBy(await list(this.client, "*"), (each) => `job/${each.Namespace}/${each.JobID ?? each.ID}`);
    };
    const evaluations = await byJob(listEvaluationsIn);
    const [jobs, deployments] = await Promise.all([unlessDenied(byJob(listJobsIn)), byJob(listDeploymentsIn)]);
    const allocations = await byJob(listAllocationsIn);
    return (address) => ({
      job: jobs?.get(address)?.[0],
      evaluations: evaluations.get(address) ?? [],
      deployments: deployments.get(address) ?? [],
      allocations: allocations.get(address) ?? [],
    });
  }
}

/** An evaluation that is put off until later, to reschedule an allocation, is pending too but does not count. */
export function isBeingScheduled({ evaluations }: JobStatus): boolean {
  return evaluations.some(
    ({ Status, WaitUntil, Wait }) => Status === "pending" && !Wait && !(Date.parse(WaitUntil ?? "") > 0),
  );
}
