import type { Attribute, Block, Body, Expression } from "./ast.ts";
import { readExpression } from "./parse-expression.ts";
import { readBareTemplate, readLabel } from "./parse-template.ts";
import { Char, Scanner } from "./scanner.ts";

export { MAX_NESTING } from "./scanner.ts";

/** Up to this many attributes, a search for duplicates is cheaper than a set. */
const FEW_ATTRIBUTES = 16;

/** Parses HCL2's native syntax. Throws an HlxError with the line and column of the first fault. */
export function parseHcl(text: string): Body {
  const scanner = new Scanner(text);
  const { attributes, blocks } = readBody(scanner, undefined);
  return { attributes, blocks, callsNothing: !scanner.hasReadCall };
}

/** Parses text that is one expression, such as the value of a `--var`. */
export function parseExpression(text: string): Expression {
  const scanner = new Scanner(text);
  scanner.multiline = true;
  const expression = readExpression(scanner);
  if (scanner.peek() !== Char.End) scanner.fail("Unexpected text after the expression");
  return expression;
}

/** Parses a file for Terraform's `templatefile`. */
export function parseTemplateFile(text: string): Expression {
  return readBareTemplate(new Scanner(text), readExpression);
}

/** `open` is the offset of the enclosing block's brace. */
function readBody(scanner: Scanner, open: number | undefined): Body {
  const attributes: Attribute[] = [];
  const blocks: Block[] = [];
  let names: Set<string> | undefined;
  for (;;) {
    const code = scanner.peekPastLines();
    if (code === Char.End) {
      if (open !== undefined)
        scanner.fail("This block is never closed; add the missing } to it or to a block inside it", open);
      return { attributes, blocks };
    }
    if (code === Char.CloseBrace && open !== undefined) return { attributes, blocks };

    const start = scanner.at;
    const line = scanner.line;
    const name = scanner.name();
    if (name === "") {
      scanner.fail(
        code === Char.Quote
          ? "An argument's name cannot be quoted; remove the quotes, or make the block a map with an = before its brace"
          : "Expected an argument or a block",
      );
    }
    if (scanner.take(Char.Equals)) {
      if (attributes.length === FEW_ATTRIBUTES) names = new Set(attributes.map((attribute) => attribute.name));
      if (names ? names.has(name) : isSet(attributes, name))
        scanner.fail("This argument is already set; remove one of the two", start);
      names?.add(name);
      attributes.push({ name, line, expression: readExpression(scanner), source: scanner.text });
    } else {
      blocks.push(readBlock(scanner, name, start, line));
    }
    const next = scanner.peek();
    if (next === Char.Comma) scanner.fail("Arguments are separated by new lines, not commas; remove the comma");
    if (next !== Char.Newline && next !== Char.End) scanner.fail("Expected a new line after the argument or block");
  }
}

function isSet(attributes: Attribute[], name: string): boolean {
  for (let index = 0; index < attributes.length; index++) if (attributes[index]?.name === name) return true;
  return false;
}

function readBlock(scanner: Scanner, type: string, start: number, line: number): Block {
  const labels: string[] = [];
  for (let code = scanner.peek(); code !== Char.OpenBrace; code = scanner.peek()) {
    if (code === Char.Quote) labels.push(readLabel(scanner));
    else labels.push(scanner.expectName(`Expected ${labels.length ? "" : "= and a value, or "}{ to open a block`));
  }
  scanner.enter();
  const open = scanner.at++;
  const code = scanner.peek();
  const isInline = code !== Char.Newline && code !== Char.CloseBrace && code !== Char.End;
  const body = isInline ? readInlineBody(scanner) : readBody(scanner, open);
  scanner.expect(Char.CloseBrace, "A block that starts on one line holds one argument and ends on that line");
  scanner.leave();
  return { type, labels, body, line, start, open, end: scanner.at };
}

function readInlineBody(scanner: Scanner): Body {
  const line = scanner.line;
  const name = scanner.expectName("Expected an argument or a new line");
  scanner.expect(Char.Equals, "A block on one line can hold only an argument");
  return { attributes: [{ name, line, expression: readExpression(scanner), source: scanner.text }], blocks: [] };
}
