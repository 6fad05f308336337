// Writes a job out as one file that Nomad's CLI accepts.
import { isRecord } from "../../core/data.ts";
import { findAttribute } from "../../hcl/ast.ts";
import { quote } from "../../hcl/literal.ts";
import { parseHcl } from "../../hcl/parse.ts";
import { maskLiterals } from "../../jobspec/mask-literals.ts";
import type { Job } from "../../nomad/api/jobs.ts";
import type { Masker } from "../../secrets/mask.ts";
import { HIDDEN } from "../../secrets/secret.ts";
import type { JobSpec } from "./identify.ts";

export interface PrintedJob {
  text: string;
  /** A job whose file is JSON stays so. */
  format: "hcl" | "json";
  /** Something in it is hidden, so it is not the job that would run. */
  isMasked: boolean;
}

/** With no `masker`, secrets are shown. */
export function printJob(spec: JobSpec, masker: Masker | undefined): PrintedJob {
  const source = spec.source.reveal();
  if (typeof source !== "string" || source.startsWith("{")) return printJson(spec, source, masker);
  const shown = masker ? maskedHcl(spec, source, masker) : source;
  return {
    text: `${withNamespace(shown, spec.outline.namespace).trim()}\n`,
    format: "hcl",
    isMasked: shown !== source,
  };
}

function maskedHcl({ provenance, outline }: JobSpec, source: string, masker: Masker): string {
  const { trace, isSecretFile } = provenance.reveal() ?? {};
  const withoutSecrets = trace ? trace.masked() : source;
  if (isSecretFile || withoutSecrets === undefined) return `job ${quote(outline.id)} {\n  # ${HIDDEN}\n}\n`;
  return maskLiterals(withoutSecrets, masker);
}

/** hlx sends the namespace beside a job that names none. The CLI would take it from its own environment. */
function withNamespace(hcl: string, namespace: string): string {
  if (namespace === "default") return hcl;
  const job = parseHcl(hcl).blocks.find(({ type }) => type === "job");
  if (!job) return hcl;
  const written = findAttribute(job.body, "namespace")?.expression;
  if (!written) {
    const rest = hcl.slice(job.open + 1);
    return `${hcl.slice(0, job.open + 1)}\n  namespace = ${quote(namespace)}${rest.startsWith("\n") ? "" : "\n"}${rest}`;
  }
  const isBlank = written.kind === "literal" && !written.value;
  return isBlank ? hcl.slice(0, written.start) + quote(namespace) + hcl.slice(written.end) : hcl;
}

function printJson({ provenance, outline }: JobSpec, source: string | Job, masker: Masker | undefined): PrintedJob {
  const { id, namespace } = outline;
  const data: unknown = typeof source === "string" ? JSON.parse(source) : { Job: { ...source, Namespace: namespace } };
  const plain = JSON.stringify(data, undefined, 2);
  let text = plain;
  if (masker && provenance.reveal()?.isSecretFile) {
    text = JSON.stringify({ Job: { ID: id, Namespace: namespace, TaskGroups: HIDDEN } }, undefined, 2);
  } else if (masker) text = JSON.stringify(maskData("", data, masker), undefined, 2);
  return { text: `${text}\n`, format: "json", isMasked: text !== plain };
}

function maskData(name: string, data: unknown, masker: Masker): unknown {
  if (typeof data === "string") return masker.field(name, data);
  if (Array.isArray(data)) return data.map((item) => maskData(name, item, masker));
  if (!isRecord(data)) return data;
  return Object.fromEntries(Object.entries(data).map(([key, member]) => [key, maskData(key, member, masker)]));
}
