// Takes out of a job's text what a template made of secrets, and leaves valid HCL with the same line numbers.
import type { Attribute, Block, Body, Expression, Span } from "../hcl/ast.ts";
import { quote } from "../hcl/literal.ts";
import { HOLE } from "../hcl/partial.ts";
import { HIDDEN } from "../secrets/secret.ts";
import { applyEdits, type Edit, lineBreaks } from "./edits.ts";
import { WITHHELD_INPUT } from "./globals.ts";

/** Where a text comes from secrets. */
export interface SecretSpans {
  /** In order. An empty one is where a secret decided that nothing be written. */
  all: Span[];
  /** The parts of those that are the template's own text, which a condition or a loop on a secret has picked. */
  copied: Span[];
}

/** What takes the place of a secret. `breaks` are the line breaks that it held. */
export interface StandIns {
  value(breaks: string): string;
  inHeredoc(breaks: string): string;
  label: string;
}

/** For evaluating the job: each secret is an unknown value. */
export const AS_UNKNOWN: StandIns = {
  value: (breaks) => `(var.${WITHHELD_INPUT}${breaks})`,
  inHeredoc: (breaks) => `\${var.${WITHHELD_INPUT}${breaks}}`,
  label: HOLE,
};

/** For showing the job. */
export const AS_HIDDEN: StandIns = { value: () => quote(HIDDEN), inHeredoc: () => HIDDEN, label: HIDDEN };

export function touches(spans: Span[], { start, end }: Span): boolean {
  return spans.some((each) => each.start < end && start < each.end);
}

/** The result may not parse, if a secret wrote part of the job's punctuation. */
export function withholdSecrets(text: string, body: Body, spans: SecretSpans, standIns: StandIns): string {
  const withholding = new Withholding(text, spans, standIns);
  withholding.visitBody(body);
  return withholding.finish();
}

class Withholding {
  /** In the order of the text, once sorted. They do not overlap. */
  readonly #edits: Edit[] = [];
  /** What is public although it lies in a secret span. */
  readonly #kept: Span[] = [];

  constructor(
    private readonly text: string,
    private readonly spans: SecretSpans,
    private readonly standIns: StandIns,
  ) {}

  visitBody({ attributes, blocks }: Body): void {
    for (const attribute of attributes) this.#visitAttribute(attribute);
    for (const block of blocks) if (touches(this.spans.all, block)) this.#visitBlock(block);
  }

  /** A secret that is in no value, name or label is in a comment. */
  finish(): string {
    const settled = [...this.#edits, ...this.#kept, ...this.spans.copied].sort((a, b) => a.start - b.start);
    for (const { start, end } of this.spans.all.flatMap((span) => without(span, settled))) {
      const rest = this.text.slice(start, end);
      if (/[^\s,]/.test(rest)) this.#edits.push({ start, end, text: HIDDEN + lineBreaks(this.text, start, end) });
    }
    return applyEdits(this.text, this.#edits);
  }

  /** A name that the template has in one piece tells no more than that a condition held. */
  #isSecretName(span: Span): boolean {
    const isCopied = this.spans.copied.some(({ start, end }) => start <= span.start && span.end <= end);
    return !isCopied && touches(this.spans.all, span);
  }

  #visitAttribute({ name, expression }: Attribute): void {
    const start = this.text.lastIndexOf(name, expression.start - name.length);
    if (this.#isSecretName({ start, end: start + name.length })) this.#drop({ start, end: expression.end });
    else this.#visitValue(expression);
  }

  #visitBlock(block: Block): void {
    const type = { start: block.start, end: block.start + block.type.length };
    const labels = { start: type.end, end: block.open };
    if (block.type === "job") {
      // A job's address is printed wherever it comes from.
      this.#kept.push({ start: block.start, end: block.open + 1 }, { start: block.end - 1, end: block.end });
    } else if (this.#isSecretName(type)) {
      this.#drop(block);
      return;
    } else if (this.#isSecretName(labels)) {
      this.#edits.push({ ...labels, text: ` ${block.labels.map(() => quote(this.standIns.label)).join(" ")} ` });
    }
    this.visitBody(block.body);
  }

  #visitValue(expression: Expression): void {
    const { start, end } = expression;
    if (!touches(this.spans.all, expression)) return;
    const members = this.#isSecretName({ start, end: start + 1 }) ? undefined : this.#membersOf(expression);
    if (members) for (const member of members) this.#visitValue(member);
    else if (this.#isPlainHeredoc(expression)) this.#withholdInHeredoc(expression);
    else this.#edits.push({ start, end, text: this.standIns.value(lineBreaks(this.text, start, end)) });
  }

  #membersOf(expression: Expression): Expression[] | undefined {
    if (expression.kind === "tuple") return expression.items;
    if (expression.kind !== "object" || expression.entries.some(({ key }) => this.#isSecretName(key))) return undefined;
    return expression.entries.map(({ value }) => value);
  }

  /** Whether the secrets lie only in the plain text of a heredoc, whose other lines can then stay. */
  #isPlainHeredoc(expression: Expression): boolean {
    const { text } = this;
    const { start, end } = expression;
    if (!text.startsWith("<<", start)) return false;
    const markers = [
      { start, end: text.indexOf("\n", start) + 1 },
      { start: text.lastIndexOf("\n", end - 1), end },
    ];
    const parts = expression.kind === "template" ? expression.parts : [expression];
    const computed = parts.filter(({ kind }) => kind !== "literal");
    return ![...markers, ...computed].some((span) => touches(this.spans.all, span));
  }

  #withholdInHeredoc(heredoc: Span): void {
    for (const { start, end } of this.spans.all.filter((span) => touches([span], heredoc))) {
      this.#edits.push({ start, end, text: this.standIns.inHeredoc(lineBreaks(this.text, start, end)) });
    }
  }

  #drop({ start, end }: Span): void {
    this.#edits.push({ start, end, text: `/* ${HIDDEN} */${lineBreaks(this.text, start, end)}` });
  }
}

/** The parts of a span that none of the sorted `others` covers. */
function without(span: Span, others: Span[]): Span[] {
  const parts: Span[] = [];
  let at = span.start;
  for (const { start, end } of others) {
    if (start >= span.end) break;
    if (start > at) parts.push({ start: at, end: start });
    at = Math.max(at, end);
  }
  return at < span.end ? [...parts, { start: at, end: span.end }] : parts;
}
