import type { Call, Chain, Expression, Literal, Loop, ObjectConstructor, Operator, Step } from "./ast.ts";
import { parseNumber } from "./number.ts";
import { readHeredoc, readLoopHead, readQuoted } from "./parse-template.ts";
import { Char, isDigit, type Scanner } from "./scanner.ts";

const PRECEDENCE: Record<Operator, number> = {
  "||": 1,
  "&&": 2,
  "==": 3,
  "!=": 3,
  "<": 4,
  "<=": 4,
  ">": 4,
  ">=": 4,
  "+": 5,
  "-": 5,
  "*": 6,
  "/": 6,
  "%": 6,
};

/** HCL takes all of `1.2.3` as one token, and only then finds that it is no number. */
const NUMBER_TOKEN = /\d(?:\.*(?:\d|[eE][+-]?\d))*/y;

export function readExpression(scanner: Scanner): Expression {
  scanner.enter();
  let expression = readOperand(scanner);
  if (scanner.peek() !== Char.Newline) {
    expression = readChain(scanner, expression, 0);
    if (scanner.take(Char.Question)) {
      const condition = expression;
      const whenTrue = readExpression(scanner);
      scanner.expect(Char.Colon, "Expected : and the value for a false condition");
      const whenFalse = readExpression(scanner);
      expression = { kind: "conditional", start: condition.start, end: whenFalse.end, condition, whenTrue, whenFalse };
    }
  }
  scanner.leave();
  return expression;
}

/** Continues from `first` through every operator that binds tighter than `floor`. */
function readChain(scanner: Scanner, first: Expression, floor: number): Expression {
  let chain: Chain | undefined;
  for (let operator = peekOperator(scanner); operator; operator = peekOperator(scanner)) {
    if (PRECEDENCE[operator] <= floor) break;
    scanner.at += operator.length;
    const operand = readChain(scanner, readOperand(scanner), PRECEDENCE[operator]);
    chain ??= { kind: "chain", start: first.start, end: 0, first, rest: [] };
    chain.rest.push({ operator, operand });
    chain.end = operand.end;
  }
  return chain ?? first;
}

function peekOperator(scanner: Scanner): Operator | undefined {
  const code = scanner.peek();
  const next = scanner.text.charCodeAt(scanner.at + 1);
  switch (code) {
    case Char.Bar:
      return next === Char.Bar ? "||" : undefined;
    case Char.Ampersand:
      return next === Char.Ampersand ? "&&" : undefined;
    case Char.Equals:
      return next === Char.Equals ? "==" : undefined;
    case Char.Bang:
      return next === Char.Equals ? "!=" : undefined;
    case Char.Less:
      return next === Char.Equals ? "<=" : "<";
    case Char.Greater:
      return next === Char.Equals ? ">=" : ">";
    case Char.Plus:
      return "+";
    case Char.Minus:
      return "-";
    case Char.Star:
      return "*";
    case Char.Slash:
      return "/";
    case Char.Percent:
      return "%";
    default:
      return undefined;
  }
}

function readOperand(scanner: Scanner): Expression {
  const subject = readTerm(scanner);
  if (!atStep(scanner)) return subject;
  const steps: Step[] = [];
  let end: number;
  do {
    if (scanner.text.charCodeAt(scanner.at++) === Char.Dot) readDotSteps(scanner, steps);
    else steps.push(readBracketStep(scanner));
    end = steps[steps.length - 1]?.end ?? scanner.at;
  } while (atStep(scanner));
  return { kind: "traversal", start: subject.start, end, subject, steps };
}

function atStep(scanner: Scanner): boolean {
  const code = scanner.peek();
  return code === Char.OpenBracket || (code === Char.Dot && !scanner.text.startsWith("...", scanner.at));
}

function readDotSteps(scanner: Scanner, steps: Step[]): void {
  if (!scanner.take(Char.Star)) {
    steps.push(readMember(scanner));
    return;
  }
  // Unlike `[*]`, the older `.*` reaches only over the dotted steps that follow it.
  const splat: Step = { kind: "splat", reach: 0, end: scanner.at };
  steps.push(splat);
  while (atStep(scanner) && scanner.take(Char.Dot)) {
    steps.push(readMember(scanner));
    splat.reach++;
  }
}

function readMember(scanner: Scanner): Step {
  const isIndex = isDigit(scanner.peek());
  const start = scanner.at;
  const value = isIndex ? readNumber(scanner).value : scanner.expectName("Expected an attribute's name after the dot");
  const end = scanner.at;
  if (isIndex && scanner.text.slice(start, end).includes(".")) scanner.fail("Write chained indexes as [0][1]", start);
  return { kind: "index", key: { kind: "literal", start, end, value }, end };
}

function readBracketStep(scanner: Scanner): Step {
  if (scanner.take(Char.Star)) {
    scanner.expect(Char.CloseBracket, "Expected ] to close the splat");
    return { kind: "splat", reach: Number.POSITIVE_INFINITY, end: scanner.at };
  }
  const key = readEnclosed(scanner, Char.CloseBracket, "Expected ] to close the index");
  return { kind: "index", key, end: scanner.at };
}

function readEnclosed(scanner: Scanner, close: Char, message: string): Expression {
  const outer = scanner.multiline;
  scanner.multiline = true;
  const expression = readExpression(scanner);
  scanner.expect(close, message);
  scanner.multiline = outer;
  return expression;
}

