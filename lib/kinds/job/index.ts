import type { Health, Live } from "../../engine/kind.ts";
import type { Loader } from "../../folder/desired.ts";
import { jobAddress, listJobs } from "../../nomad/api/jobs.ts";
import { watchJobs } from "../../nomad/api/watch.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import type { KindDefinition } from "../definition.ts";
import { healthProbe } from "./health.ts";
import { identifyJob, type JobSpec } from "./identify.ts";
import type { JobMemo } from "./memo.ts";
import { watchRestart } from "./restarts.ts";
import { retryJob } from "./retry.ts";
import { jobRights } from "./rights.ts";
import { jobSync } from "./sync.ts";
import { findUnhealthyJobs } from "./unhealthy.ts";
import { isJobRunning } from "./uses.ts";

const health: Health = {
  probe: (address, { cluster, folder }) => healthProbe(cluster, folder, address),
  retry: retryJob,
  findUnhealthy: findUnhealthyJobs,
  watchRestart,
  isRunning: isJobRunning,
};

/** The engines are loaded only for a folder that has instances. */
let instances: typeof import("./instance/instantiate.ts") | undefined;

const instantiate: Loader["instantiate"] = (instanceJob, context) => {
  instances ??= require("./instance/instantiate.ts") as NonNullable<typeof instances>;
  return instances.instantiateJob(instanceJob, context);
};

export const job: KindDefinition<JobSpec, Live, JobMemo> = {
  name: "job",
  isNamespaced: true,
  needsNode: false,
  loader: { files: /\.(nomad|hcl|job|json)$/i, jsonKeys: ["job", "taskgroups"], identify: identifyJob, instantiate },
  sync: jobSync,
  health,
  rights: jobRights,
  importer: { noun: ["job"], list: async (cluster) => (await import("./import.ts")).importJobs(cluster) },
  watchedList: watchJobs,
  // A job that a periodic or parameterized one has launched is part of that one.
  inventory: async (_listed, cluster) =>
    ((await unlessDenied(listJobs(cluster))) ?? []).flatMap((stub) =>
      stub.ParentID ? [] : { address: jobAddress(stub) },
    ),
};
