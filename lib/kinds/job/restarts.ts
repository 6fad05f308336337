import { type Address, kindOf, scopeOf } from "../../core/address.ts";
import { NANOS_PER_MS } from "../../core/duration.ts";
import type { Finding } from "../../core/finding.ts";
import { printable } from "../../core/printable.ts";
import type { PlanContext, RunContext } from "../../engine/context.ts";
import type { Probe, Verdict } from "../../engine/wait.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import type { Entry } from "../../ledger/entry.ts";
import { listJobAllocations } from "../../nomad/api/job-state.ts";
import { type Allocation, type Job, jobAddress, listJobs, readJob, type TaskEvent } from "../../nomad/api/jobs.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { isActive } from "./allocations.ts";
import { explainFailure } from "./explain-failure.ts";
import { healthProbe } from "./health.ts";
import type { JobSpec } from "./identify.ts";
import { outlineOfApiJob } from "./json.ts";
import { isLikelyRead, type JobOutline, type VariableRead } from "./outline.ts";
import { wantedOf } from "./shape.ts";
import { readJobStatus } from "./status.ts";

/** Beyond a template's own delays, for the client to hear of the change and for the servers to hear of the restart. */
const NOTICE_MS = 3000;
/** A restarted task must outlive its start by this much, or by its group's `min_healthy_time` if that is longer. */
const STEADY_MS = 3000;
/** Restarts that a template's `splay` spreads over less than this overlap. */
const AT_ONCE_MS = 30_000;

/** What a change to a variable does to the jobs that read it. */
export interface ReaderRestarts {
  /** A sentence for each task. */
  sentences: string[];
  /** The services and system jobs among them, which should be running again afterwards. */
  jobs: Address[];
  findings: Finding[];
}

/** A job that reads a variable, as its file has it or as it runs. */
interface Reader extends Pick<DesiredObject, "address" | "file"> {
  outline: JobOutline;
  reads: VariableRead[];
}

/** `exists` is false when the variable is about to be created. */
export async function restartsOfReaders(
  variable: Address,
  exists: boolean,
  context: PlanContext,
): Promise<ReaderRestarts> {
  const declared = context.dependants(variable).flatMap((object) => asReader(object, outlineOfJob(object), variable));
  const restarts: ReaderRestarts = { sentences: [], jobs: [], findings: [] };
  for (const reader of [...declared, ...(await formerReaders(variable, declared, context))]) {
    const { outline } = reader;
    // A task that needs the variable cannot have started without it.
    const reads = reader.reads.filter(({ how }) => exists || how !== "value");
    if (reads.length === 0) continue;
    if (keepsRunning(outline)) restarts.jobs.push(reader.address);
    if (!context.recorded(reader.address)) continue;
    for (const task of new Set(reads.map((read) => read.task.name))) {
      const name = context.folder.masker.names(task);
      restarts.sentences.push(`Restarts task "${name}" of ${reader.address}, if its template comes out differently.`);
    }
    if (declared.includes(reader) && restartsAllAtOnce(outline, reads))
      restarts.findings.push(allAtOnce(reader, variable, reads));
  }
  return restarts;
}

function asReader(
  { address, file }: Pick<Reader, "address" | "file">,
  outline: JobOutline | undefined,
  variable: Address,
): Reader[] {
  const reads = outline ? restartingReads(outline, variable) : [];
  return outline && reads.length > 0 ? [{ address, file, outline, reads }] : [];
}

/** The project's jobs whose running version reads the variable, although their files no longer do or are gone. */
async function formerReaders(variable: Address, declared: Reader[], context: PlanContext): Promise<Reader[]> {
  const { cluster } = context;
  const readers: Reader[] = [];
  for (const [address, { file, after }] of await outdatedJobs(context)) {
    if (!after?.includes(variable) || declared.some((reader) => reader.address === address)) continue;
    const live = await unlessDenied(readJob(cluster.client, scopeOf(address)));
    readers.push(...asReader({ address, file }, live && outlineOfApiJob(live), variable));
  }
  return readers;
}

