import type { Cluster } from "./cluster.ts";
import { commitAll } from "./git.ts";
import type { project } from "./project.ts";

type App = ReturnType<typeof project>;

/** A job with the input `tag`, which goes into its meta. */
export function tagged(job, name: string, declaration = 'default = "v1"') {
  return `variable "tag" {\n${declaration}\n}\n${job(name, { job: "meta {\ntag = var.tag\n}" })}`;
}

/** Writes the files, where null removes one. */
export function edit(app: App, files: Record<string, string | Uint8Array | null>) {
  for (const [file, text] of Object.entries(files)) {
    if (text === null) app.remove(file);
    else app.write(file, text as string);
  }
}

/** Edits, commits and applies. */
export async function release(app: App, files: Parameters<typeof edit>[1] = {}, ...flags: string[]) {
  edit(app, files);
  const commit = await commitAll(app.dir);
  await app.apply("--allow-mass-purge", ...flags);
  return commit;
}

export async function runsOf(app: App, ...flags: string[]) {
  return (await app.must(["history", "--format", "json", ...flags])).json().runs;
}

/** Reads what the tests of releases put into jobs and variables. */
export function reader(cluster: Cluster) {
  const job = (name: string) => cluster.get(`/v1/job/${name}`);
  return {
    job,
    tag: async (name: string) => (await job(name))?.Meta.tag,
    env: async (name: string) => (await job(name))?.TaskGroups[0].Tasks[0].Env,
    items: async (path: string) => (await cluster.get(`/v1/var/${path}`))?.Items,
  };
}
