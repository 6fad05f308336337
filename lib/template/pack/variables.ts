// A pack's variables.hcl, and the variable files that are given to a pack.
import { HlxError } from "../../core/error.ts";
import { type Attribute, type Block, type Expression, findAttribute } from "../../hcl/ast.ts";
import { asBool, convert } from "../../hcl/convert.ts";
import { evaluateConstant } from "../../hcl/document.ts";
import { evaluateAttribute } from "../../hcl/evaluate.ts";
import { Evaluation } from "../../hcl/evaluation.ts";
import { Fault, invalid } from "../../hcl/fault.ts";
import { parseExpression, parseHcl } from "../../hcl/parse.ts";
import { withFullStop } from "../../hcl/sentence.ts";
import { typeName } from "../../hcl/types.ts";
import { Mapping, Sequence, type Type, type Value } from "../../hcl/value.ts";
import type { Budget } from "../budget.ts";
import type { TemplateInput } from "../inputs.ts";
import { TERRAFORM_FUNCTIONS } from "../terraform/functions.ts";
import { fillOptional, readPackType } from "./types.ts";

export interface PackVariable {
  name: string;
  file: string;
  line: number;
  type?: { declared: Type; attribute: Attribute };
  /** Undefined if it has no default. */
  initial: Value | undefined;
  validations: Block[];
}

export function readPackVariables(text: string, file: string): PackVariable[] {
  const { blocks } = parseHcl(text);
  const other = blocks.find(({ type }) => type !== "variable");
  if (other) {
    throw new HlxError("template-unsupported", `hlx does not read a pack's ${other.type} blocks.`, {
      line: other.line,
      hint: other.type === "nomad_variable" ? "Move it to a file under variables/." : "Only variable blocks go here.",
    });
  }
  // As in nomad-pack, the last declaration of a name counts.
  return [...new Map(blocks.map((block) => [block.labels[0], readVariable(block, file)])).values()];
}

function readVariable({ labels, line, body }: Block, file: string): PackVariable {
  const validations = body.blocks.filter(({ type }) => type === "validation");
  const variable: PackVariable = { name: labels[0] ?? "", file, line, initial: undefined, validations };
  const [type, initial] = [findAttribute(body, "type"), findAttribute(body, "default")];
  return explained(variable, `The variable "${variable.name}" is not valid`, () => {
    if (type) variable.type = { declared: readPackType(type.expression), attribute: type };
    if (!initial) return variable;
    const value = filled(variable, evaluateConstant(initial.expression, initial.source));
    // nomad-pack lets `{}` pass for any object, and packs use that for "not set".
    const isEmptyObject = value instanceof Mapping && value.entries.size === 0;
    const isExempt = isEmptyObject && typeName(variable.type?.declared ?? "any") === "object";
    return { ...variable, initial: isExempt ? value : convert(value, variable.type?.declared ?? "any") };
  });
}

function filled({ type }: PackVariable, value: Value): Value {
  return type ? fillOptional(value, type.attribute.expression, type.attribute.source) : value;
}

function explained<Result>({ file, line }: PackVariable, what: string, run: () => Result): Result {
  try {
    return run();
  } catch (error) {
    if (!(error instanceof Fault || error instanceof HlxError)) throw error;
    const hint = "Change the value, or the variable's type.";
    throw new HlxError("evaluation", withFullStop(`${what}: ${error.message}`), { file, line, hint });
  }
}

/** The value that a variable takes, in its type. Undefined if it has neither an input nor a default. */
export function valueOfVariable(variable: PackVariable, { given, varFile }: TemplateInput): Value | undefined {
  if (!given) return variable.initial;
  const type = variable.type?.declared;
  return explained(variable, `The value of "${variable.name}" from ${given.origin} does not fit`, () => {
    const isPlainText = type === undefined || type === "string" || type === "number";
    const read = (text: string): Value => (isPlainText ? text : evaluateConstant(parseExpression(text), text));
    const value = filled(variable, "text" in given ? read(given.text) : given.value);
    // nomad-pack takes the lists and maps of a variable file as they are, so such files often leave attributes out.
    return varFile && hasShapeOf(value, type) ? value : convert(value, type ?? "any");
  });
}

function hasShapeOf(value: Value, type: Type | undefined): boolean {
  if (type === undefined || typeof type === "string") return false;
  return type.kind === "map" || type.kind === "object" ? value instanceof Mapping : value instanceof Sequence;
}

export function validate({ name, file, validations }: PackVariable, value: Value, budget: Budget): void {
  for (const { body, line } of validations) {
    const [condition, message] = [findAttribute(body, "condition"), findAttribute(body, "error_message")];
    const fail: (why: string) => never = (why) => {
      throw new HlxError("invalid", withFullStop(`The value of "${name}" is not valid: ${why}`), { file, line });
    };
    if (!condition || !message) fail("its validation needs a condition and an error_message");
    const run = new Evaluation({
      strict: true,
      functions: true,
      files: undefined,
      builtins: TERRAFORM_FUNCTIONS,
      shortCircuits: true,
      budget,
    });
    const own = { name: "var", value: new Mapping(new Map([[name, value]])), secret: false, outer: undefined };
    let holds = false;
    try {
      const result = evaluateAttribute(run, condition, own);
      run.finish();
      holds = asBool(result);
    } catch (error) {
      if (!(error instanceof Fault || error instanceof HlxError)) throw error;
      fail(`its condition fails. ${error.message}`);
    }
    if (!holds) fail(String(evaluateConstant(message.expression, message.source)));
  }
}

/** nomad-pack reads a variable file as the inside of an object, so `dependency.name = 1` sets a dependency's variable. */
export function readPackVarFile(text: string): Map<string, Value> {
  const wrapped = `{${text}\n}`;
  const object = parseExpression(wrapped);
  const nameOf = (key: Expression): string =>
    key.kind === "literal" ? String(key.value) : wrapped.slice(key.start, key.end);
  const entries = object.kind === "object" ? object.entries : invalid("Expected name = value");
  return new Map(entries.map(({ key, value }) => [nameOf(key), evaluateConstant(value, wrapped)]));
}
