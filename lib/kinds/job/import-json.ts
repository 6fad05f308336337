import { isRecord } from "../../core/data.ts";
import { canonical } from "../../core/digest.ts";
import { quote } from "../../hcl/literal.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import { parseHcl } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { type Json, list, record } from "./differences.ts";
import { BOOKKEEPING } from "./shape.ts";

/** The region is whichever hlx talks to. */
const NOT_SPEC = [...BOOKKEEPING, "Region", "Stop", "ParentID", "Dispatched", "DispatchIdempotencyToken", "Payload"];
const NOT_SCALING_SPEC = ["ID", "Target", "CreateIndex", "ModifyIndex"];
/** Maps of the user's own keys and values, in which nothing is a default. */
const USER_MAP = /^(Config|Env|Meta|CanaryMeta|TaggedAddresses|Header|Policy|GetterOptions|GetterHeaders)$/;
/** Blocks and fields in which zero is a choice: left out, Nomad would fill in something else. */
const ZERO_IS_A_CHOICE =
  /^(Update|RestartPolicy|ReschedulePolicy|Migrate|Scaling|ScalingPolicies|Vault|Disconnect|Wait|Periodic|CheckRestart|LogConfig|EphemeralDisk|Connect|Multiregion|Count|KillTimeout|Splay|Uid|Gid|Weight|MaxClientDisconnect|StopAfterClientDisconnect)$/;
/** Constraints that Nomad adds for the features that a job uses. */
const IMPLIED = /^\$\{attr\.(vault\.|consul\.|os\.signals|nomad\.(service_discovery|bridge)|plugins\.cni\.)/;
const TEMPLATE_DEFAULTS = { ChangeMode: "restart", Splay: 5e9, Perms: "0644", LeftDelim: "{{", RightDelim: "}}" };
const DEFAULT_IDENTITY = { Name: "default", Audience: ["nomadproject.io"] };

/** The live job without nulls and Nomad's bookkeeping. */
export function faithfulJob(live: Job): Job {
  const clean = (value: unknown, key: string): unknown => {
    if (USER_MAP.test(key)) return value;
    if (Array.isArray(value)) return value.map((each) => clean(each, key));
    if (!isRecord(value)) return value;
    const kept = Object.entries(key.startsWith("Scaling") ? without(value, NOT_SCALING_SPEC) : value);
    return Object.fromEntries(kept.flatMap(([name, each]) => (each === null ? [] : [[name, clean(each, name)]])));
  };
  const { ID, Name, Namespace, Type, Update, TaskGroups, ...rest } = clean(without(live, NOT_SPEC), "") as Json;
  // Nomad keeps only these two of a job's update block, and has already copied the rest into the groups.
  const { Stagger, MaxParallel } = record(Update);
  // A service with no update block would get Nomad's default one, so having none must be spelt out.
  const noUpdate = Type === "service" ? { MaxParallel: 0 } : undefined;
  const update = MaxParallel ? { Stagger, MaxParallel } : noUpdate;
  return { ID, Name, Namespace, Type, ...rest, Update: update, TaskGroups } as Job;
}

/** The job without what Nomad would fill in again, tidiest first. The caller must check that it does. */
export async function tidyJobs(cluster: Cluster, faithful: Job): Promise<Job[]> {
  const defaults = await defaultsFor(cluster, faithful);
  const { Stagger, MaxParallel } = record(defaults.Update);
  const job = withoutDefaults(faithful, { Name: faithful.ID, NodePool: "default", Update: { Stagger, MaxParallel } });
  const [defaultGroup = {}] = list(defaults.TaskGroups);
  const groups = list(job.TaskGroups).map((group) => tidyGroup(group, defaultGroup, job.Update === undefined));
  const unconstrained = groups.map((group) => ({
    ...group,
    Constraints: list(group.Constraints).filter(({ LTarget }) => !IMPLIED.test(String(LTarget))),
  }));
  return [unconstrained, groups].map((TaskGroups) => withoutZeros({ ...job, TaskGroups }, "") as Job);
}

/** Asks Nomad what it makes of a job that sets nothing. */
function defaultsFor(cluster: Cluster, { Type, Namespace }: Job): Promise<Json> {
  const hcl = `job "j" {\ntype = ${quote(Type ?? "service")}\ngroup "g" {\ntask "t" {\ndriver = "exec"\n}\n}\n}\n`;
  const namespace = Namespace ?? "default";
  return cluster.once(`defaults ${namespace} ${Type}`, async () =>
    record(await parseHcl(cluster.client, hcl, namespace, true)),
  );
}

function tidyGroup(group: Json, defaults: Json, inheritsNoUpdate: boolean): Json {
  const { RestartPolicy, ReschedulePolicy, EphemeralDisk, Migrate, Update } = defaults;
  const [{ LogConfig, KillTimeout } = {}] = list(defaults.Tasks);
  const taskDefaults = { LogConfig, KillTimeout, RestartPolicy: group.RestartPolicy, Identity: DEFAULT_IDENTITY };
  const Tasks = list(group.Tasks).map((task) => ({
    ...withoutDefaults(task, taskDefaults),
    Templates: list(task.Templates).map((template) => withoutDefaults(template, TEMPLATE_DEFAULTS)),
  }));
  const groupDefaults = {
    RestartPolicy,
    ReschedulePolicy,
    EphemeralDisk,
    Migrate,
    ...(inheritsNoUpdate && { Update }),
  };
  return { ...withoutDefaults(group, groupDefaults), Tasks };
}

function withoutDefaults(object: Json, defaults: Json): Json {
  const set = (value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([, each]) => each)) : value;
  const isDefault = (key: string): boolean => canonical(set(object[key])) === canonical(set(defaults[key]));
  return without(object, Object.keys(defaults).filter(isDefault));
}

function withoutZeros(value: unknown, key: string): unknown {
  if (USER_MAP.test(key) || ZERO_IS_A_CHOICE.test(key)) return value;
  if (Array.isArray(value)) return value.map((each) => withoutZeros(each, key));
  if (!isRecord(value)) return value;
  const isMeaningful = ([name, each]: [string, unknown]): boolean => {
    if (Array.isArray(each)) return each.length > 0;
    // A task's delay is a plain number, but a group's may be unset.
    return Boolean(each) || ZERO_IS_A_CHOICE.test(name) || (name === "ShutdownDelay" && key === "TaskGroups");
  };
  const kept = Object.entries(value).filter(isMeaningful);
  return Object.fromEntries(kept.map(([name, each]) => [name, withoutZeros(each, name)]));
}

function without(object: Json, keys: string[]): Json {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}