/** The ledger's entries for the live jobs whose files have changed or gone since they were applied. */
function outdatedJobs({ cluster, recorded, objects }: PlanContext): Promise<[Address, Entry][]> {
  return cluster.once("outdated jobs", async () => {
    const addresses = ((await unlessDenied(listJobs(cluster))) ?? []).map(jobAddress);
    return addresses.flatMap((address): [Address, Entry][] => {
      const entry = recorded(address);
      return entry && entry.digest !== objects.get(address)?.digest ? [[address, entry]] : [];
    });
  });
}

function outlineOfJob(object: DesiredObject | undefined): JobOutline | undefined {
  return object && kindOf(object.address) === "job" ? (object.spec as JobSpec | undefined)?.outline : undefined;
}

function keepsRunning({ type }: JobOutline): boolean {
  return type === "service" || type === "system";
}

function restartingReads({ id, reads }: JobOutline, variable: Address): VariableRead[] {
  return reads.filter((read) => read.changeMode === "restart" && isLikelyRead(read, variable, id));
}

function restartsAllAtOnce(outline: JobOutline, reads: VariableRead[]): boolean {
  const running = outline.groups.filter(({ count }) => count > 0);
  const restartsPromptly = (group: string): boolean =>
    reads.some(({ task, splayMs }) => task.group === group && splayMs < AT_ONCE_MS);
  return keepsRunning(outline) && running.length > 0 && running.every(({ name }) => restartsPromptly(name));
}

function allAtOnce({ address, file }: Reader, variable: Address, [read]: VariableRead[]): Finding {
  return {
    severity: "warning",
    code: "restarts-all",
    address,
    file,
    line: read?.line,
    message: `All allocations of ${address} restart at once when ${variable} changes. Its update block does not apply.`,
    hint: 'Give the template a longer splay to spread the restarts, or use change_mode = "signal".',
  };
}

/** A task that was running just before the variable was written. */
interface Watched {
  allocation: string;
  task: string;
  /** The time of its last event then, by its node's clock. */
  lastEvent: number;
  steadyMs: number;
  /** When it was first seen running again, by this machine's clock. */
  upSince?: number;
}

/** Notes how a job's tasks stand before `variable` is written. Returns a probe of how they come through it. */
export async function watchRestart(
  address: Address,
  variable: Address,
  context: RunContext,
): Promise<Probe | undefined> {
  const { cluster, folder } = context;
  const where = scopeOf(address);
  const job = await unlessDenied(readJob(cluster.client, where));
  const reads = job && !job.Stop ? restartingReads(outlineOfApiJob(job), variable) : [];
  if (!job || reads.length === 0) return undefined;
  const before = await listJobAllocations(cluster.client, where);
  const watched = watchedTasks(job, before, reads);
  const wasDown = isDown(job, before, reads);
  if (watched.length === 0 && !wasDown) return undefined;

  // Nomad tells nothing when a template comes out the same, so only the time that passes shows that.
  const longestDelay = Math.max(...reads.map(({ waitMs, splayMs }) => waitMs + splayMs));
  const health = healthProbe(cluster, folder, address);
  let deadline: number | undefined;
  return async () => {
    deadline ??= Date.now() + longestDelay + NOTICE_MS;
    const { allocations } = await readJobStatus(cluster, address);
    const restarting: Verdict = { state: "waiting", reason: `restarting for the change to ${variable}` };
    let waiting: Verdict | undefined;
    for (const each of watched) {
      const allocation = allocations.find(({ ID }) => ID === each.allocation);
      const state = allocation && !hasNewerVersion(allocation, allocations) ? stateOf(each, allocation) : "replaced";
      if (allocation && state === "crashed") {
        const reason = `Task "${printable(folder.masker.names(each.task))}" failed after the change to ${variable} restarted it.`;
        return { state: "failed", reason, explain: () => explainFailure(cluster, folder, job, allocation) };
      }
      const isPending = state === "restarting" || (state === "untouched" && Date.now() < deadline);
      if (isPending) waiting = restarting;
    }
    if (waiting || !wasDown) return waiting ?? { state: "ready", reason: "restarted" };
    // A task that was down shows no restart. Once the new value has had time to reach it, the job's health decides.
    return Date.now() < deadline ? restarting : health();
  };
}

