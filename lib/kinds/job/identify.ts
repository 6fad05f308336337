import { canonical, digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import { type Finding, throwAll } from "../../core/finding.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { Source } from "../../folder/source.ts";
import type { Tree } from "../../hcl/tree.ts";
import { findPlaceholders } from "../../jobspec/placeholders.ts";
import { prepareJob } from "../../jobspec/prepare.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import { type Marks, mergeMarks, NO_MARKS } from "../../secrets/marks.ts";
import { Secret } from "../../secrets/secret.ts";
import { commandLineInputsOf } from "./command-line.ts";
import { readJsonJob } from "./json.ts";
import { type JobOutline, needsOf, outlineOf, providedBy } from "./outline.ts";
import { type JobFile, type Provenance, provenanceOf, secretNamesIn, withSecrecy } from "./secrets/provenance.ts";

export interface JobSpec {
  outline: JobOutline;
  /** Self-contained HCL for Nomad to parse, or a job that needs no parsing. */
  source: Secret<string | Job>;
  /** The inputs and files that were written into the HCL. */
  embedded?: Secret<string[]>;
  /** Where its secrets go, given the marks that the ledger remembers beside those of hlx.hcl. */
  provenance: Secret<(remembered: Marks) => Provenance | undefined>;
  /** It has decrypted inputs or files. */
  encrypted?: boolean;
  /** It differs on every parse, through `uuidv4()` or `bcrypt()`. */
  volatile?: boolean;
  hadCrlf?: boolean;
}

const JOB_BLOCK = /^[ \t]*job[ \t]+(?:"|[\w-]+[ \t]*\{)|^job\b/m;
const AGENT_CONFIG = /^(?:(?:server|client)[ \t]*\{|data_dir[ \t]*=)/m;

export function identifyJob(source: Source, context: LoadContext): DesiredObject<JobSpec>[] | undefined {
  const { name } = source;
  if (name.includes(".nv.") || source.isCiphertext) return undefined;
  if (name.endsWith(".json") || (/\.(nomad|job)$/.test(name) && source.mentions(/^\s*\{\s*"/))) {
    const json = source.isUnder(/^variables$/i) ? undefined : readJsonJob(source);
    if (!json) return undefined;
    const outline = outlineOf(json.tree, context.namespace);
    const spec = {
      outline,
      source: new Secret(json.api ?? source.text().trimStart()),
      provenance: new Secret(tracer({ source }, context)),
      encrypted: source.encryption !== undefined,
    };
    return [{ ...placed(source, outline, 1), digest: digestOf(source.stored), spec }];
  }
  // Agent configuration goes by such names too, and is in HCL1, which need not parse as a job's HCL2.
  const byName = /\.nomad(\.hcl)?$/.test(name) && !source.mentions(AGENT_CONFIG);
  if (!/\.(nomad|hcl|job)$/.test(name) || (!byName && !source.mentions(JOB_BLOCK))) return undefined;
  try {
    return readHclJob(source, context);
  } catch (error) {
    if (error instanceof HlxError && error.code === "syntax") throw withTemplateHint(error, source);
    throw error;
  }
}

/** Traces the job now, and again only when the ledger remembers a mark that hlx.hcl has dropped. */
function tracer(file: JobFile, context: LoadContext): (remembered: Marks) => Provenance | undefined {
  const { source } = file;
  const { sensitive } = context.config;
  const provenance = provenanceOf(file, context, sensitive);
  // The syntax tree is many times the size of its text, so it is not kept.
  const readsSecretFile = file.hcl?.readsSecretFile;
  return (remembered) => {
    const marks = mergeMarks(sensitive, remembered);
    if (canonical(marks) === canonical(sensitive)) return provenance;
    const hcl = readsSecretFile === undefined ? undefined : { body: source.hcl(), readsSecretFile };
    return provenanceOf({ source, hcl }, context, marks);
  };
}

function placed({ file }: Source, outline: JobOutline, line: number): Omit<DesiredObject, "digest" | "spec"> {
  return {
    address: `job/${outline.namespace}/${outline.id}`,
    file,
    line,
    dependencies: needsOf(outline),
    provides: providedBy(outline),
  };
}

function readHclJob(source: Source, context: LoadContext): DesiredObject<JobSpec>[] | undefined {
  const body = source.hcl();
  const [block, second] = body.blocks.filter(({ type }) => type === "job");
  if (!block) {
    if (
      !body.blocks.some(
        ({ type, body: inner }) => type === "group" || inner.blocks.some((each) => each.type === "group"),
      )
    )
      return undefined;
    throw new HlxError("invalid", "This file has groups but no job block.", {
      line: body.blocks[0]?.line,
      hint: 'Start it with job "NAME" {, or list it in .hlxignore.',
    });
  }
  if (second)
    throw new HlxError("invalid", "A file may hold only one job.", {
      line: second.line,
      hint: "Move this one to a file of its own.",
    });

  const text = source.text();
  const inputs = context.inputs.for(source, context.pins);
  const includes = context.includes(source);
  const prepared = prepareJob(text, body, withSecrecy(inputs, context.config.sensitive), includes);
  throwAll(
    prepared.missing.map(
      ({ name, line }) =>
        new HlxError("missing-input", `Job "${block.labels[0]}" needs a value for its input "${name}".`, {
          line,
          input: name,
          hint: `Set it in ${inputs.ownFile}, in vars in hlx.hcl, with --var ${name}=… (and --pin, to keep it), or with NOMAD_VAR_${name}.`,
        }),
    ),
  );

  const sources = [...inputs.encrypted, ...includes.encrypted];
  const unknown = unknownIdentity(prepared.job);
  if (unknown && sources.length === 0) {
    throw new HlxError("evaluation", `The job's ${unknown} could not be worked out.`, {
      line: prepared.job.lines[unknown] ?? block.line,
      hint: "Check the variables and functions that it uses.",
    });
  }
  const outline = outlineOf(prepared.job, context.namespace);
  if (outline.id === "")
    throw new HlxError("invalid", "The job has no name.", { line: block.line, hint: 'Write job "NAME" {.' });
  const hcl = { body, readsSecretFile: includes.opened.size > 0 };
  const trace = tracer({ source, hcl }, context);
  const provenance = trace(NO_MARKS);
  const filesRead = [source, ...inputs.files.values(), ...includes.opened];
  const spec: JobSpec = {
    outline,
    source: new Secret(prepared.hcl),
    embedded: prepared.embedded.length > 0 ? new Secret(prepared.embedded) : undefined,
    provenance: new Secret(trace),
    encrypted: filesRead.some(({ encryption }) => encryption !== undefined),
    volatile: prepared.volatile,
    hadCrlf: source.hadCrlf,
  };
  const findings = findPlaceholders(text, body).map(
    ({ line, tool, text: placeholder }): Finding => ({
      severity: "warning",
      code: "placeholder",
      line,
      message: `${source.isSecret ? "This" : placeholder} looks like a ${tool} placeholder. hlx would submit it as it stands.`,
      hint: "Replace it with an input: declare a variable block and use var.NAME.",
    }),
  );
  const stillEncrypted = {
    sources,
    guessed: unknown !== undefined,
    incomplete: prepared.incomplete,
    hidesInputs: inputs.hidesOverrides,
  };
  const digestWith = (answers: (string | Uint8Array)[]): string =>
    digestOf(source.stored, ...answers, ...includes.answers, ...(sources.length > 0 ? [context.namespace] : []));
  return [
    {
      ...placed(source, outline, block.line),
      ...commandLineInputsOf(inputs, context, digestWith),
      digest: digestWith(inputs.answers),
      readsBeyondFile: includes.answers.length > 0 || body.blocks.some(({ type }) => /^variables?$/.test(type)),
      spec,
      findings,
      secrets: provenance?.trace && new Secret([...provenance.trace.values, ...provenance.trace.derived]),
      secretNames: provenance && new Secret(secretNamesIn(outline, provenance)),
      encrypted: sources.length > 0 ? stillEncrypted : undefined,
    },
  ];
}

/** The attribute that decides the job's address, if its value is not known. */
function unknownIdentity({ attributes }: Tree): string | undefined {
  return ["id", "namespace"].find((name) => name in attributes && attributes[name] === undefined);
}

function withTemplateHint(error: HlxError, source: Source): HlxError {
  const line = error.place.file ? "" : (source.excerpt(error.place.line) ?? "");
  const tool = /\[\[/.test(line)
    ? "Levant or nomad-pack"
    : /\{\{|\{%/.test(line)
      ? "Jinja"
      : /\$\{/.test(line) && !line.includes('"')
        ? "Terraform"
        : undefined;
  if (!tool) return error;
  return new HlxError(error.code, error.message, {
    ...error.place,
    hint: `This looks like a ${tool} template. Render it first, or list it in .hlxignore.`,
  });
}
