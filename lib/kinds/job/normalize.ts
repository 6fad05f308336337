// A server rewrites a job before it stores it, in ways that its parser does not show. This file undoes that, so that
// two spellings of one job compare equal. What it does not mention is compared as it stands: a gap here can cost a
// needless register, but never hides an edit.
import type { Job } from "../../nomad/api/jobs.ts";
import { type Difference, differences, isZero, type Json, list, listed, record } from "./differences.ts";
import { BOOKKEEPING } from "./shape.ts";

const SECOND = 1e9;

/** The same for a job as parsed with its defaults and for that job as Nomad stores it. */
export function normalize(original: Job): Job {
  const job = structuredClone(original);
  // The region is the one that hlx talks to. The other two have been copied into each group.
  drop(job, ...BOOKKEEPING, "Region", "Migrate", "Reschedule");
  // So has the update block, of which a job keeps only this much.
  const { Stagger, MaxParallel } = record(job.Update);
  job.Update = MaxParallel ? { Stagger, MaxParallel } : null;
  unsetIf(job, "Priority", 50);
  unsetIf(job, "NodePool", "default");
  unsetIf(job, "Datacenters", ["*"]);
  unsetIf(record(job.ParameterizedJob), "Payload", "optional");
  for (const link of list(record(job.UI).Links)) rename(link, "URL", "Url");
  for (const group of list(job.TaskGroups)) normalizeGroup(group, String(job.Name));
  return job;
}

function normalizeGroup(group: Json, job: string): void {
  const names = { JOB: job, TASKGROUP: String(group.Name) };
  if (group.Scaling) normalizeScaling(record(group.Scaling));
  for (const network of list(group.Networks)) normalizeNetwork(network);
  for (const service of list(group.Services)) normalizeService(service, { ...names, TASK: "group" });
  for (const task of list(group.Tasks)) normalizeTask(task, names);
}

function normalizeTask(task: Json, names: Record<string, string>): void {
  for (const policy of list(task.ScalingPolicies)) normalizeScaling(policy);
  for (const network of list(record(task.Resources).Networks)) normalizeNetwork(network);
  for (const service of list(task.Services)) {
    normalizeService(service, { ...names, TASK: String(task.Name) });
    for (const each of [service, ...list(service.Checks)]) unsetIf(each, "TaskName", task.Name);
  }
  unsetIf(task, "KillTimeout", 5 * SECOND);
  // It follows from the service that names this task.
  if (String(task.Kind).startsWith("connect-native:")) task.Kind = "";
  normalizeIdentities(task);
}

/** Every task has a default identity, whether it is written with its name, without it, or not at all. */
function normalizeIdentities(task: Json): void {
  const isDefault = ({ Name }: Json): boolean => !Name || Name === "default";
  const identities = list(task.Identities);
  const identity = identities.findLast(isDefault) ?? record(task.Identity);
  for (const each of [identity, ...identities]) unsetIf(each, "TTL", 0);
  drop(identity, "Name");
  unsetIf(identity, "Audience", ["nomadproject.io"]);
  task.Identity = { ...identity, Env: identity.Env ?? false, File: identity.File ?? false };
  task.Identities = identities.filter((each) => each !== identity);
}

function normalizeScaling(policy: Json): void {
  drop(policy, "ID", "Namespace", "Target", "CreateIndex", "ModifyIndex");
  unsetIf(policy, "Type", "horizontal");
  policy.Enabled ??= true;
  policy.Max ??= -1;
}

function normalizeNetwork(network: Json): void {
  for (const port of [...list(network.DynamicPorts), ...list(network.ReservedPorts)]) {
    unsetIf(port, "HostNetwork", "default");
    unsetIf(port, "Value", 0);
    unsetIf(port, "To", 0);
  }
}

function normalizeService(service: Json, names: Record<string, string>): void {
  const values: Record<string, string> = { ...names, BASE: `${names.JOB}-${names.TASKGROUP}-${names.TASK}` };
  service.Name = String(service.Name).replace(/\$\{(\w+)\}/g, (whole, name: string) => values[name] ?? whole);
  // The restart settings have been copied into each check.
  drop(service, "CheckRestart");
  unsetIf(service, "Namespace", "default");
  drop(record(service.Identity), "Name", "ServiceName");
  for (const check of list(service.Checks)) {
    unsetIf(check, "Name", `service: ${JSON.stringify(service.Name)} check`);
    // The parser takes it, but no server stores it.
    drop(check, "Advertise");
  }

  const connect = record(service.Connect);
  for (const upstream of list(record(record(connect.SidecarService).Proxy).Upstreams))
    unsetIf(upstream, "MeshGateway", { Mode: "" });
  const addresses = record(record(record(connect.Gateway).Proxy).EnvoyGatewayBindAddresses);
  for (const address of Object.values(addresses)) drop(record(address), "Name");
}

