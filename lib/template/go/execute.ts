// Runs a parsed template.
import { HlxError } from "../../core/error.ts";
import { didYouMean } from "../../core/words.ts";
import { invalid } from "../../hcl/fault.ts";
import { checkDepth } from "../budget.ts";
import { STAND_IN, type TemplateHost } from "../host.ts";
import { CLEAN, Rendered, SECRET, type Taint } from "../rendered.ts";
import type { Branch, Node, Pipeline, Template } from "./ast.ts";
import { Evaluator, type Frame, type Tainted } from "./evaluate.ts";
import { show } from "./format.ts";
import type { Functions } from "./function.ts";
import { parseTemplate } from "./parse.ts";
import { GoList, GoMap, type GoValue, integerOf, isTrue, SizedInt, taintWithin, typeOf } from "./value.ts";

/** What a tool adds to the language. */
export interface Dialect {
  functions: Functions;
  /** nomad-pack strikes Go's `<no value>` from its output. */
  dropsNoValue?: boolean;
}

export const NO_VALUE = "<no value>";
type Jump = "break" | "continue" | undefined;

export function execute(
  template: Template,
  named: ReadonlyMap<string, Template>,
  dot: GoValue,
  dialect: Dialect,
  host: TemplateHost,
): Rendered {
  return new Execution(host, dialect, named, frameOf(template, { value: dot, taint: CLEAN })).run(template);
}

function frameOf({ origin }: Template, dot: Tainted): Frame {
  return { origin, dot, variables: [{ name: "$", ...dot }] };
}

class Execution extends Evaluator {
  readonly #output = new Rendered();
  #depth = 0;
  /** Of the conditions under which the current loop may have been left early. */
  #jumpTaint: Taint = CLEAN;

  constructor(
    host: TemplateHost,
    private readonly dialect: Dialect,
    private readonly named: ReadonlyMap<string, Template>,
    frame: Frame,
  ) {
    super(host, dialect.functions, frame);
  }

  run({ nodes }: Template): Rendered {
    this.#walk(nodes);
    return this.#output;
  }

  renderText(text: string, dot: GoValue): string {
    checkDepth(this.#depth, "Templates call each other");
    this.host.budget.spend(text.length + this.named.size);
    try {
      const { main, defined } = parseTemplate({ file: this.frame.origin.file, text }, this.functions);
      const frame = frameOf(main, { value: dot, taint: this.taint });
      const inner = new Execution(this.host, this.dialect, new Map([...this.named, ...defined]), frame);
      inner.#depth = this.#depth + 4;
      inner.control = this.control | this.taint;
      const rendered = inner.run(main);
      this.taint |= rendered.taint;
      return rendered.text;
    } catch (error) {
      // Its place is in the text, which is in no file. The call's place is added on the way out.
      throw error instanceof HlxError ? new HlxError(error.code, error.message, { hint: error.hint }) : error;
    }
  }

  #walk(nodes: Node[]): Jump {
    for (const node of nodes) {
      this.taint = CLEAN;
      try {
        this.host.budget.spend(1);
        const jump = this.#node(node);
        if (jump) return jump;
      } catch (error) {
        throw this.placed(error, node.at);
      }
    }
    return undefined;
  }

