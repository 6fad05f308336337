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
  #nextRound: Promise<(address: Address) => JobStatus> | undefined;
  #cooldown: Promise<unknown> = Promise.resolve();

  constructor(private readonly client: Client) {}

  async readJobStatus(address: Address): Promise<JobStatus> {
    const now = Date.now();
    this.#asked.delete(address);
    this.#asked.set(address, now);
    for (const [each, at] of this.#asked) {
      if (now - at < RECENT_MS) break;
      this.#asked.delete(each);
    }
    if (this.#asked.size <= FEW && !this.#nextRound) return this.#readOne(address);
    this.#nextRound ??= this.#runRound();
    return (await this.#nextRound)(address);
  }

  async #runRound(): Promise<(address: Address) => JobStatus> {
    await this.#cooldown;
    await pause(20);
    this.#nextRound = undefined;
    const started = Date.now();
    const all = this.#readAll();
    // Big lists are costly for the servers, so the next round waits at least as long as this one took.
    this.#cooldown = all.catch(() => undefined).then(() => pause(Math.max(200, Date.now() - started)));
    return all;
  }

  /**
   * Evaluations come first: once they show as complete, the other lists hold what they did.
   * Allocations come last, so that they show why a deployment has failed.
   */
  async #readOne(address: Address): Promise<JobStatus> {
    const where = scopeOf(address);
    const evaluations = await listJobEvaluations(this.client, where);
    const [job, deployments] = await Promise.all([
      unlessDenied(findJobStub(this.client, where)),
      listJobDeployments(this.client, where),
    ]);
    const allocations = await listJobAllocations(this.client, where, { all: true });
    return { job, evaluations, deployments, allocations };
  }

  async #readAll(): Promise<(address: Address) => JobStatus> {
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
  const isDelayed = ({ Wait, WaitUntil }: Evaluation): boolean => Boolean(Wait) || Date.parse(WaitUntil ?? "") > 0;
  return evaluations.some((each) => each.Status === "pending" && !isDelayed(each));
}
