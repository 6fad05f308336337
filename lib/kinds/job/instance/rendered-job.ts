// A template's output as a job, with what in it is secret and what is different on every run.
import { codeOf, HlxError } from "../../../core/error.ts";
import { type Body, findAttribute, type Span } from "../../../hcl/ast.ts";
import { parseHcl } from "../../../hcl/parse.ts";
import { positionOf } from "../../../hcl/position.ts";
import { type JobIdentity, type JobText, withIdentity } from "../../../jobspec/job-text.ts";
import type { TemplateSecrets } from "../../../jobspec/trace.ts";
import { findDeclarations } from "../../../jobspec/variables.ts";
import { type SecretSpans, type StandIns, touches, withholdSecrets } from "../../../jobspec/withhold.ts";
import { type Rendered, SECRET, type Taint, VOLATILE } from "../../../template/rendered.ts";
import type { Rendering } from "./rendering.ts";

export class RenderedJob {
  readonly job: JobText;
  readonly #written: Body;

  constructor(
    private readonly rendered: Rendered,
    private readonly identity: JobIdentity,
  ) {
    this.#written = parseHcl(rendered.text);
    this.job = withIdentity({ text: rendered.text, body: this.#written }, identity);
  }

  /** Undefined if the rest does not parse without the secrets. */
  withhold(standIns: StandIns): JobText | undefined {
    const { rendered } = this;
    const spans: SecretSpans = { all: rendered.rangesOf(SECRET), copied: rendered.copiesOf(SECRET) };
    const text = withholdSecrets(rendered.text, this.#written, spans, standIns);
    try {
      return withIdentity({ text, body: parseHcl(text) }, this.identity);
    } catch (error) {
      if (codeOf(error) === "syntax") return undefined;
      throw error;
    }
  }

  /** Undefined if no secret reached the template. */
  secrets({ secretSources, secretValues }: Rendering): TemplateSecrets | undefined {
    if (secretSources.size === 0) return undefined;
    const { text } = this.rendered;
    const spans = this.rendered.rangesOf(SECRET);
    const declarations = findDeclarations(this.#written);
    const isTouched = ({ initial }: (typeof declarations)[number]): boolean =>
      initial !== undefined && touches(spans, initial.expression);
    const lineOf = (offset: number): number => positionOf(text, offset).line;
    return {
      sources: [...secretSources],
      values: [...secretValues],
      variables: declarations.filter(isTouched).map(({ name }) => name),
      lines: spans.map(({ start, end }) => ({ firstLine: lineOf(start), lastLine: lineOf(Math.max(start, end - 1)) })),
      withhold: (standIns) => this.withhold(standIns),
    };
  }

  /** What the clock or chance wrote, without the quotes that a function may have put around it. */
  volatileTexts(): string[] {
    const { rendered } = this;
    const texts = rendered.rangesOf(VOLATILE).flatMap(({ start, end }) => rendered.text.slice(start, end).split("\n"));
    return texts.map((text) => text.trim().replace(/^"(.*)"$/, "$1"));
  }

  /** An address that changed by itself would purge the job and create another on every run. */
  refuseVolatileAddress(): void {
    const spans = this.#spansOf(VOLATILE);
    if (spans.length === 0) return;
    const span = this.#addressSpans().find((each) => touches(spans, each));
    if (!span) return;
    throw new HlxError("template", "The job's name or namespace would be different on every run.", {
      ...positionOf(this.rendered.text, span.start),
      hint: "Keep random and time functions out of them, or set job_id and namespace in the instance.",
    });
  }

  /** Whether a secret may bear on the address, if only by an argument that a condition has left out. */
  hasSecretInAddress(): boolean {
    const { jobId, namespace } = this.identity;
    if (jobId !== undefined && namespace !== undefined) return false;
    const inner = this.#written.blocks.find(({ type }) => type === "job")?.body.blocks ?? [];
    const isInInnerBlock = ({ start, end }: Span): boolean =>
      inner.some((block) => block.start < start && end < block.end);
    return !this.#spansOf(SECRET).every(isInInnerBlock);
  }

  #spansOf(taint: Taint): Span[] {
    return this.rendered.taint & taint ? this.rendered.rangesOf(taint) : [];
  }

  /** The parts of the text that decide the address, apart from those that the instance overrides. */
  #addressSpans(): Span[] {
    const job = this.#written.blocks.find(({ type }) => type === "job");
    if (!job) return [];
    const { jobId, namespace } = this.identity;
    const id = findAttribute(job.body, "id")?.expression ?? { start: job.start, end: job.open };
    const inNamespace = findAttribute(job.body, "namespace")?.expression;
    return [...(jobId === undefined ? [id] : []), ...(namespace === undefined && inNamespace ? [inNamespace] : [])];
  }
}