  #node(node: Node): Jump {
    switch (node.kind) {
      case "text":
        return this.#write(node.text, node.at, true, CLEAN);
      case "action":
        return this.#action(node.pipeline, node.at);
      case "template":
        return this.#include(node.name, node.pipeline);
      case "break":
      case "continue":
        return node.kind;
      default:
        return this.#branch(node);
    }
  }

  #write(text: string, at: number, isCopy: boolean, taint: Taint): undefined {
    this.host.budget.spend(text.length >> 4);
    const kept = this.dialect.dropsNoValue && text.includes(NO_VALUE) ? text.replaceAll(NO_VALUE, "") : text;
    this.#output.write(kept, this.frame.origin, at, isCopy, taint | this.control);
  }

  /** While variables are encrypted, what fails may fail only for want of them. Its value is then a stand-in too. */
  #evaluate(pipeline: Pipeline): GoValue {
    try {
      return this.pipeline(pipeline);
    } catch (error) {
      const isExcused = this.host.hasCiphertext && (this.taint | this.control) & SECRET;
      if (!isExcused || !(error instanceof HlxError) || error.code === "template-limit") throw error;
      this.taint |= SECRET;
      for (const name of pipeline.variables) this.bind(pipeline, name, STAND_IN, this.taint);
      return STAND_IN;
    }
  }

  #action(pipeline: Pipeline, at: number): undefined {
    const value = this.#evaluate(pipeline);
    if (pipeline.variables.length > 0) return;
    this.taint |= taintWithin(value, this.host.budget);
    const text = value === undefined ? NO_VALUE : show(value);
    if (this.taint & SECRET) this.#output.secretTexts.add(text);
    this.#write(text, at, false, this.taint);
  }

  #include(name: string, pipeline: Pipeline | undefined): undefined {
    const template = this.named.get(name);
    if (!template) invalid(`The template "${name}" is not defined.${didYouMean(name, this.named.keys())}`);
    const value = pipeline && this.#evaluate(pipeline);
    const outer = this.frame;
    checkDepth(++this.#depth, "Templates call each other");
    this.frame = frameOf(template, { value, taint: this.taint });
    try {
      this.#walk(template.nodes);
    } finally {
      this.frame = outer;
      this.#depth--;
    }
  }

  #branch(node: Branch): Jump {
    const { frame, control } = this;
    const { dot, variables } = frame;
    const declared = variables.length;
    const value = this.#evaluate(node.pipeline);
    if (value instanceof GoMap) this.taint |= value.taint;
    const { taint } = this;
    this.control |= taint;
    if (taint !== CLEAN) {
      this.#write("", node.at, false, taint);
      this.#taintEffects([...node.body, ...node.otherwise], taint, node.kind !== "range");
    }

    let jump: Jump;
    if (node.kind === "range") {
      jump = this.#range(node, value, taint) ? undefined : this.#walk(node.otherwise);
    } else {
      if (node.kind === "with" && isTrue(value)) frame.dot = { value, taint };
      jump = this.#walk(isTrue(value) ? node.body : node.otherwise);
    }
    frame.dot = dot;
    variables.length = declared;
    this.control = control | this.#jumpTaint;
    return jump;
  }

  /** A branch that is not taken tells of its condition too: by what it does not assign, and by a loop that goes on. */
  #taintEffects(nodes: Node[], taint: Taint, jumpsOut: boolean): void {
    this.host.budget.spend(nodes.length);
    for (const node of nodes) {
      if (jumpsOut && (node.kind === "break" || node.kind === "continue")) this.#jumpTaint |= taint;
      const assigned = "pipeline" in node && node.pipeline?.isAssignment ? node.pipeline.variables : [];
      for (const variable of this.frame.variables) if (assigned.includes(variable.name)) variable.taint |= taint;
      if ("body" in node) this.#taintEffects([...node.body, ...node.otherwise], taint, jumpsOut);
    }
  }

  /** False if there was nothing to visit. */
  #range({ pipeline, body }: Branch, collection: GoValue, taint: Taint): boolean {
    const { frame } = this;
    const declared = frame.variables.length;
    const outerJumpTaint = this.#jumpTaint;
    const isStandIn = this.host.hasCiphertext && collection === STAND_IN;
    let hasVisited = false;
    for (const [key, value] of isStandIn ? [] : elementsOf(collection)) {
      hasVisited = true;
      this.host.budget.spend(1);
      const valueTaint = collection instanceof GoMap ? taint | collection.taintOf(key as string) : taint;
      const [first, second] = pipeline.variables;
      if (first && second) this.bind(pipeline, first, key, taint);
      if (first) this.bind(pipeline, second ?? first, value, valueTaint);
      frame.dot = { value, taint: valueTaint };
      const jump = this.#walk(body);
      frame.variables.length = declared;
      if (jump === "break") break;
    }
    if (this.#jumpTaint !== outerJumpTaint) this.#taintEffects(body, this.#jumpTaint, false);
    this.#jumpTaint = outerJumpTaint;
    return hasVisited;
  }
}

function* elementsOf(collection: GoValue): Iterable<[GoValue, GoValue]> {
  if (collection === undefined) return;
  if (collection instanceof GoMap) return yield* collection.sorted();
  if (collection instanceof GoList) {
    for (const [at, item] of collection.items.entries()) yield [BigInt(at), item];
    return;
  }
  const count = integerOf(collection) ?? invalid(`range cannot go over a value of type ${typeOf(collection)}`);
  for (let at = 0n; at < count; at++)
    yield [at, collection instanceof SizedInt ? new SizedInt(collection.type, at) : at];
}
