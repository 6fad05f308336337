import type { Address, Scoped } from "../../core/address.ts";
import { withoutFields } from "../../core/data.ts";
import { type Client, segment } from "../client.ts";
import type { Cluster } from "../cluster.ts";
import { nomadSaid } from "../failure.ts";
import type { Constraint } from "./nodes.ts";
import { whyUnreachable } from "./routes.ts";

/** Only the fields that hlx looks at. The rest pass through untouched, so that any Nomad version works. */
export interface Job {
  ID: string;
  Namespace?: string | null;
  Region?: string | null;
  NodePool?: string | null;
  Type?: string | null;
  Stop?: boolean | null;
  Status?: string | null;
  Version?: number | null;
  /** Its deployment succeeded, so an automatic revert may return to it. */
  Stable?: boolean | null;
  CreateIndex?: number | null;
  JobModifyIndex?: number | null;
  Periodic?: unknown;
  ParameterizedJob?: unknown;
  Datacenters?: string[] | null;
  Constraints?: Constraint[] | null;
  TaskGroups?: Group[] | null;
  [field: string]: unknown;
}

export interface Group {
  Name: string;
  Count?: number | null;
  Constraints?: Constraint[] | null;
  Scaling?: { Enabled?: boolean | null; Min?: number | null; Max?: number | null } | null;
  ReschedulePolicy?: { Attempts?: number | null; Unlimited?: boolean | null; Delay?: number | null } | null;
  Update?: { MinHealthyTime?: number | null; Canary?: number | null; AutoPromote?: boolean | null } | null;
  Tasks?:
    | {
        Name: string;
        Driver?: string;
        Constraints?: Constraint[] | null;
        Config?: Record<string, unknown> | null;
        CSIPluginConfig?: { ID: string; Type: string } | null;
      }[]
    | null;
}

export interface JobStub {
  ID: string;
  Namespace: string;
  ParentID: string;
  Type: string;
  Status: string;
  Stop: boolean;
  Periodic: boolean;
  CreateIndex: number;
  JobModifyIndex: number;
  /** By group. All but `Queued` and `Starting` count allocations that have ended, over the job's whole life. */
  JobSummary?: {
    Summary: Record<string, Record<"Queued" | "Starting" | "Complete" | "Failed" | "Lost", number>> | null;
  } | null;
}

export interface Deployment {
  ID: string;
  Namespace: string;
  JobID: string;
  JobVersion: number;
  JobSpecModifyIndex: number;
  Status: string;
  StatusDescription: string;
  CreateIndex: number;
  TaskGroups: Record<string, DeploymentGroup> | null;
}

export interface DeploymentGroup {
  AutoRevert: boolean;
  AutoPromote: boolean;
  Promoted: boolean;
  DesiredCanaries: number;
  /** The IDs of its canary allocations. */
  PlacedCanaries?: string[] | null;
  DesiredTotal: number;
  HealthyAllocs: number;
}

export interface TaskEvent {
  Type: string;
  Time: number;
  DisplayMessage: string;
}

export interface TaskState {
  State: string;
  Failed: boolean;
  Restarts: number;
  /** Of its latest start, by its node's clock. */
  StartedAt?: string | null;
  Events: TaskEvent[] | null;
}

export interface Allocation {
  ID: string;
  Name: string;
  Namespace: string;
  JobID: string;
  JobVersion: number;
  TaskGroup: string;
  NodeID: string;
  NodeName: string;
  DesiredStatus: string;
  ClientStatus: string;
  ClientDescription?: string;
  DesiredTransition?: { Migrate?: boolean | null; Reschedule?: boolean | null } | null;
  /** Set while Nomad waits to reschedule it. */
  FollowupEvalID?: string;
  NextAllocation?: string;
  CreateIndex: number;
  DeploymentStatus?: { Healthy?: boolean | null } | null;
  TaskStates?: Record<string, TaskState> | null;
}

/** Why the scheduler could not place a group. */
export interface PlacementMetric {
  NodesEvaluated: number;
  NodesExhausted: number;
  ConstraintFiltered?: Record<string, number> | null;
  ClassFiltered?: Record<string, number> | null;
  DimensionExhausted?: Record<string, number> | null;
  QuotaExhausted?: string[] | null;
}

export interface Evaluation {
  ID: string;
  Namespace: string;
  JobID: string;
  Status: string;
  CreateIndex: number;
  ModifyIndex: number;
  Wait?: number;
  WaitUntil?: string | null;
  FailedTGAllocs?: Record<string, PlacementMetric> | null;
}

export interface FieldDiff {
  Type: string;
  Name: string;
  Old: string;
  New: string;
}

