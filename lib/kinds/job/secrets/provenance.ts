import type { LoadContext } from "../../../folder/desired.ts";
import type { JobInputs } from "../../../folder/inputs.ts";
import type { Source } from "../../../folder/source.ts";
import { interceptReads } from "../../../hcl/intercept-reads.ts";
import type { Input } from "../../../jobspec/inputs.ts";
import type { JobText } from "../../../jobspec/job-text.ts";
import { hasSecretName } from "../../../jobspec/secret-inputs.ts";
import { type SecretTrace, type TemplateSecrets, traceSecrets } from "../../../jobspec/trace.ts";
import { type Marks, marksOfFile, marksOfInput, mergeMarks } from "../../../secrets/marks.ts";
import type { JobOutline } from "../outline.ts";

/** Where a job's secrets come from, and where in its file they go. It holds them in the clear. */
export interface Provenance {
  /** The marks that make any of it secret. */
  marks: Marks;
  /** Its secret inputs, as `var.NAME`, and the paths of its secret files. */
  sources: string[];
  /** The job's own file is encrypted or marked, so all its values are secret. */
  isSecretFile: boolean;
  /** Missing for a job in JSON, which has no expressions. */
  trace?: SecretTrace;
}

/** A job's HCL. If a template rendered it, secrets may have gone into its very text. */
export interface HclSource extends JobText {
  template?: TemplateSecrets;
  /** The marks that made anything secret while it was rendered. */
  marks?: Marks;
}

export interface JobFile {
  source: Source;
  /** Missing for a job in JSON. */
  hcl?: HclSource;
  readsSecretFile?: boolean;
}

/** Undefined for a job that no secret reaches. */
export function provenanceOf(file: JobFile, context: LoadContext): Provenance | undefined {
  const marks = context.config.sensitive;
  const { source, hcl, readsSecretFile = false } = file;
  const used: Marks = { inputs: [], files: [] };
  const isMarkedFile = (file: string, known: string[]): boolean => {
    const globs = [...known, ...marksOfFile(marks, file)];
    used.files.push(...globs);
    return globs.length > 0;
  };
  const isMarked = (name: string): boolean => {
    const globs = marksOfInput(marks, name);
    used.inputs.push(...globs);
    return globs.length > 0;
  };
  const inputs = context.inputs.for(source, context.pins);
  const input = (name: string): Input | undefined => {
    const given = inputs.get(name);
    const file = inputs.files.get(name);
    return given && file && isMarkedFile(file.file, file.marks) ? { ...given, secret: true } : given;
  };
  const files = interceptReads(context.includes(source), (content, path) => {
    if (content === "encrypted" || !isMarkedFile(content.file ?? path, [])) return content;
    return { ...content, secret: true };
  });

  const isSecretFile = isMarkedFile(source.file, source.marks) || source.isSecret;
  const hasSecretFile = isSecretFile || readsSecretFile || marks.files.length > 0;
  const trace = hcl && traceSecrets(hcl, { input, isMarked, files, hasSecretFile }, hcl.template);
  const sources = [...(isSecretFile ? [source.file] : []), ...(trace?.sources ?? [])];
  return sources.length > 0 ? { marks: mergeMarks(used, hcl?.marks), sources, isSecretFile, trace } : undefined;
}

/** A job's inputs, each flagged as secret if any part of it is, so that an error in evaluating it does not quote it. */
export function withSecrecy(inputs: JobInputs, marks: Marks): (name: string) => Input | undefined {
  return (name) => {
    const input = inputs.get(name);
    return input && isSecretInput(name, input, inputs, marks) ? { ...input, secret: true } : input;
  };
}

export function isSecretInput(name: string, input: Input, inputs: JobInputs, marks: Marks): boolean {
  if (input.secret || marksOfInput(marks, name).length > 0 || hasSecretName(name, input)) return true;
  const file = inputs.files.get(name);
  return file !== undefined && (file.isSecret || marksOfFile(marks, file.file).length > 0);
}

/** The names in a job's outline that come from a secret. hlx's own findings would print them. */
export function secretNamesIn(outline: JobOutline, { trace }: Provenance): string[] {
  if (!trace) return [];
  const names = [
    outline.pool,
    ...outline.groups.map(({ name }) => name),
    ...outline.tasks.flatMap(({ name, driver, plugin }) => [name, driver, plugin?.id]),
    ...outline.claims.flatMap(({ source, accessMode, attachmentMode }) => [source, accessMode, attachmentMode]),
    ...outline.reads.flatMap(({ path, namespace }) => [path, namespace]),
    ...outline.lookups,
  ];
  const publicText = [outline.id, outline.namespace, ...trace.publicJob.texts].join("\n");
  return names.filter((name): name is string => name !== undefined && !publicText.includes(name));
}
