import { type Attribute, type Block, type Body, findAttribute } from "../hcl/ast.ts";
import { quote } from "../hcl/literal.ts";
import { type Edit, lineBreaks } from "./edits.ts";

/** A job in Nomad's HCL. */
export interface JobText {
  text: string;
  body: Body;
  /** What `body` says and `text` does not say yet. */
  edits?: Edit[];
}

/** What an instance sets in place of its source's own. */
export interface JobIdentity {
  jobId?: string;
  namespace?: string;
}

/**
 * The job under another ID or namespace, without parsing it again and without moving a line.
 * A job that names no namespace is left so, as it takes the one that it is parsed and submitted in.
 */
export function withIdentity({ text, body }: JobText, { jobId, namespace }: JobIdentity): JobText {
  const job = body.blocks.find(({ type }) => type === "job");
  if (!job || (jobId === undefined && namespace === undefined)) return { text, body };

  const edits: Edit[] = [];
  const replaced = new Map<Attribute, Attribute>();
  for (const [name, value] of Object.entries({ id: jobId, namespace })) {
    const attribute = findAttribute(job.body, name);
    if (!attribute || value === undefined) continue;
    const { start, end } = attribute.expression;
    const breaks = lineBreaks(text, start, end);
    edits.push({ start, end, text: breaks ? `(${quote(value)}${breaks})` : quote(value) });
    replaced.set(attribute, { ...attribute, expression: { kind: "literal", value, start, end } });
  }
  if (jobId !== undefined) edits.push({ start: job.start, end: job.open, text: `job ${quote(jobId)} ` });

  const attributes = job.body.attributes.map((attribute) => replaced.get(attribute) ?? attribute);
  const renamed: Block = {
    ...job,
    labels: jobId === undefined ? job.labels : [jobId],
    body: { ...job.body, attributes },
  };
  return { text, body: { ...body, blocks: body.blocks.map((block) => (block === job ? renamed : block)) }, edits };
}
