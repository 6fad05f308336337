export interface JobOptions {
  namespace?: string;
  pool?: string;
  datacenter?: string;
  count?: number;
  /** A shell script. By default a service sleeps and a batch job ends at once. */
  script?: string;
  env?: Record<string, string>;
  memory?: number;
  /** A template's text, written as it is. */
  template?: string;
  /** Settings of the update block, as HCL values, over the fast defaults. */
  update?: Record<string, string | number | boolean>;
  /** More HCL for the job, its one group ("main") and its one task ("app"). */
  job?: string;
  group?: string;
  task?: string;
  /** More HCL for the task's resources. */
  resources?: string;
}

const FAST_UPDATE = { min_healthy_time: "1s", healthy_deadline: "2m", progress_deadline: "3m" };

function attributes(values: Record<string, string | number | boolean>) {
  return Object.entries(values)
    .map(([name, value]) => `${name} = ${JSON.stringify(value)}`)
    .join("\n");
}

function block(name: string, body: string) {
  return `${name} {\n${body}\n}`;
}

function lines(...parts: (string | false | undefined)[]) {
  return parts.filter(Boolean).join("\n");
}

/** A job that fails stays failed, so that a test sees one failure and sees it soon. */
function jobFile(type: string, name: string, options: JobOptions) {
  const { namespace, pool, datacenter = "dc1", count, env, memory = 16, template, update } = options;
  const runsOnce = type.endsWith("batch");
  const { script = runsOnce ? "true" : "exec sleep 3600" } = options;
  const task = lines(
    'driver = "raw_exec"',
    block("config", `command = "/bin/sh"\nargs = ["-c", ${JSON.stringify(script)}]`),
    block("resources", lines(attributes({ cpu: 10, memory }), options.resources)),
    block("logs", attributes({ max_files: 1, max_file_size: 1 })),
    env && block("env", attributes(env)),
    template !== undefined && block("template", `destination = "local/config"\ndata = <<EOT\n${template}\nEOT`),
    options.task,
  );
  const group = lines(
    count !== undefined && `count = ${count}`,
    block("restart", attributes({ attempts: 0, mode: "fail" })),
    !type.startsWith("sys") &&
      !options.group?.includes("reschedule") &&
      block("reschedule", attributes({ attempts: 0, unlimited: false })),
    block("ephemeral_disk", "size = 10"),
    !runsOnce && block("update", attributes({ ...FAST_UPDATE, ...update })),
    options.group,
    block('task "app"', task),
  );
  const job = lines(
    attributes({ type, ...(namespace && { namespace }), ...(pool && { node_pool: pool }) }),
    `datacenters = ["${datacenter}"]`,
    options.job,
    block('group "main"', group),
  );
  return `${block(`job "${name}"`, job)}\n`;
}

export const service = (name: string, options: JobOptions = {}) => jobFile("service", name, options);
export const system = (name: string, options: JobOptions = {}) => jobFile("system", name, options);
export const batch = (name: string, options: JobOptions = {}) => jobFile("batch", name, options);
export const sysbatch = (name: string, options: JobOptions = {}) => jobFile("sysbatch", name, options);

/** It launches only when forced to, or on a leap day. */
export const periodic = (name: string, options: JobOptions = {}) =>
  batch(name, { ...options, job: lines(block("periodic", 'cron = "0 0 29 2 *"'), options.job) });

export const parameterized = (name: string, options: JobOptions = {}) =>
  batch(name, { ...options, job: lines("parameterized {}", options.job) });

/** For a `*.nv.hcl` file. */
export function variable(path: string, items: Record<string, string>, namespace?: string) {
  return `${lines(attributes({ path, ...(namespace && { namespace }) }), block("items", attributes(items)))}\n`;
}

/** For a `*.namespace.hcl` file. */
export function namespace(name: string, description = "") {
  return `${attributes({ name, description })}\n`;
}

export function nodePool(name: string, description = "") {
  return `${block(`node_pool "${name}"`, attributes({ description }))}\n`;
}

/** For `hlx.hcl`: the job `name` comes after the jobs `befores`, all in the default namespace. */
export function dependsOn(name: string, ...befores: string[]) {
  const addresses = JSON.stringify(befores.map((before) => `job/default/${before}`));
  return `${block(`resource "job/default/${name}"`, `depends_on = ${addresses}`)}\n`;
}
