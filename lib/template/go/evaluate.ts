// Evaluates pipelines, and follows what their values come from.
import { invalid } from "../../hcl/fault.ts";
import { checkSize } from "../budget.ts";
import { placeError } from "../errors.ts";
import type { TemplateHost } from "../host.ts";
import { CLEAN, SECRET, type Taint, type TemplateFile } from "../rendered.ts";
import type { Command, Operand, Pipeline } from "./ast.ts";
import { type Caller, constantFor, type Functions, type GoFunction, type Parameter, toArgument } from "./function.ts";
import { type GoKey, GoList, GoMap, GoObject, type GoValue, isTrue, taintWithin, typeOf } from "./value.ts";

export interface Tainted {
  value: GoValue;
  taint: Taint;
}

export interface Variable extends Tainted {
  name: string;
}

/** One call of a named template. */
export interface Frame {
  origin: TemplateFile;
  dot: Tainted;
  /** The innermost is last. */
  variables: Variable[];
}

/** What the command before a `|` gave, or nothing for the first command. */
type Piped = [] | [GoValue];
const NO_ARGUMENTS: Operand[] = [];

export abstract class Evaluator implements Caller {
  /** Of all that the current action has read so far. */
  protected taint: Taint = CLEAN;
  /** Of the conditions and loops that lead to the current action. */
  protected control: Taint = CLEAN;

  constructor(
    readonly host: TemplateHost,
    protected readonly functions: Functions,
    protected frame: Frame,
  ) {}

  abstract renderText(text: string, dot: GoValue): string;

  addTaint(taint: Taint): void {
    this.taint |= taint;
  }

  read(map: GoMap, key: GoKey): GoValue {
    this.taint |= map.taintOf(key);
    return map.entries.get(key);
  }

  noteChange(map: GoMap): void {
    map.taint |= this.taint | this.control;
  }

  protected variable(name: string): Variable {
    const { variables } = this.frame;
    this.host.budget.spend(variables.length >> 4);
    return variables.findLast((each) => each.name === name) ?? invalid(`The variable ${name} is not defined`);
  }

  protected bind({ isAssignment }: Pipeline, name: string, value: GoValue, taint: Taint): void {
    if (isAssignment) Object.assign(this.variable(name), { value, taint: taint | this.control });
    else this.frame.variables.push({ name, value, taint });
  }

  protected pipeline(pipeline: Pipeline): GoValue {
    let piped: Piped = [];
    for (const command of pipeline.commands) piped = [this.#command(command, piped) ?? undefined];
    for (const name of pipeline.variables) this.bind(pipeline, name, piped[0], this.taint);
    return piped[0];
  }

  #command({ at, head, args }: Command, piped: Piped): GoValue {
    try {
      if (head.kind === "constant" && head.value === null) invalid("nil is not a command");
      return this.#operand(head, "any", args, piped);
    } catch (error) {
      throw this.placed(error, at, head.kind === "function" ? head.name : undefined);
    }
  }

  protected placed(error: unknown, at: number, what?: string): unknown {
    return placeError(error, this.frame.origin, at, { what, readsSecret: (this.taint & SECRET) !== 0 });
  }

  #operand(operand: Operand, parameter: Parameter, args = NO_ARGUMENTS, piped: Piped = []): GoValue {
    this.host.budget.spend(1);
    if (operand.kind === "function") return this.#callNamed(operand.name, args, piped);
    if (operand.kind === "fields") {
      const { subject, names } = operand;
      let value = this.#operand(subject, "any");
      for (const [at, name] of names.entries()) {
        value = at === names.length - 1 ? this.#field(value, name, args, piped) : this.#field(value, name, [], []);
      }
      return value;
    }
    if (args.length + piped.length > 0) invalid("Only a function can take arguments");
    if (operand.kind === "constant") return constantFor(parameter, operand);
    if (operand.kind === "pipeline") return this.pipeline(operand);
    const { value, taint } = operand.kind === "dot" ? this.frame.dot : this.variable(operand.name);
    this.taint |= taint;
    return value;
  }

  #field(subject: GoValue, name: string, args: Operand[], piped: Piped): GoValue {
    if (subject === undefined) return undefined;
    if (subject === null) invalid(`The field ${name} is asked of a value that is not set`);
    const method = subject instanceof GoObject || subject instanceof GoMap ? subject.method(name) : undefined;
    if (subject instanceof GoMap && !method) {
      if (args.length + piped.length > 0) invalid(`${name} is not a method, so it can take no arguments`);
      const value = this.read(subject, name);
      return value === undefined ? subject.missing(name) : value;
    }
    return this.#call(method ?? invalid(`A value of type ${typeOf(subject)} has no field ${name}`), args, piped);
  }

  #callNamed(name: string, args: Operand[], piped: Piped): GoValue {
    if (name !== "and" && name !== "or") return this.#call(this.functions[name] as GoFunction, args, piped);
    if (args.length + piped.length === 0) invalid("Wrong number of arguments: expected at least 1, got 0");
    // These two evaluate no further than they must.
    let value: GoValue;
    for (const argument of args) {
      value = this.#operand(argument, "any");
      if (value instanceof GoMap) this.taint |= value.taint;
      if (isTrue(value) === (name === "or")) return value;
    }
    return piped.length > 0 ? piped[0] : value;
  }

  #call(declared: GoFunction, operands: Operand[], piped: Piped): GoValue {
    const { parameters, rest, isSelective } = declared;
    const { budget } = this.host;
    const count = operands.length + piped.length;
    if (count < parameters.length || (count > parameters.length && !rest)) {
      invalid(`Wrong number of arguments: expected ${rest ? "at least " : ""}${parameters.length}, got ${count}`);
    }
    const args: unknown[] = [];
    for (let at = 0; at < count; at++) {
      const parameter = parameters[at] ?? rest ?? "any";
      const operand = operands[at];
      const value = operand ? this.#operand(operand, parameter) : piped[0];
      if (!isSelective) {
        budget.spend(sizeOf(value));
        this.taint |= taintWithin(value, budget);
      }
      args.push(toArgument(parameter, value));
    }
    const result = declared.run(args, this);
    if (typeof result === "string") checkSize(result.length);
    if (!isSelective) budget.spend(sizeOf(result));
    return result;
  }
}

function sizeOf(value: GoValue): number {
  if (typeof value === "string") return value.length >> 4;
  if (value instanceof GoList) return value.items.length;
  return value instanceof GoMap ? value.entries.size : 0;
}
