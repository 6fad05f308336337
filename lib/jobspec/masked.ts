import { HlxError } from "../core/error.ts";
import type { FileHost } from "../hcl/files.ts";
import { interceptReads } from "../hcl/intercept-reads.ts";
import { writeLiteral } from "../hcl/literal.ts";
import { parseHcl } from "../hcl/parse.ts";
import { Mapping, Sequence, Unknown, unknownIn, type Value } from "../hcl/value.ts";
import { HIDDEN } from "../secrets/secret.ts";
import { applyEdits, type Edit } from "./edits.ts";
import type { Input } from "./inputs.ts";
import type { JobText } from "./job-text.ts";
import { prepareJob } from "./prepare.ts";
import type { SortedInputs } from "./trace.ts";
import { findDeclarations } from "./variables.ts";

/**
 * A job as self-contained HCL, with no secret input or secret file written into it. What the job computes from them
 * stays an expression, so it tells nothing. Undefined if the job cannot be prepared without them.
 */
export function writeMasked({ text, body, edits }: JobText, inputs: SortedInputs, files: FileHost): string | undefined {
  const input = (name: string): Input | undefined =>
    inputs.public.get(name)?.hasSecret ? { origin: "a secret", secret: true, encrypted: true } : inputs.real.get(name);
  const maskedFiles = interceptReads(files, (content) =>
    content !== "encrypted" && content.secret ? { bytes: Buffer.from(HIDDEN), secret: false } : content,
  );
  try {
    const { hcl } = prepareJob(text, body, input, maskedFiles, { edits });
    const defaults = findDeclarations(parseHcl(hcl)).flatMap(({ name, initial }): Edit[] => {
      const { value = null, hasSecret } = inputs.public.get(name) ?? {};
      if (!initial || !hasSecret) return [];
      return [{ start: initial.expression.start, end: initial.expression.end, text: writeLiteral(hidden(value)) }];
    });
    return applyEdits(hcl, defaults);
  } catch (error) {
    if (error instanceof HlxError) return undefined;
    throw error;
  }
}

function hidden(value: Value): Value {
  if (value instanceof Unknown) return HIDDEN;
  if (!unknownIn(value)) return value;
  if (value instanceof Sequence) return new Sequence(value.items.map(hidden));
  const entries = value instanceof Mapping ? value.entries : [];
  return new Mapping(new Map(Array.from(entries, ([key, member]) => [key, hidden(member)])));
}
