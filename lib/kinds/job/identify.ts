import { digestOf } from "../../core/digest.ts";
import { HlxError } from "../../core/error.ts";
import type { DesiredObject, LoadContext } from "../../folder/desired.ts";
import type { Source } from "../../folder/source.ts";
import type { JobText } from "../../jobspec/job-text.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import { Secret } from "../../secrets/secret.ts";
import { type Reading, recallJob, rememberJob } from "./cached.ts";
import { findJobBlock, placed, readHclJob } from "./hcl-job.ts";
import type { JobOrigin } from "./instance/locate.ts";
import { readJsonJob } from "./json.ts";
import { type JobOutline, outlineOf } from "./outline.ts";
import { type Provenance, provenanceOf } from "./secrets/provenance.ts";

export interface JobSpec {
  outline: JobOutline;
  /** Self-contained HCL for Nomad to parse, or a job that needs no parsing. */
  source: Secret<string | Job>;
  /** The inputs and files that were written into the HCL. */
  embedded?: Secret<string[]>;
  /** Where its secrets go. Undefined inside if none reaches it. */
  provenance: Secret<Provenance | undefined>;
  /** It has decrypted inputs or files. */
  encrypted?: boolean;
  /** It differs on every parse, through `uuidv4()` or `bcrypt()`. */
  volatile?: boolean;
  /** What a template's random and time functions wrote this time. */
  volatileTexts?: Secret<string[]>;
  hadCrlf?: boolean;
  /** For the job of an instance. */
  origin?: JobOrigin;
  /** It is from a pack, so nomad-pack may have run it before. */
  keepsPackMeta?: boolean;
  /** It is an earlier version that Nomad has kept, and comes from no file. */
  isRecalled?: boolean;
}

const JOB_BLOCK = /^[ \t]*job[ \t]+(?:"|[\w-]+[ \t]*\{)|^job\b/m;
const AGENT_CONFIG = /^(?:(?:server|client)[ \t]*\{|data_dir[ \t]*=)/m;

export function identifyJob(source: Source, context: LoadContext): DesiredObject<JobSpec>[] | undefined {
  const { name } = source;
  const mayBeHcl = /\.(nomad|hcl|job)$/.test(name);
  if (name.includes(".nv.") || !(mayBeHcl || name.endsWith(".json"))) return undefined;
  const recalled = mayBeHcl ? recallJob(source, context, () => readJobFile(source, context)) : undefined;
  if (recalled) return [recalled];
  if (source.isCiphertext) return undefined;
  if (name.endsWith(".json") || (/\.(nomad|job)$/.test(name) && source.mentions(/^\s*\{\s*"/))) {
    const json = source.isUnder(/^variables$/i) ? undefined : readJsonJob(source);
    if (!json) return undefined;
    const outline = outlineOf(json.tree, context.namespace);
    const spec = {
      outline,
      source: new Secret(json.api ?? source.text().trimStart()),
      provenance: new Secret(provenanceOf({ source }, context)),
      encrypted: source.encryption !== undefined,
    };
    return [{ ...placed(source, outline, 1), digest: digestOf(source.digested), spec }];
  }
  // Agent configuration goes by such names too, and is in HCL1, which need not parse as a job's HCL2.
  const byName = /\.nomad(\.hcl)?$/.test(name) && !source.mentions(AGENT_CONFIG);
  if (!byName && !source.mentions(JOB_BLOCK)) return undefined;
  try {
    const reading = readJobFile(source, context);
    if (reading) rememberJob(reading, source, context);
    return reading && [reading.job];
  } catch (error) {
    if (error instanceof HlxError && error.code === "syntax") throw withTemplateHint(error, source);
    throw error;
  }
}

function readJobFile(source: Source, context: LoadContext): Reading | undefined {
  const hcl: JobText = { text: source.text(), body: source.hcl() };
  if (!findJobBlock(hcl.body)) return undefined;
  const inputs = context.inputs.for(source, context.pins);
  const includes = context.includes(source);
  const job = readHclJob({ source, hcl, inputs, includes, digested: [source.digested] }, context);
  return job && { job, inputs, askedForFiles: includes.answers.length > 0 };
}

function templateToolOf(line: string): string | undefined {
  if (line.includes("[[")) return "Levant or nomad-pack";
  if (/\{\{|\{%/.test(line)) return "Jinja";
  // Inside a string, `${` is ordinary HCL.
  return line.includes("${") && !line.includes('"') ? "Terraform" : undefined;
}

function withTemplateHint(error: HlxError, source: Source): HlxError {
  const line = error.place.file ? "" : (source.excerpt(error.place.line) ?? "");
  const tool = templateToolOf(line);
  if (!tool) return error;
  const remedy = tool === "Jinja" ? "Render it first" : "Make it the source of an instance";
  return new HlxError(error.code, error.message, {
    ...error.place,
    hint: `This looks like a ${tool} template. ${remedy}, or list it in .hlxignore.`,
  });
}
