import { type Address, scopeOf } from "../../core/address.ts";
import { readDuration } from "../../core/duration.ts";
import type { Dependency } from "../../folder/desired.ts";
import type { Tree } from "../../hcl/tree.ts";
import { SCHEDULER_CONFIG } from "../scheduler-config/settings.ts";
import { inNamespace, inPool } from "../shared/common.ts";
import { type VariableCall, variableCallsIn } from "./template-reads.ts";

/** What hlx itself must know of a job: enough to order it and check it. Nomad reads the rest. */
export interface JobOutline {
  id: string;
  name: string;
  namespace: string;
  pool?: string;
  region?: string;
  type: string;
  groups: GroupOutline[];
  tasks: TaskOutline[];
  claims: Claim[];
  reads: VariableRead[];
  services: string[];
  lookups: string[];
}

export interface GroupOutline {
  name: string;
  count: number;
  /** It has an enabled scaling policy, so its live count may be another. */
  isScaled: boolean;
}

export interface TaskOutline {
  name: string;
  group: string;
  driver?: string;
  plugin?: { id: string; type: string };
}

/** A `volume` block. */
export interface Claim {
  group: GroupOutline;
  type: string;
  source: string;
  perAlloc: boolean;
  readOnly: boolean;
  accessMode?: string;
  attachmentMode?: string;
  line: number;
}

/** A `nomadVar` in a template, or a `secret` block with the `nomad` provider. */
export interface VariableRead {
  task: TaskOutline;
  namespace: string;
  path: string;
  /**
   * `value` blocks the task until the variable exists, and `optional` asks first whether it does. For `list`, and for
   * a path that is `computed` at run time, `path` is only the start of the paths that may be read.
   */
  how: "value" | "optional" | "list" | "computed";
  changeMode: string;
  /** How long the client lets a change settle before it renders the template. */
  waitMs: number;
  /** The longest that it then waits, at random, before it acts on `changeMode`. */
  splayMs: number;
  /** The template sets environment variables. */
  env: boolean;
  line: number;
}

