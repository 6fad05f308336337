import type { Attribute, Body } from "../hcl/ast.ts";
import type { FileHost } from "../hcl/files.ts";
import { interceptReads } from "../hcl/intercept-reads.ts";
import { positionOf } from "../hcl/position.ts";
import type { Tree } from "../hcl/tree.ts";
import { collectLeaves, ENCRYPTED, type Value } from "../hcl/value.ts";
import type { Input } from "./inputs.ts";
import type { JobText } from "./job-text.ts";
import { writeMasked } from "./masked.ts";
import { prepareJob } from "./prepare.ts";
import { evaluatePublicJob, type PublicInput, type PublicJob } from "./public-job.ts";
import { valueOfVariable, withholdByName } from "./secret-inputs.ts";
import { findDeclarations } from "./variables.ts";
import { AS_HIDDEN, AS_UNKNOWN, type StandIns } from "./withhold.ts";

/** A job's inputs and files. Each says whether it is secret; a secret-looking name makes an input so too. */
export interface JobSources {
  input(name: string): Input | undefined;
  /** Whether a mark names this input, which then also covers its default. */
  isMarked(name: string): boolean;
  files: FileHost;
  /** The job reads a secret file, or its own file is one. Otherwise only its inputs can give it secrets. */
  hasSecretFile: boolean;
}

/** The secrets that a template wrote into a job's text. */
export interface TemplateSecrets {
  sources: string[];
  /** As they arrive, and as the template's functions have changed them. */
  values: string[];
  /** The job's own variables that have one in their default. */
  variables: string[];
  lines: Pick<SecretPlace, "firstLine" | "lastLine">[];
  /** The job without them. Undefined if it then does not parse. */
  withhold(standIns: StandIns): JobText | undefined;
}

/** A part of a job's file that holds or reads a secret. */
export interface SecretPlace {
  name: string;
  firstLine: number;
  lastLine: number;
  /** The values that it takes, as far as hlx can compute them. */
  values: string[];
}

/** How secrets flow through one job's file. */
export interface SecretTrace {
  /** Where they come from: `var.NAME`, or a file's path. */
  sources: string[];
  /** The secrets as they arrive. */
  values: string[];
  /** The lines of the job's values that are computed from them. */
  derived: string[];
  places: SecretPlace[];
  lineCount: number;
  publicJob: Omit<PublicJob, "secretAttributes">;
  /** The job as HCL with its secrets hidden. Undefined if nothing of it can be shown. */
  masked(): string | undefined;
}

const NOTHING_PUBLIC: PublicJob = { candidates: [], keys: [], texts: [], secretAttributes: [] };

export interface SortedInputs {
  /** With `secret` set for each that is one, for whatever reason. */
  real: Map<string, Input>;
  public: Map<string, PublicInput>;
  /** The declarations of the secret ones. */
  places: SecretPlace[];
}

/** Evaluates a job with and without its secrets. Undefined if it has none. */
export function traceSecrets(job: JobText, from: JobSources, template?: TemplateSecrets): SecretTrace | undefined {
  const { text, body } = job;
  const values = new Set(template?.values);
  const isMarked = (name: string): boolean => from.isMarked(name) || template?.variables.includes(name) === true;
  const inputs = sortInputs(text, body, { ...from, isMarked }, values);
  if (inputs.places.length === 0 && !from.hasSecretFile && !template) return undefined;

  const sources = new Set([...inputs.places.map(({ name }) => name), ...(template?.sources ?? [])]);
  const publicFiles = interceptReads(from.files, (content, path) => {
    if (content === "encrypted" || !content.secret) return content;
    sources.add(content.file ?? path);
    values.add(Buffer.from(content.bytes).toString());
    return "encrypted";
  });
  const publicText = template ? template.withhold(AS_UNKNOWN) : job;
  const block = publicText?.body.blocks.find(({ type }) => type === "job");
  const { secretAttributes, ...publicJob } =
    publicText && block
      ? evaluatePublicJob(publicText.text, publicText.body, block, inputs.public, publicFiles)
      : NOTHING_PUBLIC;
  const real = prepareJob(text, body, (name) => inputs.real.get(name), from.files);
  const publicLines = new Set(publicJob.texts.flatMap(linesOf));
  const secretLines = (texts: string[]): string[] => texts.flatMap(linesOf).filter((line) => !publicLines.has(line));
  const places = secretAttributes.map((attribute) => ({
    name: attribute.name,
    firstLine: attribute.line,
    lastLine: positionOf(attribute.source, attribute.expression.end).line,
    values: secretLines(valuesOfAttribute(real.job, attribute)),
  }));
  const written = template?.lines.map((lines) => ({ ...lines, name: "what a secret wrote", values: [] })) ?? [];
  return {
    sources: [...sources].sort(),
    values: [...values],
    // What a condition on a secret picks is written in the file, and searching for it would hide ordinary words.
    derived: secretLines(real.secrets).filter((line) => !text.includes(line)),
    places: [...inputs.places, ...places, ...written],
    lineCount: text.split("\n").length,
    publicJob,
    masked() {
      const shown = template ? template.withhold(AS_HIDDEN) : job;
      return shown && writeMasked(shown, inputs, from.files);
    },
  };
}

/** Tells the secret inputs from the others, and adds their values to `secrets`. */
function sortInputs(text: string, body: Body, from: JobSources, secrets: Set<string>): SortedInputs {
  const sorted: SortedInputs = { real: new Map(), public: new Map(), places: [] };
  for (const declaration of findDeclarations(body)) {
    const { name, line, block } = declaration;
    const input = from.input(name);
    const value = valueOfVariable(declaration, input);
    if (value === undefined) continue;
    const isWhollySecret = from.isMarked(name) || input?.secret === true;
    const withheld: Value[] = isWhollySecret ? [value] : [];
    const publicValue = isWhollySecret ? ENCRYPTED : withholdByName(name, value, withheld);
    const hasSecret = withheld.length > 0;
    sorted.public.set(name, { value: publicValue, hasSecret });
    if (input) sorted.real.set(name, { ...input, secret: hasSecret });
    else if (hasSecret) sorted.real.set(name, { origin: "its default", secret: true, value });
    if (!hasSecret) continue;
    for (const each of withheld) collectLeaves(each, secrets);
    sorted.places.push({
      name: `var.${name}`,
      firstLine: line,
      lastLine: positionOf(text, block.end).line,
      values: [],
    });
  }
  return sorted;
}

function linesOf(text: string): string[] {
  return text.split("\n").flatMap((line) => line.trim() || []);
}

/** An argument inside a dynamic block has a value for each block that is generated. */
function valuesOfAttribute(tree: Tree, attribute: Attribute): string[] {
  const { name, line } = attribute;
  const own = tree.lines[name] === line ? textsIn(tree.attributes[name]) : [];
  return [...own, ...tree.blocks.flatMap((block) => valuesOfAttribute(block, attribute))];
}

function textsIn(data: unknown): string[] {
  if (data === null || data === undefined) return [];
  return typeof data === "object" ? Object.values(data).flatMap(textsIn) : [String(data)];
}
