import type { TemplateFile } from "../rendered.ts";
import type { Branch, Node, Template } from "./ast.ts";
import type { Functions } from "./function.ts";
import type { Token } from "./lex.ts";
import { Cursor, readPipeline, readString } from "./parse-pipeline.ts";

export interface ParsedFile {
  main: Template;
  defined: Map<string, Template>;
}

interface Parser {
  cursor: Cursor;
  defined: Map<string, Template>;
  /** How many `range` bodies enclose this point. */
  loops: number;
}

/** Parses Go's text/template. As in Go, a function that is not among `functions` is an error already here. */
export function parseTemplate(origin: TemplateFile, functions: Functions): ParsedFile {
  const parser: Parser = { cursor: new Cursor(origin, functions), defined: new Map(), loops: 0 };
  const { cursor } = parser;
  const nodes = readNodes(parser, true);
  if (cursor.peek().kind !== "end") cursor.fail(cursor.peek(), `This ${cursor.peek(1).text} closes nothing`);
  return { main: { origin, nodes }, defined: parser.defined };
}

export function isBlank({ nodes }: Template): boolean {
  return nodes.every((node) => node.kind === "text" && node.text.trim() === "");
}

/** Reads up to an `end`, an `else` or the end of the file. */
function readNodes(parser: Parser, isTop = false): Node[] {
  const { cursor } = parser;
  const nodes: Node[] = [];
  while (cursor.peek().kind !== "end") {
    if (cursor.peek().kind === "open" && ["end", "else"].includes(cursor.peek(1).text)) break;
    const token = cursor.next();
    if (token.kind === "text") nodes.push({ kind: "text", at: token.at, text: token.text });
    else if (isTop && cursor.take("define")) readDefinition(parser, token);
    else nodes.push(readAction(parser, token));
  }
  return nodes;
}

function readAction(parser: Parser, open: Token): Node {
  const { cursor } = parser;
  const { at } = open;
  const word = cursor.peek().text;
  switch (word) {
    case "if":
    case "with":
    case "range":
      cursor.next();
      return cursor.nested(() => readBranch(parser, word, open));
    case "break":
    case "continue":
      cursor.next();
      cursor.expect("]]");
      return parser.loops > 0 ? { kind: word, at } : cursor.fail(open, `This ${word} is outside any range`);
    case "template": {
      cursor.next();
      const name = readString(cursor, cursor.next());
      return { kind: "template", at, name, pipeline: cursor.take("]]") ? undefined : readPipeline(cursor, "]]") };
    }
    case "block": {
      cursor.next();
      const name = readString(cursor, cursor.next());
      const pipeline = readPipeline(cursor, "]]");
      cursor.nested(() => readNamedBody(parser, name, open));
      return { kind: "template", at, name, pipeline };
    }
    case "define":
      return cursor.fail(open, "A define cannot be inside another action");
    default:
      return { kind: "action", at, pipeline: readPipeline(cursor, "]]") };
  }
}

function readBranch(parser: Parser, kind: Branch["kind"], open: Token): Branch {
  const { cursor } = parser;
  const declared = cursor.variables.length;
  const pipeline = readPipeline(cursor, "]]", kind === "range");
  if (kind === "range") parser.loops++;
  const body = readNodes(parser);
  if (kind === "range") parser.loops--;

  let otherwise: Node[] = [];
  let isChained = false;
  if (cursor.peek(1).text === "else") {
    const elseOpen = cursor.next();
    cursor.next();
    // `else if` opens a branch of its own, whose `end` closes this one too.
    isChained = kind !== "range" && cursor.take(kind);
    if (!isChained) cursor.expect("]]");
    otherwise = isChained ? [cursor.nested(() => readBranch(parser, kind, elseOpen))] : readNodes(parser);
  }
  if (!isChained) readEnd(cursor, kind, open);
  cursor.variables.length = declared;
  return { kind, at: open.at, pipeline, body, otherwise };
}

function readEnd(cursor: Cursor, what: string, open: Token): void {
  if (cursor.next().kind === "end") cursor.fail(open, `This ${what} has no end`);
  cursor.expect("end");
  cursor.expect("]]");
}

function readDefinition(parser: Parser, open: Token): void {
  const name = readString(parser.cursor, parser.cursor.next());
  parser.cursor.expect("]]");
  readNamedBody(parser, name, open);
}

/** A named template sees none of the variables and loops around it. */
function readNamedBody({ cursor, defined }: Parser, name: string, open: Token): void {
  const outer = cursor.variables;
  cursor.variables = ["$"];
  const template = { origin: cursor.origin, nodes: readNodes({ cursor, defined, loops: 0 }) };
  cursor.variables = outer;
  readEnd(cursor, "definition", open);

  const earlier = defined.get(name);
  if (!earlier || isBlank(earlier)) defined.set(name, template);
  else if (!isBlank(template)) cursor.fail(open, `The template "${name}" is defined twice`);
}