/** Whether a group that reads the variable lacks an allocation, or has one whose reading task has yet to start. */
function isDown(job: Job, allocations: Allocation[], reads: VariableRead[]): boolean {
  const hasNeverRun = allocations.length === 0 && job.Status !== "dead";
  if (hasNeverRun) return false;
  return reads.some(({ task }) => {
    const group = job.TaskGroups?.find(({ Name }) => Name === task.group);
    const active = allocations.filter((each) => each.TaskGroup === task.group && isActive(each));
    const isPending = ({ TaskStates }: Allocation): boolean =>
      (TaskStates?.[task.name]?.State ?? "pending") === "pending";
    return active.length < (group ? wantedOf(group) : 0) || active.some(isPending);
  });
}

/** The job's own write has replaced the allocation, so how it took the variable no longer matters. */
function hasNewerVersion(allocation: Allocation, all: Allocation[]): boolean {
  const isSuccessor = ({ Name, JobVersion }: Allocation): boolean =>
    Name === allocation.Name && JobVersion > allocation.JobVersion;
  return allocation.DesiredStatus !== "run" && all.some(isSuccessor);
}

function watchedTasks(job: Job, allocations: Allocation[], reads: VariableRead[]): Watched[] {
  return allocations.flatMap(({ ID, TaskGroup, DesiredStatus, TaskStates }) => {
    const minHealthyTime = job.TaskGroups?.find(({ Name }) => Name === TaskGroup)?.Update?.MinHealthyTime ?? 0;
    const steadyMs = Math.max(STEADY_MS, minHealthyTime / NANOS_PER_MS);
    return Object.entries(TaskStates ?? {}).flatMap(([task, { State, Events }]) => {
      const isReader = reads.some((read) => read.task.group === TaskGroup && read.task.name === task);
      if (!isReader || State !== "running" || DesiredStatus !== "run") return [];
      return { allocation: ID, task, lastEvent: Events?.at(-1)?.Time ?? 0, steadyMs };
    });
  });
}

function stateOf(
  watched: Watched,
  allocation: Allocation,
): "untouched" | "restarting" | "steady" | "crashed" | "replaced" {
  const { State, Events } = allocation.TaskStates?.[watched.task] ?? {};
  const isStopped = allocation.DesiredStatus !== "run";
  // A new version of the job has taken over, and its own deployment says how that went.
  if (isStopped && allocation.ClientStatus !== "failed") return "replaced";
  const events = (Events ?? []).filter(({ Time }) => Time > watched.lastEvent);
  if (allocation.ClientStatus === "failed" || endedUnasked(events)) return "crashed";
  if (!events.some(({ Type }) => Type === "Restart Signaled")) return "untouched";

  const lastTurn = events.findLast(({ Type }) => Type === "Restart Signaled" || Type === "Started");
  const isUp = State === "running" && lastTurn?.Type === "Started";
  watched.upSince = isUp ? (watched.upSince ?? Date.now()) : undefined;
  const upFor = Date.now() - (watched.upSince ?? Date.now());
  return upFor >= watched.steadyMs ? "steady" : "restarting";
}

/** A restart ends the task once. Any other end is the task's own doing. */
function endedUnasked(events: TaskEvent[]): boolean {
  let isAsked = false;
  for (const { Type } of events) {
    if (Type === "Restart Signaled") isAsked = true;
    else if (Type === "Started") isAsked = false;
    else if ((Type === "Terminated" && !isAsked) || Type === "Driver Failure") return true;
  }
  return false;
}
