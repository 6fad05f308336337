import { expect, test } from "bun:test";
import { assessHealth } from "../../lib/kinds/job/assess-health.ts";
import type { JobStatus } from "../../lib/kinds/job/status.ts";
import type { Allocation, Deployment, Evaluation, PlacementMetric } from "../../lib/nomad/api/jobs.ts";

// These states are brief, or need several nodes, so a test cluster cannot be held in them.

const OF_JOB = { ID: "0123456789", Namespace: "default", JobID: "a", JobVersion: 1, CreateIndex: 21 };

function allocation(ClientStatus: string, more: Partial<Allocation> = {}): Allocation {
  const place = { Name: "a.main[0]", TaskGroup: "main", NodeID: "n1", NodeName: "n1" };
  return { ...OF_JOB, ...place, DesiredStatus: "run", ClientStatus, ...more };
}

function deployment(Status: string, more: Partial<Deployment> = {}): Deployment {
  return { ...OF_JOB, JobSpecModifyIndex: 20, Status, StatusDescription: "", TaskGroups: {}, ...more };
}

function evaluation(Status: string, failed?: Partial<PlacementMetric>): Evaluation {
  const FailedTGAllocs = failed && { main: { NodesEvaluated: 2, NodesExhausted: 0, ...failed } };
  return { ...OF_JOB, ModifyIndex: 22, Status, FailedTGAllocs };
}

const HEALTHY = { DeploymentStatus: { Healthy: true } };
const restarted = (State: string, msAgo: number) => {
  const StartedAt = new Date(Date.now() - msAgo).toISOString();
  return { ...HEALTHY, TaskStates: { app: { State, StartedAt, Restarts: 1, Failed: false, Events: [] } } };
};
const STOPPED = { Stop: true, JobModifyIndex: 30 };

const CASES: [string, string, Partial<JobStatus>, string][] = [
  ["is still being scheduled", "batch", { evaluations: [evaluation("pending")] }, "waiting"],
  ["will be retried", "batch", { allocations: [allocation("failed", { FollowupEvalID: "e" })] }, "waiting"],
  [
    "succeeded when retried",
    "batch",
    { allocations: [allocation("complete", { CreateIndex: 25 }), allocation("failed")] },
    "ready",
  ],
  ["was stopped after it finished", "batch", { job: STOPPED, allocations: [allocation("complete")] }, "ready"],
  [
    "was purged while it ran",
    "batch",
    { job: undefined, allocations: [allocation("complete", { DesiredStatus: "stop" })] },
    "failed",
  ],
  [
    "was cut off by max_run_duration",
    "batch",
    { allocations: [allocation("complete", { ClientDescription: "allocation exceeded max_run_duration" })] },
    "failed",
  ],
  ["has been collected", "batch", { job: undefined, evaluations: [] }, "ready"],
  [
    "only has its last version up",
    "service",
    {
      deployments: [deployment("successful", { JobVersion: 0, CreateIndex: 11 })],
      allocations: [allocation("running", { ...HEALTHY, JobVersion: 0 })],
    },
    "waiting",
  ],
  [
    "only has what a purged namesake left",
    "service",
    {
      deployments: [deployment("successful", { CreateIndex: 5 })],
      allocations: [allocation("running", { ...HEALTHY, CreateIndex: 5 })],
    },
    "waiting",
  ],
  [
    "was reverted to a version that then succeeded",
    "service",
    {
      job: { Stop: false, JobModifyIndex: 30 },
      deployments: [deployment("successful", { JobVersion: 2, CreateIndex: 31 }), deployment("failed")],
    },
    "failed",
  ],
  [
    "has only just restarted",
    "service",
    { allocations: [allocation("running", restarted("running", -60_000))] },
    "waiting",
  ],
  ["restarted long ago", "service", { allocations: [allocation("running", restarted("running", 60_000))] }, "ready"],
  [
    "has a sidecar between restarts",
    "service",
    { allocations: [allocation("running", restarted("pending", 60_000))] },
    "waiting",
  ],
  ["has nothing left, and nothing to come", "service", { evaluations: [] }, "failed"],
  ["has nothing left, but an evaluation to come", "service", { evaluations: [evaluation("blocked")] }, "waiting"],
  ["has a paused deployment", "service", { deployments: [deployment("paused")] }, "needs-person"],
  [
    "skips a node by constraint",
    "system",
    { evaluations: [evaluation("complete", { ConstraintFiltered: { x: 1 } })], allocations: [allocation("running")] },
    "ready",
  ],
  [
    "does not fit on one node",
    "system",
    {
      evaluations: [evaluation("complete", { DimensionExhausted: { cpu: 1 } })],
      allocations: [allocation("running")],
    },
    "failed",
  ],
  [
    "is up on one node of two",
    "system",
    { allocations: [allocation("running"), allocation("pending", { NodeID: "n2" })] },
    "waiting",
  ],
];

test.each(CASES)("a job that %s (%s) gets the right verdict", (_what, Type, status, state) => {
  const job = { ID: "a", Type, Version: 1, CreateIndex: 10, JobModifyIndex: 20, TaskGroups: [{ Name: "main" }] };
  const usual = { job: { Stop: false, JobModifyIndex: 20 }, evaluations: [evaluation("complete")] };
  expect<string>(assessHealth(job, { ...usual, deployments: [], allocations: [], ...status }).state).toBe(state);
});
