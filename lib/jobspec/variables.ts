import { HlxError } from "../core/error.ts";
import { type Attribute, type Block, type Body, findAttribute } from "../hcl/ast.ts";
import { convert } from "../hcl/convert.ts";
import { evaluateConstant } from "../hcl/document.ts";
import { Fault } from "../hcl/fault.ts";
import { writeLiteral } from "../hcl/literal.ts";
import { parseExpression } from "../hcl/parse.ts";
import { positionOf } from "../hcl/position.ts";
import { withFullStop } from "../hcl/sentence.ts";
import { normalize } from "../hcl/text.ts";
import { readType, typeOf } from "../hcl/types.ts";
import { ENCRYPTED, type Type, type Value } from "../hcl/value.ts";
import { type Edit, lineBreaks } from "./edits.ts";
import type { Input } from "./inputs.ts";

/** A `variable` block, or one argument of a `variables` block. */
export interface Declaration {
  name: string;
  line: number;
  block: Block;
  type: Attribute | undefined;
  initial: Attribute | undefined;
}

export function findDeclarations(body: Body): Declaration[] {
  const declarations: Declaration[] = [];
  for (const block of body.blocks) {
    const name = block.labels[0];
    if (block.type === "variable" && name !== undefined) {
      const type = findAttribute(block.body, "type");
      declarations.push({ name, line: block.line, block, type, initial: findAttribute(block.body, "default") });
    } else if (block.type === "variables") {
      for (const initial of block.body.attributes) {
        declarations.push({ name: initial.name, line: initial.line, block, type: undefined, initial });
      }
    }
  }
  return declarations;
}

/** The default, converted to the declared type. Nomad allows no references or functions in it. */
export function defaultValue({ type }: Declaration, initial: Attribute): Value {
  const value = evaluateConstant(initial.expression, initial.source);
  return type ? placed(initial, () => convert(value, declaredType(type))) : value;
}

export function suppliedValue(declaration: Declaration, input: Input): Value {
  if ("encrypted" in input) return ENCRYPTED;
  const { name, line, initial } = declaration;
  // Without a type, Nomad takes the default's, so `default = ["a"]` accepts only lists of one item.
  const inferred = initial && typeOf(defaultValue(declaration, initial));
  const type = declaration.type ? declaredType(declaration.type) : inferred;
  try {
    return convert("value" in input ? input.value : readText(input.text, type), type ?? "any");
  } catch (error) {
    if (!(error instanceof Fault || error instanceof HlxError)) throw error;
    const message = withFullStop(`The value of "${name}" from ${input.origin} does not fit: ${error.message}`);
    throw new HlxError("evaluation", message, {
      line,
      hint:
        declaration.type || !initial
          ? "Change the value, or the variable's type."
          : "A variable with no type takes the exact type of its default.",
    });
  }
}

function readText(text: string, type: Type | undefined): Value {
  if (type === undefined || type === "string" || type === "number") return normalize(text);
  return evaluateConstant(parseExpression(text), text);
}

function declaredType(attribute: Attribute): Type {
  return placed(attribute, () => readType(attribute.expression));
}

function placed<Result>({ source, expression }: Attribute, run: () => Result): Result {
  try {
    return run();
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    throw new HlxError("evaluation", withFullStop(error.message), positionOf(source, expression.start));
  }
}

/** Makes `value` the variable's default, because Nomad before 1.6 ignores inputs sent beside a job. */
export function writeDefault(text: string, { block, initial }: Declaration, value: Value): Edit[] {
  const literal = writeLiteral(value);
  if (initial) {
    const { start, end } = initial.expression;
    const breaks = lineBreaks(text, start, end);
    return [{ start, end, text: breaks ? `(${literal}${breaks})` : literal }];
  }

  // A new argument needs a line of its own. It takes the blank one after the block, if there is one.
  const close = block.end - 1;
  const blankLine = /[ \t]*\r?\n[ \t]*(?=\r?\n)/y;
  blankLine.lastIndex = block.end;
  if (text[close - 1] === "\n" && blankLine.test(text)) {
    return [{ start: close, end: blankLine.lastIndex, text: `  default = ${literal}\n}` }];
  }
  // Otherwise the block moves to the end of the file, where it can grow without moving any other line.
  const header = text.slice(block.start, block.open + 1);
  const moved = `\n${header}\n  ${text.slice(block.open + 1, close).trim()}\n  default = ${literal}\n}\n`;
  return [
    { start: block.start, end: block.end, text: lineBreaks(text, block.start, block.end) },
    { start: text.length, end: text.length, text: moved },
  ];
}
