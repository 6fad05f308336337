// Decides whether Nomad would store a job as it already has it.
import { isRecord } from "../../core/data.ts";
import { askPlan, type DiffNode, type Job, type JobPlan } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { combine, describe, labelsOf, scopeOfChange } from "./describe.ts";
import { changesIn, type FieldChange } from "./diff.ts";
import { type Difference, differences, isZero, leavesOf, list } from "./differences.ts";
import { isIgnoredSetting, normalize, withoutAppended } from "./normalize.ts";
import type { ParsedJob } from "./parse.ts";
import { BOOKKEEPING, keepScaledCounts, specOf } from "./shape.ts";

export interface Evidence {
  /** What Nomad's planner made of the job, if the token may ask it. */
  plan: JobPlan | undefined;
  /** Picks out the changes that nobody meant. */
  isNoise?(change: FieldChange): boolean;
}

/**
 * All that registering a job would change in the live one. The two are compared whole, so any difference counts
 * unless it is shown to be Nomad's own doing. Nomad's diff has gaps, so it never proves two jobs equal by itself.
 */
export async function changesTo(
  cluster: Cluster,
  live: Job,
  parsed: ParsedJob,
  { plan, isNoise = () => false }: Evidence,
): Promise<FieldChange[]> {
  const wanted = normalize(keepScaledCounts(await parsed.withDefaults(), live));
  let found = differences(withoutAppended(normalize(live), wanted), wanted);
  // The next two steps each cost a request, so they are taken only if some difference could be explained by them.
  if (found.some(isIgnoredSetting) && (await cluster.supports("retired-job-fields-dropped")))
    found = found.filter((difference) => !isIgnoredSetting(difference));
  if (plan && found.some(mayBeFilledIn)) {
    const admitted = await admittedFields(cluster, keepScaledCounts(parsed.asWritten, live));
    found = found.filter((difference) => !isFilledIn(difference, wanted, admitted));
  }
  const meant = (changes: FieldChange[]): FieldChange[] => changes.filter((change) => !isNoise(change));
  return combine(meant(changesIn(plan?.Diff)), meant(found.flatMap(describe)));
}

/** A field or a whole block that only the live job has. The diff gives other values names of its own. */
function mayBeFilledIn({ path, live, wanted }: Difference): boolean {
  const step = path.at(-1)?.type;
  return isZero(wanted) && (step === "field" || (step === "item" && isRecord(live)));
}

/** How a job differs from another stored version of it. Nomad has rewritten both, so nothing needs excusing. */
export function changesBetween(live: Job, version: Job): FieldChange[] {
  const isIndex = ({ path }: Difference): boolean =>
    path.some((step) => step.type === "field" && BOOKKEEPING.includes(step.name));
  return differences(specOf(live), specOf(version))
    .filter((difference) => !isIndex(difference))
    .flatMap(describe);
}

type Field = [name: string, text: string];

/** By the group and task that they are in. */
type AdmittedFields = Map<string, Field[]>;

/**
 * The fields of a job once the servers have rewritten it, as far as Nomad's diff shows them. It lists them all for
 * a job that does not exist, so the job is planned under another ID.
 */
async function admittedFields(cluster: Cluster, job: Job): Promise<AdmittedFields> {
  const twin = { ...job, ID: `hlx-plan-${crypto.randomUUID()}`, Name: job.Name ?? job.ID };
  const fields: AdmittedFields = new Map();
  const collect = (node: DiffNode, labels: string[]): void => {
    const scope = scopeOfChange(labels);
    const own = (node.Fields ?? []).map(({ Name, New }): Field => [Name, New]);
    fields.set(scope, [...(fields.get(scope) ?? []), ...own]);
    for (const object of node.Objects ?? []) collect(object, labels);
    for (const group of node.TaskGroups ?? []) collect(group, [`group "${group.Name}"`]);
    for (const task of node.Tasks ?? []) collect(task, [...labels, `task "${task.Name}"`]);
  };
  const { Diff } = await askPlan(cluster.client, twin, true);
  if (Diff) collect(Diff, []);
  return fields;
}

/** Whether the servers are seen to fill in what only the live job has. */
function isFilledIn(difference: Difference, wanted: Job, admitted: AdmittedFields): boolean {
  if (!mayBeFilledIn(difference)) return false;
  const labels = labelsOf(difference.path);
  const scope = scopeOfChange(labels);
  const fields = admitted.get(scope) ?? [];
  const written = writtenIn(wanted, scope);
  // The diff leaves out some blocks, so a value proves something only if it is there more often than the file has it.
  const isAdded = (field: Field): boolean => countOf(field, fields) > countOf(field, written);
  const extra = fieldsOf(difference.live, labels.at(-1) ?? "");
  const shown = extra.filter(([each]) => fields.some((field) => field[0] === each));
  return shown.length > 0 && shown.every(isAdded);
}

/** What the file itself sets in the job, one group or one task, apart from the groups and tasks within. */
function writtenIn(job: Job, scope: string): Field[] {
  const owners = new Map<string, object>([["", { ...job, TaskGroups: null }]]);
  for (const group of list(job.TaskGroups)) {
    const label = `group "${group.Name}"`;
    owners.set(label, { ...group, Tasks: null });
    for (const task of list(group.Tasks)) owners.set(scopeOfChange([label, `task "${task.Name}"`]), task);
  }
  return fieldsOf(owners.get(scope), "");
}

function fieldsOf(value: unknown, name: string): Field[] {
  return leavesOf(value, name)
    .filter(([, leaf]) => !isZero(leaf))
    .map(([each, leaf]) => [each, String(leaf)]);
}

function countOf([name, text]: Field, fields: Field[]): number {
  return fields.filter((field) => field[0] === name && field[1] === text).length;
}