/** A job, group, task or block in Nomad's own diff. */
export interface DiffNode {
  Type: string;
  Name?: string;
  Fields?: FieldDiff[] | null;
  Objects?: DiffNode[] | null;
  TaskGroups?: DiffNode[] | null;
  Tasks?: DiffNode[] | null;
}

export interface JobPlan {
  Diff?: DiffNode | null;
  JobModifyIndex: number;
  Warnings?: string;
  FailedTGAllocs?: Record<string, PlacementMetric> | null;
  Annotations?: { DesiredTGUpdates?: Record<string, Record<string, number>> | null } | null;
}

export function jobAddress({ Namespace, ID }: Pick<JobStub, "Namespace" | "ID">): Address {
  return `job/${Namespace}/${ID}`;
}

export function jobPath({ name }: Scoped, rest = ""): string {
  return `/v1/job/${segment(name)}${rest}`;
}

export function listJobs(cluster: Cluster): Promise<JobStub[]> {
  return cluster.once("jobs", () => cluster.client.list<JobStub>("/v1/jobs", { namespace: "*" }));
}

export async function readJob(client: Client, where: Scoped): Promise<Job | undefined> {
  // An older hlx could record such a job as created. Reading it would give part of another.
  if (whyUnreachable(`job/${where.namespace}/${where.name}`)) return undefined;
  return client.find<Job>(jobPath(where), { namespace: where.namespace });
}

/** The versions that Nomad still keeps, newest first. */
export async function readVersions(client: Client, where: Scoped): Promise<Job[]> {
  const query = { namespace: where.namespace };
  try {
    return (await client.get<{ Versions: Job[] | null }>(jobPath(where, "/versions"), query)).Versions ?? [];
  } catch (error) {
    if (nomadSaid(error, /^job versions not found$/)) return [];
    throw error;
  }
}

/** With `defaults`, Nomad fills in what the file leaves out. */
export function parseHcl(client: Client, hcl: string, namespace: string, defaults: boolean): Promise<Job> {
  return client.ask<Job>("/v1/jobs/parse", { JobHCL: hcl, Canonicalize: defaults }, { namespace });
}

function placeOf({ Namespace, ID }: Job): Scoped {
  return { namespace: Namespace ?? "default", name: ID };
}

/** Nomad 2.0 honours a submitted `Version`, which in a file saved from the API is an old one. Go ignores case. */
function withoutVersion(job: Job): Job {
  return withoutFields(job, (field) => /^version$/i.test(field));
}

export function askPlan(client: Client, job: Job, diff: boolean): Promise<JobPlan> {
  const where = placeOf(job);
  const body = { Job: withoutVersion(job), Diff: diff };
  return client.ask<JobPlan>(jobPath(where, "/plan"), body, { namespace: where.namespace });
}

export interface JobValidation {
  ValidationErrors?: string[] | null;
  Warnings?: string;
}

export function validateJob(client: Client, job: Job): Promise<JobValidation> {
  const { namespace } = placeOf(job);
  return client.ask<JobValidation>("/v1/validate/job", { Job: withoutVersion(job) }, { namespace });
}

/** The source that Nomad's UI shows for a job. */
export interface JobSource {
  Source: string;
  Format: string;
}

/** Registers a job if its modify index is still `index`, where 0 means that it must not exist. Gives the new index. */
export async function submitJob(client: Client, job: Job, index: number, source?: JobSource): Promise<number> {
  const where = placeOf(job);
  const reply = await client.write<{ JobModifyIndex: number }>({
    method: "POST",
    path: jobPath(where),
    query: { namespace: where.namespace },
    body: { Job: withoutVersion(job), EnforceIndex: true, JobModifyIndex: index, Submission: source },
    repeatable: true,
  });
  return reply.JobModifyIndex;
}

/** Has the scheduler look at a job again. With `reschedule`, failed allocations are replaced at once. */
export async function evaluateJob(client: Client, where: Scoped, reschedule = false): Promise<void> {
  await client.write({
    method: "POST",
    path: jobPath(where, "/evaluate"),
    query: { namespace: where.namespace },
    body: { JobID: where.name, EvalOptions: { ForceReschedule: reschedule } },
    repeatable: true,
  });
}

/** Whether a job is still meant to run. Nomad also calls a service at count 0 dead. */
export function isWanted({ Status, Stop, Type }: JobStub): boolean {
  return Status !== "dead" || (!Stop && !Type.endsWith("batch"));
}

export function isLive(allocation: Allocation): boolean {
  return allocation.ClientStatus === "running" || allocation.ClientStatus === "pending";
}
