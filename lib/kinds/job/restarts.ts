import { type Address, kindOf, scopeOf } from "../../core/address.ts";
import { NANOS_PER_MS } from "../../core/duration.ts";
import type { Finding } from "../../core/finding.ts";
import { printable } from "../../core/printable.ts";
import type { PlanContext, RunContext } from "../../engine/context.ts";
import type { Probe, Verdict } from "../../engine/wait.ts";
import type { DesiredObject } from "../../folder/desired.ts";
import { listJobAllocations } from "../../nomad/api/job-state.ts";
import { type Allocation, type Job, readJob, type TaskEvent } from "../../nomad/api/jobs.ts";
import { unlessDenied } from "../../nomad/failure.ts";
import { explainFailure } from "./explain-failure.ts";
import type { JobSpec } from "./identify.ts";
import type { JobOutline, VariableRead } from "./outline.ts";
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

/** `exists` is false when the variable is about to be created. */
export function restartsOfReaders(variable: Address, exists: boolean, context: PlanContext): ReaderRestarts {
  const restarts: ReaderRestarts = { sentences: [], jobs: [], findings: [] };
  for (const reader of context.dependants(variable)) {
    const outline = outlineOfJob(reader);
    // A task that needs the variable cannot have started without it.
    const reads = restartingReads(outline, variable).filter(({ how }) => exists || how !== "value");
    if (!outline || reads.length === 0) continue;
    if (keepsRunning(outline)) restarts.jobs.push(reader.address);
    if (!context.recorded(reader.address)) continue;
    for (const task of new Set(reads.map((read) => read.task.name))) {
      const name = context.folder.masker.names(task);
      restarts.sentences.push(`Restarts task "${name}" of ${reader.address}, if its template comes out differently.`);
    }
    if (restartsAllAtOnce(outline, reads)) restarts.findings.push(allAtOnce(reader, variable, reads));
  }
  return restarts;
}

function outlineOfJob(object: DesiredObject | undefined): JobOutline | undefined {
  return object && kindOf(object.address) === "job" ? (object.spec as JobSpec | undefined)?.outline : undefined;
}

function keepsRunning({ type }: JobOutline): boolean {
  return type === "service" || type === "system";
}

function restartingReads(outline: JobOutline | undefined, variable: Address): VariableRead[] {
  return (outline?.reads ?? []).filter(({ namespace, path, how, changeMode }) => {
    const read = `variable/${namespace}/${path}`;
    const matches = how === "list" ? variable.startsWith(read) : variable === read;
    return matches && changeMode === "restart";
  });
}

function restartsAllAtOnce(outline: JobOutline, reads: VariableRead[]): boolean {
  const running = outline.groups.filter(({ count }) => count > 0);
  const restartsPromptly = (group: string): boolean =>
    reads.some(({ task, splayMs }) => task.group === group && splayMs < AT_ONCE_MS);
  return keepsRunning(outline) && running.length > 0 && running.every(({ name }) => restartsPromptly(name));
}

function allAtOnce({ address, file }: DesiredObject, variable: Address, [read]: VariableRead[]): Finding {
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
  const reads = restartingReads(outlineOfJob(context.objects.get(address)), variable);
  const job = await unlessDenied(readJob(cluster.client, where));
  if (!job) return undefined;
  const watched = watchedTasks(job, await listJobAllocations(cluster.client, where), reads);
  if (watched.length === 0) return undefined;

  // Nomad tells nothing when a template comes out the same, so only the time that passes shows that.
  const longestDelay = Math.max(...reads.map(({ waitMs, splayMs }) => waitMs + splayMs));
  let deadline: number | undefined;
  return async () => {
    deadline ??= Date.now() + longestDelay + NOTICE_MS;
    const { allocations } = await readJobStatus(cluster, address);
    let waiting: Verdict | undefined;
    for (const each of watched) {
      const allocation = allocations.find(({ ID }) => ID === each.allocation);
      const state = allocation ? stateOf(each, allocation) : "replaced";
      if (allocation && state === "crashed") {
        const reason = `Task "${printable(folder.masker.names(each.task))}" failed after the change to ${variable} restarted it.`;
        return { state: "failed", reason, explain: () => explainFailure(cluster, folder, job, allocation) };
      }
      const isPending = state === "restarting" || (state === "untouched" && Date.now() < deadline);
      if (isPending) waiting = { state: "waiting", reason: `restarting for the change to ${variable}` };
    }
    return waiting ?? { state: "ready", reason: "restarted" };
  };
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
