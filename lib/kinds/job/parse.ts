import { HlxError } from "../../core/error.ts";
import { throwAll } from "../../core/finding.ts";
import { once } from "../../core/once.ts";
import { withFullStop } from "../../hcl/sentence.ts";
import { readLeader } from "../../nomad/api/agent.ts";
import { type Job, parseHcl } from "../../nomad/api/jobs.ts";
import type { Cluster } from "../../nomad/cluster.ts";
import { NomadError } from "../../nomad/failure.ts";
import type { JobSpec } from "./identify.ts";
import { withDefaults } from "./json-defaults.ts";

export interface ParsedJob {
  /** What is submitted. */
  asWritten: Job;
  /** What is compared: the same with Nomad's defaults for all that the file leaves out. It costs a second parse. */
  withDefaults(): Promise<Job>;
}

/** Both forms of a job, after the same edit. */
export function edited(parsed: ParsedJob, edit: (job: Job) => Job): ParsedJob {
  return { asWritten: edit(parsed.asWritten), withDefaults: async () => edit(await parsed.withDefaults()) };
}

/** The job as the cluster's own parser reads it. */
export async function parseJob(cluster: Cluster, spec: JobSpec): Promise<ParsedJob> {
  const { id, namespace, pool } = spec.outline;
  const source = spec.source.reveal();
  // An older parser would only call the argument unsupported. In JSON it is dropped, which suits a built-in pool.
  if (pool && typeof source === "string") await cluster.requireSupport("job-node-pool");
  const job =
    typeof source === "string" ? await parseHclJob(cluster, source, namespace, false) : structuredClone(source);
  if (job.ID !== id || (job.Namespace && job.Namespace !== namespace)) {
    throw new HlxError(
      "identity",
      `Nomad reads this job as ${job.Namespace ?? namespace}/${job.ID}, but hlx as ${namespace}/${id}.`,
      {
        hint: "Write the job's name and namespace as plain strings.",
      },
    );
  }
  await checkRegion(cluster, job.Region);
  const asWritten = { ...job, Namespace: namespace };
  return withLazyDefaults(cluster, spec, asWritten);
}

/** Gives a job from `parseJob` back later. A plan keeps each job until it is written, and this is a tenth of the size. */
export function packed(cluster: Cluster, spec: JobSpec, { asWritten }: ParsedJob): () => ParsedJob {
  const compressed = Bun.zstdCompressSync(JSON.stringify(asWritten), { level: 1 }).toString("latin1");
  return () => {
    const json = Bun.zstdDecompressSync(Buffer.from(compressed, "latin1")).toString();
    return withLazyDefaults(cluster, spec, JSON.parse(json) as Job);
  };
}

function withLazyDefaults(cluster: Cluster, spec: JobSpec, asWritten: Job): ParsedJob {
  const { namespace } = spec.outline;
  const fill = async (): Promise<Job> => {
    const source = spec.source.reveal();
    if (typeof source === "string") return parseInNamespace(cluster, source, namespace, true);
    return { ...(await withDefaults(cluster, asWritten)), Namespace: namespace };
  };
  return { asWritten, withDefaults: once(fill) };
}

export async function parseInNamespace(
  cluster: Cluster,
  hcl: string,
  namespace: string,
  defaults: boolean,
): Promise<Job> {
  // Filling in defaults sets the namespace to "default", whatever was asked.
  return { ...(await parseHclJob(cluster, hcl, namespace, defaults)), Namespace: namespace };
}

async function parseHclJob({ client }: Cluster, hcl: string, namespace: string, defaults: boolean): Promise<Job> {
  try {
    return await parseHcl(client, hcl, namespace, defaults);
  } catch (error) {
    if (error instanceof NomadError && error.status === 400) throwAll(parseErrors(error.said));
    throw error;
  }
}

/** Splicing keeps line numbers, so Nomad's lines are the user's own. */
function parseErrors(said: string): HlxError[] {
  const parts = said.replace(/^Failed to parse job: /, "").split(/\n(?=input\.hcl:|<nil>:)/);
  return [...new Set(parts)].map((part) => {
    const [, line, column, text = part] = /^(?:input\.hcl:(\d+),(\d+)[\d,-]*|<nil>): ([\s\S]*)/.exec(part) ?? [];
    const message = withFullStop(
      text
        .replace("; ", ": ")
        .replace(/input\.hcl:(\d+)(?:,\d+(?:-\d+(?:,\d+)?)?)?/g, "line $1")
        .trim(),
    );
    return new HlxError("job-invalid", message, line ? { line: Number(line), column: Number(column) } : {});
  });
}

/** A job for another region would be forwarded there, out of sight of this region's lists and ledger. */
async function checkRegion(cluster: Cluster, region: string | null | undefined): Promise<void> {
  if (!region || region === "global" || region === cluster.client.settings.region) return;
  const leader = (name?: string): Promise<string> =>
    cluster.once(`leader ${name}`, () => readLeader(cluster.client, name ? { region: name } : {}));
  const regions = await cluster.regions();
  const known = regions.includes(region);
  // Nomad does not tell every token its own region, but two regions never share a leader.
  if (known && (await leader(region)) === (await leader())) return;
  throw new HlxError(
    "other-region",
    `This job is for region "${region}", ${known ? "but hlx is talking to another" : "which this cluster does not know"}.`,
    {
      hint: known
        ? "A run covers one region. Give each its own env in hlx.hcl, with `region`."
        : `Its regions are: ${regions.join(", ")}.`,
    },
  );
}

/** Nomad's reasons for refusing a job, one error each. */
export function invalidJob(said: string): HlxError[] {
  const text = said.replace(/^(rpc error: )+/, "").replace(/\s*\d+ errors? occurred:\s*\* /g, " ");
  return text
    .split(/\n\s*\* /)
    .map((reason) => reason.trim().replace(/\s+/g, " "))
    .filter(Boolean)
    .map((reason) => new HlxError("job-invalid", withFullStop(`Nomad refuses this job: ${reason}`)));
}
