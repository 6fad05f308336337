import { HlxError } from "../core/error.ts";
import { throwAll } from "../core/finding.ts";
import type { Attribute, Body } from "../hcl/ast.ts";
import { Evaluation, type Settings } from "../hcl/evaluation.ts";
import { fillTree } from "../hcl/expand.ts";
import type { FileHost } from "../hcl/files.ts";
import { emptyTree, type Tree } from "../hcl/tree.ts";
import { collectLeaves } from "../hcl/value.ts";
import { applyEdits, type Edit } from "./edits.ts";
import { JobGlobals } from "./globals.ts";
import type { Input } from "./inputs.ts";
import type { JobText } from "./job-text.ts";
import { spliceFileCalls } from "./splice.ts";
import { findUndeclaredInputs } from "./undeclared.ts";
import { findDeclarations, suppliedValue, writeDefault } from "./variables.ts";

export interface PreparedJob {
  /** Text for `/v1/jobs/parse` that needs no files and no inputs. Unusable while anything is encrypted or missing. */
  hcl: string;
  /** What turns the text into `hcl`. */
  edits: Edit[];
  /** The `job` block as far as hlx can evaluate it, with dynamic blocks expanded. */
  job: Tree;
  /** The names of the job's inputs. */
  declared: string[];
  /** Inputs with neither a default nor a value. */
  missing: { name: string; line: number }[];
  /** Secret inputs and files, and the job's values that are derived from them. */
  secrets: string[];
  /** Every input value and file that was written into `hcl`. */
  embedded: string[];
  /** The job differs on every parse. */
  volatile: boolean;
  /** Encrypted data hid the path of some file. */
  incomplete: boolean;
}

/** Does the part of parsing a job that needs this machine: its inputs and its files. Nomad does the rest. */
export function prepareJob(
  text: string,
  body: Body,
  inputs: (name: string) => Input | undefined,
  files: FileHost,
  { edits: earlierEdits = [], budget }: Pick<JobText, "edits"> & Pick<Settings, "budget"> = {},
): PreparedJob {
  const block = body.blocks.find(({ type }) => type === "job");
  if (!block) throw new HlxError("syntax", "The file has no job block.", { line: 1, column: 1 });

  const run = new Evaluation({ strict: false, functions: true, files, budget });
  const globals = new JobGlobals(run, text);
  run.source = text;
  run.globals = globals;
  const edits = [...earlierEdits];
  const embedded = new Set<string>();
  const declared: string[] = [];
  const missing: PreparedJob["missing"] = [];

  for (const declaration of findDeclarations(body)) {
    const { name, line } = declaration;
    const input = inputs(name);
    declared.push(name);
    globals.declare(declaration);
    if (!input) {
      if (!declaration.initial) missing.push({ name, line });
      continue;
    }
    const value = suppliedValue(declaration, input);
    globals.supply(name, value, input.secret);
    edits.push(...writeDefault(text, declaration, value));
    collectLeaves(value, embedded);
    if (input.secret) {
      collectLeaves(value, run.secrets);
      if ("value" in input) collectLeaves(input.value, run.secrets);
    }
  }

  if (body.blocks.length > 1) globals.evaluateLocals(findLocals(body));
  const job = fillTree(run, emptyTree(block.type, block.labels, block.line), block.body, undefined);
  throwAll(findUndeclaredInputs(text, body, declared, run.failures));
  run.finish();
  spliceFileCalls(text, body, run, edits, embedded);

  return {
    hcl: edits.length === 0 ? text : applyEdits(text, edits),
    edits,
    job,
    declared,
    missing,
    secrets: [...run.secrets],
    embedded: [...embedded],
    volatile: run.volatile,
    incomplete: run.incomplete,
  };
}

function findLocals({ blocks }: Body): Attribute[] {
  return blocks.flatMap(({ type, body }) => (type === "locals" ? body.attributes : []));
}
