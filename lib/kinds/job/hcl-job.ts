// Reads a job in Nomad's HCL, whether that is a file's own text or what a template rendered.
import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { type Finding, throwAll } from "../../core/finding.ts";
import { noteWork } from "../../core/heap.ts";
import { isForOtherRegion } from "../../folder/config.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { Includes } from "../../folder/includes.ts";
import type { JobInputs } from "../../folder/inputs.ts";
import { instanceBlockFor } from "../../folder/instances/unused.ts";
import type { Source } from "../../folder/source.ts";
import type { Block, Body } from "../../hcl/ast.ts";
import type { Tree } from "../../hcl/tree.ts";
import { applyEdits, type Edit } from "../../jobspec/edits.ts";
import { findPlaceholders, type Placeholder } from "../../jobspec/placeholders.ts";
import { prepareJob } from "../../jobspec/prepare.ts";
import { Secret } from "../../secrets/secret.ts";
import type { Budget } from "../../template/budget.ts";
import { commandLineInputsOf } from "./command-line.ts";
import type { JobSpec } from "./identify.ts";
import { type JobOutline, needsOf, outlineOf, providedBy } from "./outline.ts";
import { type HclSource, provenanceOf, secretNamesIn, withSecrecy } from "./secrets/provenance.ts";

export interface HclJob {
  /** The job's file, or its template's. */
  source: Source;
  hcl: HclSource;
  inputs: JobInputs;
  includes: Includes;
  /** What its digest covers beside its inputs and includes. */
  digested: (string | Uint8Array)[];
  isInstance?: boolean;
  /** A template has been filled in already, so what looks like a placeholder in it is meant. */
  isRendered?: boolean;
  /** Is charged for evaluating it. */
  budget?: Budget;
}

export function placed({ file }: Source, outline: JobOutline, line: number): Omit<DesiredObject, "digest" | "spec"> {
  return {
    address: `job/${outline.namespace}/${outline.id}`,
    file,
    line,
    region: outline.region,
    dependencies: needsOf(outline),
    provides: providedBy(outline),
  };
}

/** Undefined for HCL of some other kind. */
export function findJobBlock(body: Body): Block | undefined {
  const [block, second] = body.blocks.filter(({ type }) => type === "job");
  if (second) {
    throw new HlxError("invalid", "A file may hold only one job.", {
      line: second.line,
      hint: "Move this one to a file of its own.",
    });
  }
  const isGroup = ({ type }: Block): boolean => type === "group";
  if (block || !body.blocks.some((each) => isGroup(each) || each.body.blocks.some(isGroup))) return block;
  throw new HlxError("invalid", "This file has groups but no job block.", {
    line: body.blocks[0]?.line,
    hint: 'Start it with job "NAME" {, or list it in .hlxignore.',
  });
}

export function readHclJob(job: HclJob, context: LoadContext): DesiredObject<JobSpec> | undefined {
  const { source, hcl, inputs, includes } = job;
  const { text, body, edits } = hcl;
  const block = findJobBlock(body);
  if (!block) return undefined;

  noteWork("parsed");
  const prepared = prepareJob(text, body, withSecrecy(inputs, context.config.sensitive), includes, {
    edits,
    budget: job.budget,
  });
  // The inputs of a job for another region may be set in that region's env alone.
  const { region } = prepared.job.attributes;
  const isSkipped = typeof region === "string" && isForOtherRegion(context.config, region);
  throwAll(
    (isSkipped ? [] : prepared.missing).map(
      ({ name, line }) =>
        new HlxError("missing-input", `Job "${block.labels[0]}" needs a value for its input "${name}".`, {
          line,
          input: name,
          hint: `Set it in ${inputs.ownFile()}, in vars in hlx.hcl, with --var ${name}=… (and --pin, to keep it), or with NOMAD_VAR_${name}.`,
        }),
    ),
  );

  const sources = [...inputs.encrypted, ...includes.encrypted];
  const unknown = unknownIdentity(prepared.job);
  if (unknown && sources.length === 0 && !isSkipped) {
    throw new HlxError("evaluation", `The job's ${unknown} could not be worked out.`, {
      line: prepared.job.lines[unknown] ?? block.line,
      hint: "Check the variables and functions that it uses.",
    });
  }
  // Its strings are slices, each of which would keep the whole text in memory.
  const outline = structuredClone(outlineOf(prepared.job, context.namespace));
  if (outline.id === "")
    throw new HlxError("invalid", "The job has no name.", { line: block.line, hint: 'Write job "NAME" {.' });
  const provenance = provenanceOf({ source, hcl, readsSecretFile: includes.opened.size > 0 }, context);
  const filesRead = [source, ...inputs.files.values(), ...includes.opened];
  const spec: JobSpec = {
    outline,
    source: job.isInstance ? new Secret(prepared.hcl) : editedWhenNeeded(source, prepared.edits),
    embedded: prepared.embedded.length > 0 ? new Secret(prepared.embedded) : undefined,
    provenance: new Secret(provenance),
    encrypted: filesRead.some(({ encryption }) => encryption !== undefined),
    volatile: prepared.volatile,
    hadCrlf: source.hadCrlf,
  };
  const findings = (job.isRendered ? [] : findPlaceholders(text, body)).map(
    ({ line, tool, text: placeholder }): Finding => ({
      severity: "warning",
      code: "placeholder",
      line,
      message: `${source.isSecret ? "This" : placeholder} looks like a ${tool} placeholder. hlx would submit it as it stands.`,
      hint: placeholderHint(tool, source.file, job.isInstance),
    }),
  );
  const stillEncrypted = {
    sources,
    guessed: unknown !== undefined,
    incomplete: prepared.incomplete,
    hidesInputs: inputs.hidesOverrides,
  };
  const digestWith = (answers: (string | Uint8Array)[]): string =>
    digestOf(...job.digested, ...answers, ...includes.answers, ...(sources.length > 0 ? [context.namespace] : []));
  return {
    ...placed(source, outline, block.line),
    ...commandLineInputsOf(inputs, context, digestWith),
    digest: digestWith(inputs.answers),
    readsBeyondFile: includes.answers.length > 0 || body.blocks.some(({ type }) => /^variables?$/.test(type)),
    spec,
    findings,
    secrets: provenance?.trace && new Secret([...provenance.trace.values, ...provenance.trace.derived]),
    secretNames: provenance && new Secret(secretNamesIn(outline, provenance)),
    encrypted: sources.length > 0 ? stillEncrypted : undefined,
  };
}

/** Most runs send few jobs to Nomad, and keeping the text of all would double their memory. */
function editedWhenNeeded(source: Source, edits: Edit[]): Secret<string> {
  return Secret.deferred(() => {
    const text = source.text();
    source.dropReadings();
    return applyEdits(text, edits);
  });
}

function placeholderHint(tool: Placeholder["tool"], file: string, isInstance = false): string {
  const asInput = "Replace it with an input: declare a variable block and use var.NAME.";
  if (tool === "Jinja") return asInput;
  const engine = tool === "Levant" ? "levant" : "terraform";
  if (isInstance) return `${asInput} Or set engine = "${engine}" in its instance.`;
  return `${asInput} Or have the file rendered, by adding this to hlx.hcl:\n${instanceBlockFor(file, engine)}`;
}

/** The attribute that decides the job's address, if its value is not known. */
function unknownIdentity({ attributes }: Tree): string | undefined {
  return ["id", "namespace"].find((name) => name in attributes && attributes[name] === undefined);
}