function readTerm(scanner: Scanner): Expression {
  const code = scanner.peek();
  const start = scanner.at;
  switch (code) {
    case Char.Quote:
      return readQuoted(scanner, readExpression);
    case Char.Less:
      return readHeredoc(scanner, readExpression);
    case Char.OpenBracket:
    case Char.OpenBrace:
      return readCollection(scanner, code);
    case Char.OpenParen: {
      scanner.at++;
      const inner = readEnclosed(scanner, Char.CloseParen, "Expected ) to close the parenthesis");
      return { kind: "group", start, end: scanner.at, inner };
    }
    case Char.Minus:
    case Char.Bang: {
      scanner.at++;
      scanner.enter();
      const operand = readOperand(scanner);
      scanner.leave();
      return { kind: "unary", start, end: operand.end, operator: code === Char.Minus ? "-" : "!", operand };
    }
    default:
      return isDigit(code) ? readNumber(scanner) : readNamed(scanner);
  }
}

function readNumber(scanner: Scanner): Literal {
  const start = scanner.at;
  NUMBER_TOKEN.lastIndex = start;
  NUMBER_TOKEN.test(scanner.text);
  const end = NUMBER_TOKEN.lastIndex;
  scanner.at = end;
  const value = parseNumber(scanner.text.slice(start, end)) ?? scanner.fail("This is not a valid number", start);
  return { kind: "literal", start, end, value };
}

function readNamed(scanner: Scanner): Expression {
  const start = scanner.at;
  let name = scanner.name() || scanner.fail("Expected a value");
  const end = scanner.at;
  const next = scanner.peek();
  if (next === Char.OpenParen || (next === Char.Colon && scanner.text.startsWith("::", scanner.at))) {
    while (scanner.takeText("::")) name += `::${scanner.expectName("Expected a function's name")}`;
    return readCall(scanner, name, start);
  }
  if (name === "true" || name === "false") return { kind: "literal", start, end, value: name === "true" };
  if (name === "null") return { kind: "literal", start, end, value: null };
  return { kind: "variable", start, end, name };
}

function readCall(scanner: Scanner, name: string, start: number): Call {
  scanner.expect(Char.OpenParen, "Expected ( after the function's name");
  const outer = scanner.multiline;
  scanner.multiline = true;
  scanner.hasReadCall = true;
  const args: Expression[] = [];
  let spread = false;
  while (scanner.peek() !== Char.CloseParen) {
    args.push(readExpression(scanner));
    if (scanner.take(Char.Comma)) continue;
    spread = scanner.takeText("...");
    break;
  }
  scanner.expect(Char.CloseParen, "Expected a comma, or ) to close the call");
  scanner.multiline = outer;
  return { kind: "call", start, end: scanner.at, name, args, spread };
}

function readCollection(scanner: Scanner, open: Char): Expression {
  const start = scanner.at++;
  const outer = scanner.multiline;
  scanner.multiline = true;
  let collection: Expression;
  if (scanner.takeKeyword("for")) collection = readLoop(scanner, start, open === Char.OpenBrace);
  else collection = open === Char.OpenBrace ? readObject(scanner, start) : readTuple(scanner, start);
  scanner.multiline = outer;
  return collection;
}

function readTuple(scanner: Scanner, start: number): Expression {
  const items: Expression[] = [];
  while (scanner.peek() !== Char.CloseBracket) {
    items.push(readExpression(scanner));
    if (!scanner.take(Char.Comma)) break;
  }
  scanner.expect(Char.CloseBracket, "Expected a comma, or ] to close the list");
  return { kind: "tuple", start, end: scanner.at, items };
}

function readObject(scanner: Scanner, start: number): Expression {
  const entries: ObjectConstructor["entries"] = [];
  scanner.multiline = false;
  while (scanner.peekPastLines() !== Char.CloseBrace) {
    if (scanner.peek() === Char.End) scanner.fail("This object is never closed", start);
    const key = readKey(scanner);
    if (!scanner.take(Char.Equals)) scanner.expect(Char.Colon, "Expected = after the key");
    entries.push({ key, value: readExpression(scanner) });
    const next = scanner.peek();
    if (next !== Char.Newline && next !== Char.CloseBrace) {
      scanner.expect(Char.Comma, "Expected a comma, a new line, or } to close the object");
    }
  }
  return { kind: "object", start, end: ++scanner.at, entries };
}

/** A bare word as a key is its own text, not a reference. */
function readKey(scanner: Scanner): Expression {
  const key = readExpression(scanner);
  const { start, end } = key;
  if (key.kind === "variable") return { kind: "literal", start, end, value: key.name };
  return key.kind === "literal" && key.value === null ? { kind: "literal", start, end, value: "null" } : key;
}

function readLoop(scanner: Scanner, start: number, isObject: boolean): Loop {
  const head = readLoopHead(scanner, readExpression);
  scanner.expect(Char.Colon, "Expected : after the collection");
  let result: Loop["result"] = "tuple";
  let key: Expression | undefined;
  if (isObject) {
    key = readExpression(scanner);
    if (!scanner.takeText("=>")) scanner.fail("Expected => between the key and the value");
  }
  const value = readExpression(scanner);
  if (isObject) result = scanner.takeText("...") ? "groups" : "object";
  const filter = scanner.takeKeyword("if") ? readExpression(scanner) : undefined;
  scanner.expect(isObject ? Char.CloseBrace : Char.CloseBracket, "Expected the end of the for expression");
  return { kind: "loop", start, end: scanner.at, ...head, result, key, value, filter };
}
