// Terraform's `templatefile`. Directives are run here, so that each part of the output keeps its place and its taint.
import { HlxError } from "../../core/error.ts";
import type { Conditional, Expression, Loop } from "../../hcl/ast.ts";
import { asBool, asString } from "../../hcl/convert.ts";
import { evaluate } from "../../hcl/evaluate.ts";
import { Evaluation, type Globals, type Scope } from "../../hcl/evaluation.ts";
import { invalid } from "../../hcl/fault.ts";
import type { FileHost } from "../../hcl/files.ts";
import { interceptReads } from "../../hcl/intercept-reads.ts";
import { iterate } from "../../hcl/operators.ts";
import { parseTemplateFile } from "../../hcl/parse.ts";
import { collectLeaves, ENCRYPTED, Unknown, unknownIn, type Value } from "../../hcl/value.ts";
import { withholdByName } from "../../jobspec/secret-inputs.ts";
import { placeError } from "../errors.ts";
import { STAND_IN, type TemplateHost } from "../host.ts";
import { namesFor, type TemplateInputs } from "../inputs.ts";
import { CLEAN, Rendered, SECRET, type Taint, type TemplateFile, VOLATILE } from "../rendered.ts";
import { TERRAFORM_FUNCTIONS } from "./functions.ts";

/** The names in scope, twice: as they are, and with an unknown value in place of each secret. */
interface Scopes {
  real: Scope | undefined;
  withheld: Scope | undefined;
}

interface Outcome {
  value: Value;
  /** What the expression gives without its secrets. */
  withheld: Value;
  taint: Taint;
}

export class TerraformTemplate {
  readonly #root: Expression;

  constructor(private readonly origin: TemplateFile) {
    try {
      this.#root = parseTemplateFile(origin.text);
    } catch (error) {
      if (error instanceof HlxError) error.place.file = origin.file;
      throw error;
    }
  }

  render(inputs: TemplateInputs, host: TemplateHost): Rendered {
    let scopes: Scopes = { real: undefined, withheld: undefined };
    for (const name of namesFor(this.origin, inputs)) {
      const { given, isSecret, isEncrypted } = inputs.get(name);
      const value = !given ? ENCRYPTED : "text" in given ? given.text : given.value;
      const secrets: Value[] = isSecret ? [value] : [];
      const withheld = isSecret || isEncrypted ? ENCRYPTED : withholdByName(name, value, secrets);
      const texts = new Set<string>();
      for (const secret of secrets) collectLeaves(secret, texts);
      if (secrets.length > 0) inputs.noteSecret(name, [...texts]);
      scopes = bind(scopes, name, value, withheld);
    }
    const rendering = new Rendering(this.origin, host);
    rendering.write(this.#root, scopes, CLEAN);
    return rendering.output;
  }
}

function bind(outer: Scopes, name: string, value: Value, withheld: Value): Scopes {
  const secret = unknownIn(withheld) !== undefined;
  return {
    real: { name, value, secret, outer: outer.real },
    withheld: { name, value: withheld, secret, outer: outer.withheld },
  };
}

class Rendering {
  readonly output = new Rendered();
  readonly #real: Evaluation;
  readonly #withheld: Evaluation;

  constructor(
    private readonly origin: TemplateFile,
    private readonly host: TemplateHost,
  ) {
    this.#real = this.#evaluation(host.files);
    this.#withheld = this.#evaluation(
      interceptReads(host.files, (content) => (content !== "encrypted" && content.secret ? "encrypted" : content)),
    );
  }

