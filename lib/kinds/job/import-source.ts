import { HlxError } from "../../core/error.ts";
import { findAttribute } from "../../hcl/ast.ts";
import { quote, writeLiteral } from "../../hcl/literal.ts";
import { parseHcl } from "../../hcl/parse.ts";
import { collectLeaves, type Value } from "../../hcl/value.ts";
import type { NewFile, Recovered, Recovery } from "../../import/importer.ts";
import { secretLooking } from "../../import/secret-looking.ts";
import { readInputsFile } from "../../jobspec/inputs.ts";
import { findDeclarations, suppliedValue } from "../../jobspec/variables.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import { readSubmissionAt, type Submission } from "../../nomad/api/submissions.ts";
import type { Cluster } from "../../nomad/cluster.ts";

type Field = [name: string, text: string];

/** Nomad keeps six versions of a job by default. */
const VERSIONS_KEPT = 6;
const JOB_HEAD = /job\s+(?:"(?:[^"\\]|\\.)*"|[\w-]+)\s*\{[ \t]*\n?/y;

/** The newest HCL that the job was submitted as. Scaling makes versions that have none. */
export async function readSubmission(cluster: Cluster, live: Job): Promise<Submission | undefined> {
  if (!(await cluster.supports("job-submissions"))) return undefined;
  const where = { namespace: live.Namespace ?? "default", name: live.ID };
  const newest = live.Version ?? 0;
  for (let version = newest; version >= 0 && version > newest - VERSIONS_KEPT; version--) {
    const found = await readSubmissionAt(cluster.client, where, version);
    if (found?.Source) return found.Format === "json" ? undefined : found;
  }
  return undefined;
}

/**
 * A job file and its inputs file, or undefined if the submission cannot be read. `exposed` are those of the live
 * job's `secrets` that do not come from an encrypted input.
 */
export function submittedFiles(
  submission: Submission,
  live: Job,
  secrets: Field[],
  { stem, defaultNamespace }: Recovery,
): { files: Recovered["files"]; exposed: Field[] } | undefined {
  try {
    const source = submission.Source.replace(/\n?$/, "\n");
    const namespace = live.Namespace ?? "default";
    const text = namespace === "default" && defaultNamespace === "default" ? source : inNamespace(source, namespace);
    const job: NewFile = { file: `${stem}.nomad.hcl`, text };
    const inputs = inputsOf(submission, source);
    if (inputs.length === 0) return { files: [job], exposed: secrets };

    const lines = inputs.map(([name, value]) => `${name} = ${writeLiteral(value)}\n`).join("");
    const leaves = inputs.flatMap(([name, value]) => leavesOf(value).map((leaf): Field => [name, leaf]));
    const exposed = secrets.filter(([, held]) => !leaves.some(([, leaf]) => isPartOf(leaf, held)));
    const isSecret = exposed.length < secrets.length || secretLooking([...leaves, ["", lines]]).length > 0;
    const file: NewFile = isSecret
      ? { file: `${stem}.vars.sops.hcl`, text: lines, encrypt: "whole" }
      : { file: `${stem}.vars.hcl`, text: lines };
    // An input may be only a harmless part of a value whose secret is written in the job.
    const written = secrets.filter(([name, held]) =>
      secretLooking(held.split("\n").map((line) => [name, line])).some(([, line]) => text.includes(line.trim())),
    );
    return { files: [job, file], exposed: [...exposed, ...written] };
  } catch (error) {
    if (error instanceof HlxError) return undefined;
    throw error;
  }
}

function leavesOf(value: Value): string[] {
  const leaves = new Set<string>();
  collectLeaves(value, leaves);
  return [...leaves];
}

/** A short value turns up inside any text by chance. */
function isPartOf(leaf: string, text: string): boolean {
  return leaf === text || (leaf.length >= 4 && text.includes(leaf));
}

/** The inputs that the job declares. A flag beats a file, as in Nomad. */
function inputsOf({ Variables, VariableFlags }: Submission, source: string): [string, Value][] {
  const fromFiles = readInputsFile(`${Variables ?? ""}\n`);
  const fromFlags = new Map(Object.entries(VariableFlags ?? {}));
  return findDeclarations(parseHcl(source)).flatMap((declaration): [string, Value][] => {
    const text = fromFlags.get(declaration.name);
    const value =
      text === undefined
        ? fromFiles.get(declaration.name)
        : suppliedValue(declaration, { origin: "-var", secret: false, text });
    return value === undefined ? [] : [[declaration.name, value]];
  });
}

/** `nomad job run -namespace` leaves no trace in the source. */
function inNamespace(source: string, namespace: string): string {
  const block = parseHcl(source).blocks.find(({ type }) => type === "job");
  if (!block || findAttribute(block.body, "namespace")) return source;
  JOB_HEAD.lastIndex = block.start;
  if (!JOB_HEAD.test(source)) return source;
  const [head, rest] = [source.slice(0, JOB_HEAD.lastIndex), source.slice(JOB_HEAD.lastIndex)];
  return `${head.trimEnd()}\n  namespace = ${quote(namespace)}\n\n${rest}`;
}