/** Nomad's default for both a template's `wait.min` and its `splay`. */
const TEMPLATE_DELAY_MS = 5000;
const LOOKUP = /\bnomadService\s+(?:\d+\s+(?:\([^)]*\)|\S+)\s+)?["`](?:[^"`.]*\.)?([^"`@|]+)[^"`]*["`]/g;

function text(tree: Tree, name: string): string | undefined {
  const value = tree.attributes[name];
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

function flag(tree: Tree, name: string): boolean {
  return String(tree.attributes[name]) === "true";
}

export function outlineOf(job: Tree, defaultNamespace: string): JobOutline {
  const id = text(job, "id") ?? job.labels[0] ?? "";
  const namespace = text(job, "namespace") || defaultNamespace;
  const type = text(job, "type") ?? "service";
  const outline: JobOutline = {
    id,
    name: text(job, "name") || job.labels[0] || id,
    namespace,
    type,
    pool: text(job, "node_pool"),
    region: text(job, "region"),
    groups: [],
    tasks: [],
    claims: [],
    reads: [],
    services: [],
    lookups: [],
  };
  for (const block of job.blocks) {
    if (block.type !== "group" && block.type !== "task") continue;
    // A task straight under the job is a group of its own.
    const count = block.type === "task" ? 1 : Number(text(block, "count") ?? 1);
    const isScaled = block.blocks.some(
      (child) => child.type === "scaling" && String(child.attributes.enabled) !== "false",
    );
    const group = { name: block.labels[0] ?? "", count, isScaled };
    outline.groups.push(group);
    for (const child of block.type === "task" ? [block] : block.blocks) {
      if (child.type === "task") addTask(outline, child, group);
      else if (child.type === "service") addService(outline, child, group.name, "");
      else if (child.type === "volume") addClaim(outline, child, group);
    }
  }
  return outline;
}

function addClaim({ claims }: JobOutline, volume: Tree, group: GroupOutline): void {
  const source = text(volume, "source");
  if (source === undefined) return;
  claims.push({
    group,
    source,
    type: text(volume, "type") || "host",
    perAlloc: flag(volume, "per_alloc"),
    readOnly: flag(volume, "read_only"),
    accessMode: text(volume, "access_mode"),
    attachmentMode: text(volume, "attachment_mode"),
    line: volume.line,
  });
}

function addService(outline: JobOutline, service: Tree, group: string, task: string): void {
  const { id } = outline;
  const name = text(service, "name") ?? "${BASE}";
  const shorthands = { JOB: id, TASKGROUP: group, TASK: task, BASE: [id, group, task].filter(Boolean).join("-") };
  outline.services.push(
    name.includes("${") ? interpolate(name, { ...shorthands, ...knownEnv(outline, group, task) }) : name,
  );
}

/** Those of Nomad's run-time variables that depend only on the job's own names. */
function knownEnv({ id, name, namespace }: JobOutline, group: string, task: string): Record<string, string> {
  return {
    NOMAD_JOB_NAME: name,
    NOMAD_JOB_ID: id,
    NOMAD_NAMESPACE: namespace,
    NOMAD_GROUP_NAME: group,
    NOMAD_TASK_NAME: task,
  };
}

function interpolate(template: string, values: Record<string, string>): string {
  return template.replace(/\$\{(\w+)\}/g, (all, name: string) => values[name] ?? all);
}

function addTask(outline: JobOutline, tree: Tree, group: GroupOutline): void {
  const task: TaskOutline = { name: tree.labels[0] ?? "", group: group.name, driver: text(tree, "driver") };
  outline.tasks.push(task);
  for (const block of tree.blocks) {
    if (block.type === "service") addService(outline, block, group.name, task.name);
    else if (block.type === "csi_plugin")
      task.plugin = { id: text(block, "id") ?? "", type: text(block, "type") ?? "" };
    else if (block.type === "template") addTemplate(outline, block, task);
    else if (block.type === "secret") addSecret(outline, block, task);
  }
}

/** Nomad reads such a secret once, when the task starts. */
function addSecret(outline: JobOutline, secret: Tree, task: TaskOutline): void {
  const path = text(secret, "path");
  if (text(secret, "provider") !== "nomad" || path === undefined) return;
  const config = secret.blocks.find(({ type }) => type === "config");
  // A path such as nomad/jobs/${NOMAD_JOB_ID} is filled in on the client.
  const [known = "", unknown] = interpolate(path, knownEnv(outline, task.group, task.name)).split("${");
  outline.reads.push({
    task,
    namespace: (config && text(config, "namespace")) || outline.namespace,
    path: known,
    how: unknown === undefined ? "value" : "computed",
    changeMode: "noop",
    waitMs: 0,
    splayMs: 0,
    env: true,
    line: secret.lines.path ?? secret.line,
  });
}

function addTemplate(outline: JobOutline, template: Tree, task: TaskOutline): void {
  const written = text(template, "data");
  const data = written?.includes("/*") ? withoutComments(written) : written;
  if (!data?.includes("nomad")) return;
  const wait = template.blocks.find(({ type }) => type === "wait");
  const about = {
    task,
    waitMs: readDuration(wait?.attributes.min) ?? TEMPLATE_DELAY_MS,
    splayMs: readDuration(template.attributes.splay) ?? TEMPLATE_DELAY_MS,
    changeMode: text(template, "change_mode") ?? "restart",
    env: flag(template, "env"),
    line: template.lines.data ?? template.line,
  };
  const calls = variableCallsIn(data, {
    leftDelimiter: text(template, "left_delimiter") || "{{",
    rightDelimiter: text(template, "right_delimiter") || "}}",
    env: knownEnv(outline, task.group, task.name),
  });
  const tested = new Set(calls.filter(({ how }) => how === "exists").map(({ target }) => target));
  for (const call of calls) {
    const [path = "", rest] = call.target.split("@");
    outline.reads.push({
      ...about,
      how: mannerOf(call, tested),
      path: path.replace(call.isWhole ? /^\/+|\/+$/g : /^\/+/, ""),
      namespace: rest?.split(".")[0] || outline.namespace,
    });
  }
  if (!data.includes("nomadService")) return;
  for (const [, name = ""] of data.matchAll(LOOKUP)) outline.lookups.push(name);
}

/** A comment that is never closed is matched too, and kept, so that the text is not searched again for each one. */
function withoutComments(template: string): string {
  return template.replace(/\{\{-?\s*\/\*[\s\S]*?(\*\/\s*-?\}\}|$)/g, (comment, closer) => (closer ? "" : comment));
}

/** `tested` has the targets of the template's `nomadVarExists` calls. */
function mannerOf({ how, target, isWhole }: VariableCall, tested: ReadonlySet<string>): VariableRead["how"] {
  if (how === "list") return "list";
  if (!isWhole) return "computed";
  return tested.has(target) ? "optional" : "value";
}

/** Whether a variable's path is one that the read may ask for. */
export function coversPath({ namespace, path, how }: VariableRead, variable: Address): boolean {
  const read = `variable/${namespace}/${path}`;
  return how === "list" || how === "computed" ? variable.startsWith(read) : variable === read;
}

/** Like `coversPath`, but a path that is computed from no telling start stands only for the job's own variables. */
export function isLikelyRead(read: VariableRead, variable: Address, job: string): boolean {
  if (!coversPath(read, variable)) return false;
  return read.how !== "computed" || !isVague(read) || implicitPaths(job, read.task).includes(scopeOf(variable).name);
}

/** Whether all that is known of a path is a start that every job's variables have. */
export function isVague({ path }: VariableRead): boolean {
  return "nomad/jobs/".startsWith(path);
}

/** The names of the volumes that a claim needs: `data`, or with `per_alloc` `data[0]`, `data[1]`… */
export function sourcesOf({ source, perAlloc, group }: Claim): string[] {
  return perAlloc
    ? Array.from({ length: Math.min(group.count, 10_000) }, (_, index) => `${source}[${index}]`)
    : [source];
}

/** The paths that a task may read with no policy at all. */
export function implicitPaths(job: string, { group, name }: TaskOutline): string[] {
  return ["nomad/jobs", `nomad/jobs/${job}`, `nomad/jobs/${job}/${group}`, `nomad/jobs/${job}/${group}/${name}`];
}

export function needsOf({ id, namespace, pool, tasks, claims, reads, lookups }: JobOutline): Dependency[] {
  const dependencies: Dependency[] = [
    inNamespace(namespace),
    ...inPool(pool),
    { key: SCHEDULER_CONFIG },
    { key: `grant/${namespace}/${id}` },
    { key: `grant/${namespace}/` },
  ];
  // A task can reach these through a computed path or the Task API, which no template shows.
  for (const task of tasks)
    for (const path of implicitPaths(id, task)) dependencies.push({ key: `variable/${namespace}/${path}` });
  for (const read of reads) {
    const { how } = read;
    const key = `variable/${read.namespace}/${read.path}`;
    if (how === "value" || how === "optional") dependencies.push({ key, required: how === "value" });
    // A vague path would order the job after every variable.
    else if (how === "list" || !isVague(read)) dependencies.push({ key: `${key}*` });
  }
  for (const claim of claims) {
    for (const source of sourcesOf(claim)) {
      dependencies.push({ key: `${claim.type}_volume/${namespace}/${source}`, required: true });
    }
  }
  for (const name of lookups) dependencies.push({ key: `service/${namespace}/${name}`, soft: true });
  return dependencies;
}

export function providedBy({ namespace, services, tasks }: JobOutline): string[] {
  return [
    ...services.map((name) => `service/${namespace}/${name}`),
    ...tasks.flatMap(({ plugin }) => (plugin ? `plugin/${plugin.id}` : [])),
  ];
}