  #evaluation(files: FileHost): Evaluation {
    const { text } = this.origin;
    const run = new Evaluation({
      strict: true,
      functions: true,
      files,
      builtins: TERRAFORM_FUNCTIONS,
      shortCircuits: true,
      budget: this.host.budget,
    });
    const fallback: Globals["fallback"] = ({ start, end }) => {
      if (this.host.hasCiphertext) return ENCRYPTED;
      const reference = run.source.slice(start, end);
      const advice = `set it in the instance's vars, or write $\${${reference}} if it is for Nomad to fill in`;
      return invalid(`The template's variable "${/^[^.[]*/.exec(reference)?.[0]}" is not set; ${advice}`);
    };
    run.source = text;
    run.globals = { members: () => undefined, member: () => undefined, fallback };
    return run;
  }

  /** `control` is the taint of the directives around it. */
  write(node: Expression, scopes: Scopes, control: Taint): void {
    const { origin, output } = this;
    const isDirective = origin.text.startsWith("%{", node.start);
    try {
      this.host.budget.spend(1);
      if (node.kind === "template") for (const part of node.parts) this.write(part, scopes, control);
      else if (node.kind === "conditional" && isDirective) this.#choose(node, scopes, control);
      else if (node.kind === "loop" && node.result === "text") this.#repeat(node, scopes, control);
      else if (node.kind === "literal") output.write(asString(node.value), origin, this.#startOf(node), true, control);
      else this.#interpolate(node, scopes, control);
    } catch (error) {
      throw placeError(error, origin, node.start);
    }
  }

  /** A `~` may have stripped white space from the start of a text. */
  #startOf({ start, end, value }: Expression & { kind: "literal" }): number {
    const written = this.origin.text.slice(start, end);
    const firstLine = written.indexOf("\n") + 1;
    const wasStripped = !String(value).startsWith(written.charAt(0)) && written.slice(0, firstLine).trim() === "";
    return wasStripped ? start + firstLine : start;
  }

  #interpolate(expression: Expression, scopes: Scopes, control: Taint): void {
    const { value, withheld, taint } = this.#evaluate(expression, scopes);
    const text = unknownIn(value) ? STAND_IN : asString(value);
    if (withheld instanceof Unknown) this.output.secretTexts.add(text);
    this.host.budget.spend(text.length >> 4);
    this.output.write(text, this.origin, expression.start, false, taint | control);
  }

  #choose({ condition, whenTrue, whenFalse, start }: Conditional, scopes: Scopes, control: Taint): void {
    const { value, taint } = this.#evaluate(condition, scopes);
    this.output.write("", this.origin, start, false, taint);
    if (!(value instanceof Unknown)) this.write(asBool(value) ? whenTrue : whenFalse, scopes, control | taint);
  }

  #repeat(loop: Loop, scopes: Scopes, control: Taint): void {
    const { value, withheld, taint } = this.#evaluate(loop.collection, scopes);
    this.output.write("", this.origin, loop.start, false, taint);
    if (value instanceof Unknown) return;
    const publicElements = withheld instanceof Unknown ? [] : iterate(withheld);
    for (const [at, [key, element]] of iterate(value).entries()) {
      const [publicKey, publicElement] = publicElements[at] ?? [ENCRYPTED, ENCRYPTED];
      const outer = loop.keyName === undefined ? scopes : bind(scopes, loop.keyName, key, publicKey);
      this.write(loop.value, bind(outer, loop.valueName, element, publicElement), control | taint);
    }
  }

  /** An expression that touches a secret is evaluated again without it. If it is still known, it is no secret. */
  #evaluate(expression: Expression, scopes: Scopes): Outcome {
    const run = this.#real;
    run.tainted = run.volatile = false;
    const value = evaluate(run, expression, scopes.real);
    const isExcused = run.tainted && this.host.hasCiphertext;
    if (isExcused) run.failures = [];
    try {
      run.finish();
    } catch (error) {
      if (error instanceof HlxError) error.place.file = this.origin.file;
      throw error;
    }
    const withheld = run.tainted ? evaluate(this.#withheld, expression, scopes.withheld) : value;
    const taint = (withheld instanceof Unknown ? SECRET : CLEAN) | (run.volatile ? VOLATILE : CLEAN);
    return { value, withheld, taint };
  }
}
