import { type Job, parseHcl } from "../../../nomad/api/jobs.ts";
import type { Cluster } from "../../../nomad/cluster.ts";
import { NomadError } from "../../../nomad/failure.ts";
import type { ParsedJob } from "../parse.ts";
import { fieldName, type Leaf, leavesOf } from "./leaves.ts";
import type { Provenance } from "./provenance.ts";
import { PublicTwin } from "./public-twin.ts";

/** Both forms count, because filling in defaults copies values into other fields, as a count into a minimum. */
export async function leavesOfParsed({ asWritten, withDefaults }: ParsedJob): Promise<Leaf[]> {
  return [...leavesOf(asWritten), ...leavesOf(await withDefaults())];
}

/** Has Nomad parse the job without its secrets. If it cannot, nothing but the job's address is known to be public. */
export async function parseTwin(cluster: Cluster, parsed: ParsedJob, provenance: Provenance): Promise<PublicTwin> {
  const { trace, isSecretFile } = provenance;
  const { ID, Namespace } = parsed.asWritten;
  let twin = trace ? undefined : parsed;
  for (const hcl of trace?.publicJob.candidates ?? []) twin ??= await tryParse(cluster, hcl, Namespace ?? "default");

  // A job's address is printed wherever it comes from.
  const addressed = (job: Job | undefined): Job => ({ ...job, ID, Namespace });
  const leaves = await leavesOfParsed({
    asWritten: addressed(twin?.asWritten),
    withDefaults: async () => addressed(await twin?.withDefaults()),
  });
  const keys = [
    ...leaves.flatMap((leaf) => leaf.keys),
    ...Object.keys(await parsed.withDefaults()),
    ...(trace?.publicJob.keys ?? []),
  ];
  const repeatsBlocks = trace?.places.some(({ name }) => name === "for_each");
  if (!isSecretFile) return new PublicTwin(leaves, keys, repeatsBlocks);
  const names = leaves.filter((leaf) => ["ID", "Namespace", "Name"].includes(fieldName(leaf.keys)));
  return new PublicTwin(names, keys);
}

async function tryParse({ client }: Cluster, hcl: string, namespace: string): Promise<ParsedJob | undefined> {
  try {
    const asWritten = await parseHcl(client, hcl, namespace, false);
    const filled = await parseHcl(client, hcl, namespace, true);
    return { asWritten, withDefaults: async () => filled };
  } catch (error) {
    if (error instanceof NomadError && error.status === 400) return undefined;
    throw error;
  }
}
