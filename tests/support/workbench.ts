import { expect } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { folder } from "./folder.ts";
import { type HlxOptions, hlx } from "./hlx.ts";
import type { Env } from "./process.ts";
import type { Cluster } from "./start-cluster.ts";

export type Files = Record<string, string | Uint8Array>;

/** A small job. `env` gives its task's environment as HCL expressions, the first of them on line 10 plus `top`'s. */
export function jobFile(id: string, { env = {}, top = "", job = "", task = "" } = {}) {
  const lines = Object.entries(env).map(([name, value]) => `        ${name} = ${value}\n`);
  return `${top && `${top}\n`}job "${id}" {
  datacenters = ["dc1"]
  group "main" {
    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/true"
      }
      env {
${lines.join("")}      }
${task && `${task}\n`}    }
  }
${job && `${job}\n`}}
`;
}

export function template(data: string) {
  return `template {\n  destination = "local/out"\n  data = ${data}\n}`;
}

/** Each finding of a JSON report, as `code file:line`. */
export function placesIn({ findings }) {
  return findings.map(({ code, file, line }) => `${code} ${file ?? ""}${line ? `:${line}` : ""}`.trim());
}

/** A folder to run hlx in, with no cluster unless `base` has one. */
export function workFolder(files: Files = {}, base: HlxOptions = {}) {
  const work = folder(files);
  const run = (args: string[], env: Env = {}) => hlx(args, { ...base, cwd: work.dir, env: { ...base.env, ...env } });
  return {
    ...work,
    run,
    link(path: string, target: string) {
      mkdirSync(dirname(join(work.dir, path)), { recursive: true });
      symlinkSync(target, join(work.dir, path));
    },
    async validate(args: string[] = [], env: Env = {}) {
      const result = await run(["validate", "--format", "json", ...args], env);
      return { code: result.code, findings: result.json().findings, places: placesIn(result.json()) };
    },
  };
}

/** A folder with a default namespace of its own, so that tests can share a cluster and still all deploy `web`. */
export async function workbench(cluster: Cluster, files: Files = {}) {
  const namespace = `n${crypto.randomUUID().slice(0, 8)}`;
  await cluster.api("POST", `/v1/namespace/${namespace}`, { Name: namespace });
  const own = { NOMAD_NAMESPACE: namespace };
  const work = workFolder(files, { cluster, env: own });
  const job = (id = "web") => cluster.get(`/v1/job/${id}?namespace=${namespace}`);
  const variable = (path: string) => cluster.get(`/v1/var/${path}?namespace=${namespace}`);
  const tryApply = (args: string[] = [], env: Env = {}) => work.run(["apply", "--yes", "--detach", ...args], env);

  /** `actions` leaves the namespace out of each address: `create job/web`. */
  async function plan(args: string[] = [], env: Env = {}) {
    const result = await work.run(["plan", "--format", "json", ...args], env);
    const report = result.json();
    // With no client, every job has this warning.
    report.findings = report.findings.filter(({ code }) => code !== "unplaceable");
    const actions = report.changes.map(({ action, address }) => `${action} ${address.replace(`/${namespace}`, "")}`);
    return { ...report, code: result.code, actions, places: placesIn(report) };
  }

  return {
    ...work,
    namespace,
    job,
    variable,
    plan,
    tryApply,
    async apply(args: string[] = [], env: Env = {}) {
      const result = await tryApply(args, env);
      expect(result.code, result.output).toBe(0);
      return result;
    },
    /** The actions of a plan that must have no errors. */
    async changes(args: string[] = [], env: Env = {}) {
      const { code, actions, findings } = await plan(args, env);
      expect(code, JSON.stringify(findings)).toBe(0);
      return actions;
    },
    task: async (id = "web") => (await job(id)).TaskGroups[0].Tasks[0],
    items: async (path: string) => (await variable(path))?.Items,
    async nomad(args: string[], env: Env = {}) {
      const result = await cluster.nomad(args, { cwd: work.dir, env: { ...own, ...env } });
      expect(result.code, result.output).toBe(0);
      return result;
    },
  };
}
