import type { Cluster } from "./cluster.ts";
import { folder } from "./folder.ts";
import { type HlxOptions, spawnHlx } from "./hlx.ts";
import type { Env } from "./process.ts";

/** A temporary folder with the commands that run on it against a cluster, or a proxy in front of one. */
export function project(cluster: { env: Env }, files: Record<string, string> = {}, name?: string) {
  const made = folder(files, name);
  const spawn = (args: string[], options: HlxOptions = {}) => spawnHlx(args, { cluster, cwd: made.dir, ...options });
  const run = (args: string[], options: HlxOptions = {}) => spawn(args, options).done;

  /** Like `run`, but a failure throws, with the output. */
  async function must(args: string[], options: HlxOptions = {}) {
    const result = await run(args, options);
    if (result.code !== 0) throw new Error(`hlx ${args.join(" ")} exited with ${result.code}:\n${result.output}`);
    return result;
  }
  const plan = async (...flags: string[]) => (await must(["plan", "--format", "json", ...flags])).json();

  return {
    ...made,
    spawn,
    run,
    must,
    plan,
    /** The plan as lines such as "update job/default/web (drift)". The usual cause, `file`, is left out. */
    changes: async (...flags: string[]): Promise<string[]> =>
      (await plan(...flags)).changes.map(
        ({ action, address, cause }: Record<string, string>) =>
          `${action} ${address}${cause === "file" ? "" : ` (${cause})`}`,
      ),
    apply: (...flags: string[]) => must(["apply", "--yes", ...flags]),
    /** Applies without waiting for health, which a cluster with no client needs. */
    submit: (...flags: string[]) => must(["apply", "--yes", "--detach", ...flags]),
  };
}

/** Registers a job file behind hlx's back. */
export async function runJob(cluster: Cluster, hcl: string) {
  const job = await cluster.api("POST", "/v1/jobs/parse", { JobHCL: hcl });
  await cluster.api("POST", `/v1/jobs?namespace=${job.Namespace ?? "default"}`, { Job: job });
}

/** The IDs of a job's running allocations, sorted. */
export async function runningAllocations(cluster: Cluster, job: string, namespace = "default"): Promise<string[]> {
  const all: { ID: string; ClientStatus: string }[] = await cluster.get(
    `/v1/job/${job}/allocations?namespace=${namespace}`,
  );
  return all.flatMap(({ ID, ClientStatus }) => (ClientStatus === "running" ? ID : [])).sort();
}
