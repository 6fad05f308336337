// Nomad's parser fills in defaults for HCL only. A job in the API's JSON borrows them from specimens that the same
// parser reads, so they are this cluster's own.
import { isRecord } from "../../core/data.ts";
import { quote } from "../../hcl/literal.ts";
import { type Job, parseHcl } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { isOutage, NomadError } from "../../nomad/failure.ts";
import { isMissing, type Json, list, listed, record } from "./differences.ts";

/** Stands wherever a specimen needs a name, which is no default. */
const PLACEHOLDER = "hlx-specimen";

/** Three readings of one place in a job. */
interface Specimens {
  /** With no block but those that a job must have. It shows the blocks that Nomad adds. */
  bare: unknown;
  /** With the optional blocks too, each empty. It shows what Nomad puts into them. */
  full: unknown;
  /** The same without defaults. It shows which zeros mean "not set". */
  blank: unknown;
}

export async function withDefaults(cluster: Cluster, original: Job): Promise<Job> {
  const specimens = await specimensFor(cluster, original);
  const job = respelt(original, specimens.full) as Json;
  job.Name ??= job.ID;
  job.Update = filled(job.Update ?? record(specimens.bare).Update, below(specimens, "Update"));
  for (const group of list(job.TaskGroups)) inheritInGroup(group, job);
  return filled(job, specimens) as Job;
}

function specimensFor(cluster: Cluster, { Type, Namespace }: Job): Promise<Specimens> {
  const type = String(Type || "service");
  const namespace = Namespace ?? "default";
  const parse = async (hcl: string, defaults: boolean): Promise<unknown> => {
    try {
      return await parseHcl(cluster.client, hcl, namespace, defaults);
    } catch (error) {
      // A JSON job needs no right to parse. Without specimens, the planner still shows most of the defaults.
      if (error instanceof NomadError && !isOutage(error)) return undefined;
      throw error;
    }
  };
  return cluster.once(`specimens ${namespace} ${type}`, async () => {
    const [bare, full, blank] = await Promise.all([
      parse(specimen(type, { job: [], group: [], task: [] }), true),
      parse(specimen(type, OPTIONAL_BLOCKS), true),
      parse(specimen(type, OPTIONAL_BLOCKS), false),
    ]);
    return { bare, full, blank };
  });
}

function block(header: string, ...body: string[]): string {
  return `${header} {\n${body.join("\n")}\n}`;
}

const empty = (...headers: string[]): string[] => headers.map((header) => block(header));
const NAME = quote(PLACEHOLDER);
const PLACEMENT = empty("constraint", "affinity");
const SPREAD = block("spread", block(`target ${NAME}`));
const SERVICE = block("service", block("check", ...empty("check_restart")));
const TEMPLATE = block("template", block("change_script", `command = ${NAME}`), ...empty("wait"));
/** Those that the oldest supported Nomad knows. */
const OPTIONAL_BLOCKS = {
  job: [...PLACEMENT, SPREAD, ...empty("update", "parameterized"), block("periodic", `cron = ${NAME}`)],
  group: [...PLACEMENT, SPREAD, SERVICE, ...empty("migrate", "reschedule", "consul"), block("scaling", "max = 0")],
  task: [
    ...[...PLACEMENT, SERVICE, TEMPLATE, ...empty("artifact", "vault", "volume_mount", "csi_plugin")],
    block("resources", block(`device ${NAME}`, ...PLACEMENT)),
  ],
};

function specimen(type: string, blocks: Record<"job" | "group" | "task", string[]>): string {
  const task = block(`task ${NAME}`, ...blocks.task);
  return block(`job ${NAME}`, `type = ${quote(type)}`, ...blocks.job, block(`group ${NAME}`, ...blocks.group, task));
}

/** A copy with the specimen's spelling of each field, since Go reads JSON keys in any case. */
function respelt(value: unknown, model: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => respelt(item, listed(model)[0]));
  if (!isRecord(value)) return value;
  const fields = Object.keys(record(model));
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => {
      const field = fields.find((name) => name.toLowerCase() === key.toLowerCase()) ?? key;
      return [field, respelt(each, record(model)[field])];
    }),
  );
}

function filled(value: unknown, specimens: Specimens): unknown {
  if (Array.isArray(value)) return value.map((item) => filled(item, below(specimens, 0)));
  if (!isRecord(value)) return value;
  const result = { ...value };
  for (const field of Object.keys(record(specimens.full))) {
    const inner = below(specimens, field);
    const given = value[field];
    const isUnset = isMissing(given) || (!given && given === inner.blank);
    result[field] = isUnset ? (defaultOf(inner) ?? given) : filled(given, inner);
  }
  return result;
}

function defaultOf({ bare, full }: Specimens): unknown {
  if (Array.isArray(full)) return undefined;
  if (isRecord(full)) return structuredClone(bare);
  return String(full).includes(PLACEHOLDER) ? undefined : full;
}

function below({ bare, full, blank }: Specimens, key: string | number): Specimens {
  const pick = (value: unknown): unknown => (typeof key === "number" ? listed(value)[key] : record(value)[key]);
  return { bare: pick(bare), full: pick(full), blank: pick(blank) };
}

// What follows is the defaults that depend on the rest of the job, which no specimen can show.

function inheritInGroup(group: Json, job: Json): void {
  group.Update = merged(job.Update, group.Update);
  group.Migrate = merged(job.Migrate, group.Migrate);
  group.ReschedulePolicy = merged(job.Reschedule, group.ReschedulePolicy);
  const scaling = record(group.Scaling);
  group.Count ??= scaling.Min;
  scaling.Min ??= group.Count;
  for (const service of list(group.Services)) inheritInService(service, [job.Name, group.Name]);
  for (const task of list(group.Tasks)) {
    task.RestartPolicy = merged(group.RestartPolicy, task.RestartPolicy);
    const resources = record(task.Resources);
    if (resources.Cores) resources.CPU ??= 0;
    for (const service of list(task.Services)) inheritInService(service, [job.Name, group.Name, task.Name]);
    for (const template of list(task.Templates)) {
      const signal = template.ChangeSignal ?? (template.ChangeMode === "signal" ? "SIGHUP" : "");
      template.ChangeSignal = String(signal).toUpperCase();
    }
  }
}

function inheritInService(service: Json, owners: unknown[]): void {
  service.Name ||= owners.join("-");
  for (const check of list(service.Checks)) {
    check.CheckRestart = merged(service.CheckRestart, check.CheckRestart);
    check.OnUpdate ||= service.OnUpdate;
  }
}

/** The inner block wins, where it sets anything. */
function merged(outer: unknown, inner: unknown): Json | undefined {
  if (!outer && !inner) return undefined;
  const set = Object.entries(record(inner)).filter(([, value]) => !isMissing(value));
  return { ...record(outer), ...Object.fromEntries(set) };
}
