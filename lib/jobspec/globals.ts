import { HlxError } from "../core/error.ts";
import type { Attribute, Span } from "../hcl/ast.ts";
import { evaluateAttribute } from "../hcl/evaluate.ts";
import type { Evaluation, Globals } from "../hcl/evaluation.ts";
import { type Failure, invalid } from "../hcl/fault.ts";
import { ENCRYPTED, UNSET, Unknown, type Value } from "../hcl/value.ts";
import { type Declaration, defaultValue } from "./variables.ts";

/** Stands, as `var.NAME`, wherever a secret has been taken out of a job's text. It needs no declaration. */
export const WITHHELD_INPUT = "hlx_withheld";

interface Binding {
  value: Value;
  secret: boolean;
}

/** What `var`, `local` and every other name mean in a job. Values are computed on first use. */
export class JobGlobals implements Globals {
  private readonly run: Evaluation;
  private readonly text: string;
  private readonly variables = new Map<string, Binding | Declaration>();
  private readonly locals = new Map<string, Binding | Attribute | "evaluating">();
  /** The failures of the whole job. A local's go here, out of reach of a `try` around its first use. */
  private readonly failures: Failure[] = [];

  constructor(run: Evaluation, text: string) {
    this.run = run;
    this.text = text;
  }

  declare(declaration: Declaration): void {
    this.variables.set(declaration.name, declaration);
  }

  supply(name: string, value: Value, secret: boolean): void {
    this.variables.set(name, { value, secret });
  }

  /** Nomad evaluates every local, used or not, so the files that they name are all needed. */
  evaluateLocals(attributes: Attribute[]): void {
    for (const attribute of attributes) this.locals.set(attribute.name, attribute);
    for (const { name } of attributes) this.local(name);
    for (const failure of this.failures) this.run.failures.push(failure);
  }

  members(root: string): Iterable<string> | undefined {
    if (root === "var") return this.variables.keys();
    return root === "local" ? this.locals.keys() : undefined;
  }

  member(root: string, name: string): Value | undefined {
    const binding = root === "var" ? this.variable(name) : this.local(name);
    if (binding?.secret) this.run.tainted = true;
    return binding?.value;
  }

  /** Nomad turns an undefined reference back into `${…}` text, for the client to fill in at run time. */
  fallback({ start, end }: Span): Value {
    const { text } = this;
    let open = start;
    while (text[open - 1] === " ") open--;
    if (!text.startsWith("${", open - 2)) return `\${${text.slice(start, end)}}`;
    // Nomad's search for the closing brace starts one character late, so `${a}}` gains a brace. So must this.
    let result = text.slice(open - 2, end);
    for (let at = end + 1; text[at] === " " || text[at] === "}"; at++) {
      if (text[at] === "}") result += text.slice(end, at);
      this.run.charge(at - end);
    }
    return `${result}}`;
  }

  private variable(name: string): Binding | undefined {
    if (name === WITHHELD_INPUT) return { value: ENCRYPTED, secret: true };
    const entry = this.variables.get(name);
    if (!entry || "value" in entry) return entry;
    const binding: Binding = { value: this.initialValue(entry), secret: false };
    this.variables.set(name, binding);
    return binding;
  }

  private initialValue(declaration: Declaration): Value {
    const { initial } = declaration;
    if (!initial) return UNSET;
    try {
      return defaultValue(declaration, initial);
    } catch (error) {
      if (!(error instanceof HlxError)) throw error;
      return new Unknown({
        kind: "plain",
        message: error.message,
        source: this.text,
        offset: initial.expression.start,
      });
    }
  }

  private local(name: string): Binding | undefined {
    const entry = this.locals.get(name);
    if (entry === "evaluating") invalid("This local depends on itself");
    if (!entry || "value" in entry) return entry;

    const { run } = this;
    const { failures, untaken, tainted } = run;
    this.locals.set(name, "evaluating");
    run.failures = [];
    run.untaken = false;
    run.tainted = false;
    const value = evaluateAttribute(run, entry, undefined);
    const binding: Binding = { value, secret: run.tainted };
    this.locals.set(name, binding);
    for (const failure of run.failures) this.failures.push(failure);
    run.failures = failures;
    run.untaken = untaken;
    run.tainted = tainted;
    return binding;
  }
}
