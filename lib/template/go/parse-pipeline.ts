import { HlxError } from "../../core/error.ts";
import { didYouMean } from "../../core/words.ts";
import { positionOf } from "../../hcl/position.ts";
import type { TemplateFile } from "../rendered.ts";
import type { Command, Constant, Operand, Pipeline } from "./ast.ts";
import type { Functions } from "./function.ts";
import { lex, syntaxError, type Token } from "./lex.ts";
import { fitsInt64, parseFloat64, parsePrefixedInteger, unquote } from "./strconv.ts";

const MAX_NESTING = 200;
const WORD_CONSTANTS = new Map([
  ["true", true],
  ["false", false],
  ["nil", null],
]);

/** A position in a template's tokens, with the variables that are declared there. */
export class Cursor {
  variables: string[] = ["$"];
  readonly #tokens: Token[];
  #index = 0;
  #nesting = 0;

  constructor(
    readonly origin: TemplateFile,
    readonly functions: Functions,
  ) {
    this.#tokens = lex(origin);
  }

  peek(ahead = 0): Token {
    return this.#tokens[Math.min(this.#index + ahead, this.#tokens.length - 1)] as Token;
  }

  next(): Token {
    const token = this.peek();
    this.#index++;
    return token;
  }

  /** Moves past the next token if it is this word or symbol. */
  take(text: string): boolean {
    const token = this.peek();
    const isMatch = token.text === text && token.kind !== "text";
    if (isMatch) this.#index++;
    return isMatch;
  }

  expect(text: string): void {
    if (!this.take(text)) this.fail(this.peek(), `Expected ${text}, found ${this.peek().text}`);
  }

  nested<Result>(read: () => Result): Result {
    if (++this.#nesting > MAX_NESTING) this.fail(this.peek(), `This nests deeper than ${MAX_NESTING} levels`);
    const result = read();
    this.#nesting--;
    return result;
  }

  fail({ at }: { at: number }, message: string): never {
    throw syntaxError(this.origin, at, message);
  }
}

/** Reads through `closer`. Only a `range` may declare two variables. */
export function readPipeline(cursor: Cursor, closer: "]]" | ")", isRange = false): Pipeline {
  const pipeline: Pipeline = { kind: "pipeline", variables: [], isAssignment: false, commands: [] };
  const hasTwo = isRange && cursor.peek().kind === "variable" && cursor.peek(1).text === ",";
  if (hasTwo) {
    pipeline.variables.push(cursor.next().text);
    cursor.next();
  }
  if (cursor.peek().kind === "variable" && [":=", "="].includes(cursor.peek(1).text)) {
    pipeline.variables.push(cursor.next().text);
    pipeline.isAssignment = cursor.next().text === "=";
  } else if (hasTwo) {
    cursor.fail(cursor.peek(), "Expected a second variable and :=");
  }
  cursor.variables.push(...pipeline.variables);

  const first = cursor.peek();
  while (!cursor.take(closer)) {
    const command = readCommand(cursor);
    const isValue = command.head.kind === "constant" || command.head.kind === "dot";
    if (isValue && pipeline.commands.length > 0) cursor.fail(command, "Only a function can follow a |");
    pipeline.commands.push(command);
  }
  if (pipeline.commands.length === 0) cursor.fail(first, "A value is missing here");
  return pipeline;
}

function readCommand(cursor: Cursor): Command {
  const command: Command = { at: cursor.peek().at, head: readOperand(cursor), args: [] };
  while (!cursor.take("|") && cursor.peek().kind !== "close" && cursor.peek().text !== ")") {
    if (!cursor.peek().isSpaced) cursor.fail(cursor.peek(), `Unexpected ${cursor.peek().text} in an operand`);
    command.args.push(readOperand(cursor));
  }
  return command;
}

function readOperand(cursor: Cursor): Operand {
  const first = cursor.next();
  const isField = ({ kind, text }: Token): boolean => kind === "field" && text !== ".";
  const names = isField(first) ? [first.text.slice(1)] : [];
  const subject = readTerm(cursor, first);
  while (isField(cursor.peek()) && !cursor.peek().isSpaced) names.push(cursor.next().text.slice(1));
  if (names.length === 0) return subject;
  if (subject.kind === "constant" || first.text === ".") cursor.fail(first, `Unexpected . after ${first.text}`);
  return { kind: "fields", subject, names };
}

function readTerm(cursor: Cursor, token: Token): Operand {
  const { kind, text } = token;
  if (kind === "field") return { kind: "dot" };
  if (kind === "string") return { kind: "constant", value: readString(cursor, token) };
  if (kind === "number" || kind === "character") return readNumber(cursor, token);
  if (kind === "word") return readWord(cursor, token);
  if (kind === "variable") {
    if (!cursor.variables.includes(text)) cursor.fail(token, `The variable ${text} is not defined`);
    return { kind: "variable", name: text };
  }
  if (text === "(") return cursor.nested(() => readPipeline(cursor, ")"));
  return cursor.fail(token, kind === "close" ? "A ( is never closed" : `Unexpected ${text}`);
}

function readWord({ functions, origin }: Cursor, { text: name, at }: Token): Operand {
  if (WORD_CONSTANTS.has(name)) return { kind: "constant", value: WORD_CONSTANTS.get(name) };
  if (Object.hasOwn(functions, name)) return { kind: "function", name, at };
  const message = `The function "${name}" is not defined.${didYouMean(name, Object.keys(functions))}`;
  throw new HlxError("template-unsupported", message, {
    file: origin.file,
    ...positionOf(origin.text, at),
    hint: "A template has Go's functions, Sprig's, and those of its own tool.",
  });
}

export function readString(cursor: Cursor, token: Token): string {
  if (token.kind !== "string") cursor.fail(token, `Expected a name in quotes, found ${token.text}`);
  return unquote(token.text) ?? cursor.fail(token, "This string has an escape that is not valid");
}

function readNumber(cursor: Cursor, token: Token): Constant {
  const exact = token.kind === "character" ? codeOf(token.text) : parsePrefixedInteger(token.text);
  if (exact !== undefined) return { kind: "constant", value: fitsInt64(exact) ? exact : undefined, exact };
  const value = /[.eE]/.test(token.text) ? parseFloat64(token.text.replace(/(?<=\d)_(?=\d)/g, "")) : undefined;
  return { kind: "constant", value: value ?? cursor.fail(token, `${token.text} is not a number that hlx can read`) };
}

function codeOf(literal: string): bigint | undefined {
  const [character, extra] = unquote(literal) ?? "";
  const code = extra === undefined ? character?.codePointAt(0) : undefined;
  if (code === undefined) return undefined;
  return BigInt(character?.isWellFormed() ? code : code & 0xff);
}