const IGNORED_SINCE_1_10 = ["MaxClientDisconnect", "StopAfterClientDisconnect", "PreventRescheduleOnLost"];

/** A setting of the file's that Nomad 1.10 and later accept but do not store. */
export function isIgnoredSetting({ path, live }: Difference): boolean {
  const last = path.at(-1);
  return last?.type === "field" && IGNORED_SINCE_1_10.includes(last.name) && isZero(live);
}

/** The attributes that Nomad constrains for the features that a job uses. */
const IMPLIED_CONSTRAINT =
  /^\$\{attr\.(vault\.|consul\.|os\.signals|nomad\.(service_discovery|version|bridge)|plugins\.)/;

/** A normalized live job without the blocks that Nomad appends to it, unless `wanted` spells them out. */
export function withoutAppended(live: Job, wanted: Job): Job {
  const job = structuredClone(live);
  const isImplied = ({ LTarget }: Json): boolean => IMPLIED_CONSTRAINT.test(String(LTarget));
  const isImplicitIdentity = ({ Name }: Json): boolean => /^(vault|consul)_/.test(String(Name));
  const isProxy = ({ Kind }: Json): boolean => String(Kind).startsWith("connect-");
  const isProxyPort = ({ Label }: Json): boolean => String(Label).startsWith("connect-");

  for (const [group, wantedGroup] of pairs(job.TaskGroups, wanted.TaskGroups)) {
    dropAppended(group, wantedGroup, "Constraints", isImplied);
    dropAppended(group, wantedGroup, "Tasks", isProxy);
    dropServiceIdentities(group, wantedGroup);
    for (const [task, wantedTask] of pairs(group.Tasks, wantedGroup.Tasks)) {
      dropAppended(task, wantedTask, "Constraints", isImplied);
      dropAppended(task, wantedTask, "Identities", isImplicitIdentity);
      dropServiceIdentities(task, wantedTask);
    }
    dropAppended(
      record(listed(group.Networks)[0]),
      record(listed(wantedGroup.Networks)[0]),
      "DynamicPorts",
      isProxyPort,
    );
  }
  return job;
}

/** The servers can be set to give each Consul service an identity. */
function dropServiceIdentities(live: Json, wanted: Json): void {
  for (const [service, wantedService] of pairs(live.Services, wanted.Services)) {
    const isForConsul = listed(record(service.Identity).Audience).includes("consul.io");
    if (isForConsul && !wantedService.Identity) service.Identity = null;
  }
}

/** Drops from the end of a live list the items that Nomad appended, and stops at one that the file may have written. */
function dropAppended(live: Json, wanted: Json, field: string, isAppended: (item: Json) => boolean): void {
  const items = list(live[field]);
  const written = list(wanted[field]);
  const isSame = (a: unknown, b: unknown): boolean => differences(a, b).length === 0;
  for (let last = items.at(-1); last && isAppended(last); last = items.at(-1)) {
    const isWritten = written.some((item) => isSame(item, last) || (item.Name && item.Name === last.Name));
    const isRepeated = items.slice(0, -1).some((item) => isSame(item, last));
    if (isWritten || isRepeated) break;
    items.pop();
  }
  live[field] = items;
}

function pairs(live: unknown, wanted: unknown): [live: Json, wanted: Json][] {
  return list(live).map((each) => [each, list(wanted).find(({ Name }) => Name === each.Name) ?? {}]);
}

function drop(object: Json, ...fields: string[]): void {
  for (const field of fields) delete object[field];
}

function rename(object: Json, from: string, to: string): void {
  object[to] ??= object[from];
  drop(object, from);
}

function unsetIf(object: Json, field: string, usual: unknown): void {
  if (!object[field] || Bun.deepEquals(object[field], usual)) object[field] = null;
}
