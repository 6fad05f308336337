import { isRecord, withoutFields } from "../../core/data.ts";
import { canonical, digestOf } from "../../core/digest.ts";
import type { Group, Job } from "../../nomad/api/jobs.ts";
import { isMissing, type Json, leavesOf } from "./differences.ts";

/** What Nomad sets on a stored job by itself. */
export const BOOKKEEPING = [
  "Status",
  "StatusDescription",
  "Stable",
  "Version",
  "SubmitTime",
  "CreateIndex",
  "ModifyIndex",
  "JobModifyIndex",
  "NomadTokenID",
  "VersionTag",
];

export function isScaled({ Scaling }: Group): boolean {
  return Boolean(Scaling) && Scaling?.Enabled !== false;
}

/** A batch job that runs once, rather than launching children. */
export function runsOnce({ Type, Periodic, ParameterizedJob }: Job): boolean {
  return (Type === "batch" || Type === "sysbatch") && !Periodic && !ParameterizedJob;
}

/** The job with each autoscaled group at its live count, within the file's bounds. */
export function keepScaledCounts(job: Job, live: Job | undefined): Job {
  if (!live || !job.TaskGroups?.some(isScaled)) return job;
  const keep = (group: Group): Group => {
    const count = live.TaskGroups?.find(({ Name }) => Name === group.Name)?.Count;
    if (!isScaled(group) || typeof count !== "number") return group;
    // Nomad takes a missing minimum from the count, which must be the file's and not the autoscaler's.
    const Min = group.Scaling?.Min ?? group.Count ?? 1;
    const Count = Math.min(Math.max(count, Min), group.Scaling?.Max ?? count);
    return { ...group, Count, Scaling: { ...group.Scaling, Min } };
  };
  return { ...job, TaskGroups: job.TaskGroups.map(keep) };
}

/** A stored job without what changes in it that is not drift. */
export function specOf(live: Job): Json {
  const groups = live.TaskGroups?.map((group) =>
    isScaled(group) ? { ...group, Count: 0, Scaling: { ...group.Scaling, CreateIndex: 0, ModifyIndex: 0 } } : group,
  );
  return withoutBookkeeping({ ...live, TaskGroups: groups });
}

/** A stored job as it can be submitted again. */
export function withoutBookkeeping(stored: Job): Job {
  return withoutFields(stored, (field) => BOOKKEEPING.includes(field));
}

const fingerprints = new WeakMap<Job, string>();

/** Changes when the live job does, except in ways that are not drift. It is worked out once for each reading of a job. */
export function fingerprint(live: Job | undefined): string {
  return live ? fingerprints.getOrInsertComputed(live, () => digestOf(canonical(specOf(live)))) : "absent";
}

/** Every string in a job, with the name of the field or map key that holds it. */
export function stringsIn(value: unknown): [name: string, text: string][] {
  return leavesOf(value).map(([name, leaf]) => [name, String(leaf)]);
}

/** Whether a text is part of some value in a job, or of the name of the field or map key that holds one. */
export function holdsText(value: unknown, text: string, name = ""): boolean {
  if (isMissing(value)) return false;
  if (Array.isArray(value)) return value.some((each) => holdsText(each, text, name));
  if (isRecord(value)) return Object.keys(value).some((key) => holdsText(value[key], text, key));
  return name.includes(text) || String(value).includes(text);
}

export function wantedOf(group: Group): number {
  return group.Count ?? group.Scaling?.Min ?? 1;
}
