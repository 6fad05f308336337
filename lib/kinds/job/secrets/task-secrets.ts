import type { Job } from "../../../nomad/api/jobs.ts";
import { fieldId, type Leaf, type TracedLeaf } from "./leaves.ts";

/** A call of one of the template functions that read from Vault. */
const READS_VAULT = /(?<![\w.$"/-])(secrets?|pkiCert)\s+["`($.]|\|\s*secrets?\b/;

/**
 * Whether a task can get hold of a secret: from its own spec, its group's or its job's, from a variable or Vault,
 * or as a workload identity's token. A task that is not in the job, such as a sidecar, counts if any part does.
 */
export function readsSecrets(job: Job, leaves: TracedLeaf[], groupName: string, taskName: string): boolean {
  const group = job.TaskGroups?.findIndex(({ Name }) => Name === groupName) ?? -1;
  const task = job.TaskGroups?.[group]?.Tasks?.findIndex(({ Name }) => Name === taskName) ?? -1;
  const position = [group, task];
  const isItsOwn = ({ owner }: Leaf): boolean => task < 0 || owner.every((each, depth) => each === position[depth]);
  return leaves.filter(isItsOwn).some((leaf) => leaf.isSecret || fetchesSecret(leaf));
}

function fetchesSecret({ keys, text }: Leaf): boolean {
  if (!text) return false;
  const field = fieldId(keys);
  if (field === "templates.embeddedtmpl") return text.includes("nomadVar") || READS_VAULT.test(text);
  // Such a template is fetched when the task starts, so nothing is known of what it reads.
  if (field === "templates.sourcepath") return true;
  if (/^identit(y|ies)\.(env|file)$/.test(field)) return text === "true";
  return /^(vault|secrets)\./.test(field);
}
