import { type Address, scopeOf } from "../../core/address.ts";
import type { Undo } from "../../engine/kind.ts";
import type { Entry } from "../../ledger/entry.ts";
import { type Job, readJob, submitJob } from "../../nomad/api/jobs.ts";
import type { Client } from "../../nomad/client.ts";
import { nomadSaid } from "../../nomad/failure.ts";
import { changedSincePlan } from "../shared/common.ts";
import type { JobMemo } from "./memo.ts";
import { jsonSubmission } from "./register.ts";
import { fingerprint, keepScaledCounts, runsOnce, withoutBookkeeping } from "./shape.ts";

const ATTEMPTS = 4;

/** How to return to `prior`, the job as it was when the plan was made. */
export function undoOfJob(address: Address, prior: Job, entry: Entry<JobMemo> | undefined): Undo<JobMemo> {
  if (runsOnce(prior)) return { whyNot: "It is a batch job, and its earlier version would run again." };
  return {
    priorIndex: prior.JobModifyIndex ?? 0,
    wasStopped: Boolean(prior.Stop),
    async restore(run) {
      const stored = await resubmit(run.cluster.client, address, prior);
      // Nomad keeps the version that failed, so the fields in which that held secrets stay on record.
      const secrets = (run.current(address)?.memo as JobMemo | undefined)?.secrets ?? entry?.memo?.secrets;
      return { index: stored.JobModifyIndex ?? 0, memo: { ...entry?.memo, version: stored.Version ?? 0, secrets } };
    },
  };
}

/** Nomad's own auto-revert may get there first, or in between. */
async function resubmit(client: Client, address: Address, prior: Job): Promise<Job> {
  const where = scopeOf(address);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const live = await readJob(client, where);
    if (live && fingerprint(live) === fingerprint(prior)) return live;
    const job = keepScaledCounts(withoutBookkeeping(prior), live);
    try {
      await submitJob(client, job, live?.JobModifyIndex ?? 0, jsonSubmission(job));
      const stored = await readJob(client, where);
      if (stored) return stored;
    } catch (error) {
      if (!nomadSaid(error, /Enforcing job modify index/)) throw error;
    }
  }
  throw changedSincePlan(address);
}
