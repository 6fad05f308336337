import type { Expression, LoopHead, Template } from "./ast.ts";
import { readPlainHeredoc } from "./plain-heredoc.ts";
import { Char, type Scanner } from "./scanner.ts";
import { assemble, type Piece, type TextPiece, unindent } from "./template-pieces.ts";
import { trimEnd, trimStart } from "./text.ts";

/** Passed in, because expressions and templates contain each other. */
type ReadExpression = (scanner: Scanner) => Expression;

const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\" };
const UNICODE_ESCAPE = /u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}/y;
/** Printable ASCII with no backslash or opening brace. */
const PLAIN_STRING = /"[ !#-[\]-z|-~]*"/y;
/** Its text is printable ASCII with no quote, sign or backslash. */
const SIMPLE_TEMPLATE = /"([ !#&-[\]-~]*)\$\{(var|local)\.([A-Za-z_][\w-]*)\}([ !#&-[\]-~]*)"/y;
/** Up to the next sign, or through the end of the line. */
const BARE_TEXT = /[^$%\n]*\n?/y;

export function readQuoted(scanner: Scanner, readExpression: ReadExpression): Expression {
  const start = scanner.at;
  const value = readPlainString(scanner);
  if (value !== undefined) return { kind: "literal", start, end: scanner.at, value };

  const simple = readSimpleTemplate(scanner);
  if (simple) return simple;

  const pieces: Piece[] = [];
  scanner.at++;
  while (scanner.text.charCodeAt(scanner.at) !== Char.Quote) {
    if (atSequence(scanner)) readSequence(scanner, pieces, readExpression);
    else addText(pieces, readSign(scanner) ?? readQuotedText(scanner, start));
  }
  return assemble(scanner, pieces, start, ++scanner.at);
}

export function readLabel(scanner: Scanner): string {
  const start = scanner.at;
  let label = readPlainString(scanner);
  if (label !== undefined) return label;

  label = "";
  scanner.at++;
  while (scanner.text.charCodeAt(scanner.at) !== Char.Quote) {
    if (atSequence(scanner)) scanner.fail("A block's label cannot hold an interpolation");
    label += (readSign(scanner) ?? readQuotedText(scanner, start)).value;
  }
  scanner.at++;
  return label;
}

export function readHeredoc(scanner: Scanner, readExpression: ReadExpression): Expression {
  const { text, at: start } = scanner;
  if (!text.startsWith("<<", start)) scanner.fail("Expected a value");
  const isIndented = text.charCodeAt(start + 2) === Char.Minus;
  scanner.at += isIndented ? 3 : 2;
  const marker = scanner.name();
  if (text.charCodeAt(scanner.at) === Char.Return) scanner.at++;
  if (marker === "" || text.charCodeAt(scanner.at++) !== Char.Newline) {
    scanner.fail(
      "A heredoc starts with <<NAME and then a new line; remove all that follows the name, spaces too",
      start,
    );
  }
  scanner.line++;
  const plain = readPlainHeredoc(scanner, marker, isIndented);
  if (plain !== undefined) return { kind: "literal", start, end: scanner.at, value: plain };

  const pieces: Piece[] = [];
  for (;;) {
    if (atSequence(scanner)) {
      readSequence(scanner, pieces, readExpression);
      continue;
    }
    const piece = readSign(scanner) ?? readHeredocText(scanner, start);
    if (piece.value.endsWith("\n")) {
      const isWholeLine = text.charCodeAt(piece.start - 1) === Char.Newline;
      if (isWholeLine && trimEnd(trimStart(piece.value)) === marker) break;
      scanner.line++;
    }
    addText(pieces, piece);
  }
  // The newline after the closing marker also ends the argument, so it is left for the caller.
  scanner.at -= text.charCodeAt(scanner.at - 2) === Char.Return ? 2 : 1;
  if (isIndented) unindent(pieces);
  return assemble(scanner, pieces, start, scanner.at);
}

/** Reads to the end of the text, which is a template with no quotes or markers around it. */
export function readBareTemplate(scanner: Scanner, readExpression: ReadExpression): Expression {
  const { text } = scanner;
  const pieces: Piece[] = [];
  while (scanner.at < text.length) {
    if (atSequence(scanner)) readSequence(scanner, pieces, readExpression);
    else addText(pieces, readSign(scanner) ?? readBareText(scanner));
  }
  return assemble(scanner, pieces, 0, text.length);
}

function readBareText(scanner: Scanner): TextPiece {
  const { text, at: start } = scanner;
  BARE_TEXT.lastIndex = start;
  const value = BARE_TEXT.exec(text)?.[0] ?? "";
  scanner.at += value.length;
  return { kind: "text", start, end: scanner.at, value };
}

/** Reads `k, v in collection`, after the word `for`. */
export function readLoopHead(scanner: Scanner, readExpression: ReadExpression): LoopHead {
  const first = scanner.expectName("Expected a name after for");
  const second = scanner.take(Char.Comma) ? scanner.expectName("Expected a name after the comma") : undefined;
  if (!scanner.takeKeyword("in")) scanner.fail("Expected the word in");
  const collection = readExpression(scanner);
  if (second === undefined) return { keyName: undefined, valueName: first, collection };
  return { keyName: first, valueName: second, collection };
}

/** Nearly every string is ASCII with no escape or interpolation, and is just a slice of the source. */
function readPlainString(scanner: Scanner): string | undefined {
  const start = scanner.at;
  PLAIN_STRING.lastIndex = start;
  if (!PLAIN_STRING.test(scanner.text)) return undefined;
  scanner.at = PLAIN_STRING.lastIndex;
  return scanner.text.slice(start + 1, scanner.at - 1);
}

/** Most other strings are plain text around one reference, as in `"https://${var.host}/api"`. */
function readSimpleTemplate(scanner: Scanner): Template | undefined {
  const start = scanner.at;
  SIMPLE_TEMPLATE.lastIndex = start;
  const match = SIMPLE_TEMPLATE.exec(scanner.text);
  if (!match) return undefined;
  const before = match[1] as string;
  const root = match[2] as string;
  const member = match[3] as string;
  const after = match[4] as string;
  if (before === "" && after === "") return undefined;

  const rootAt = start + 1 + before.length + "${".length;
  const dotAt = rootAt + root.length;
  const closeAt = dotAt + 1 + member.length;
  const subject: Expression = { kind: "variable", start: rootAt, end: dotAt, name: root };
  const key: Expression = { kind: "literal", start: dotAt + 1, end: closeAt, value: member };
  const end = SIMPLE_TEMPLATE.lastIndex;
  const parts: Expression[] = [];
  if (before !== "") parts.push({ kind: "literal", start: start + 1, end: start + 1 + before.length, value: before });
  parts.push({
    kind: "traversal",
    start: rootAt,
    end: closeAt,
    subject,
    steps: [{ kind: "index", key, end: closeAt }],
  });
  if (after !== "") parts.push({ kind: "literal", start: closeAt + 1, end: end - 1, value: after });
  scanner.at = end;
  return { kind: "template", start, end, parts };
}

/** Whether the cursor is at `${` or `%{`, which HCL calls a template sequence. */
function atSequence({ text, at }: Scanner): boolean {
  const code = text.charCodeAt(at);
  return (code === Char.Dollar || code === Char.Percent) && text.charCodeAt(at + 1) === Char.OpenBrace;
}

/** Reads a `$` or `%` that opens nothing. Doubled before a brace, it is an escape. */
function readSign(scanner: Scanner): TextPiece | undefined {
  const { text, at: start } = scanner;
  const code = text.charCodeAt(start);
  if (code !== Char.Dollar && code !== Char.Percent) return undefined;
  const isEscape = text.charCodeAt(start + 1) === code && text.charCodeAt(start + 2) === Char.OpenBrace;
  scanner.at += isEscape ? 3 : 1;
  return { kind: "text", start, end: scanner.at, value: text.slice(isEscape ? start + 1 : start, scanner.at) };
}

function readQuotedText(scanner: Scanner, open: number): TextPiece {
  const { text, at: start } = scanner;
  let value = "";
  let from = start;
  for (;;) {
    const code = text.charCodeAt(scanner.at);
    if (code === Char.Quote || code === Char.Dollar || code === Char.Percent) break;
    if (code === Char.Newline || code === Char.Return || scanner.at >= text.length) {
      scanner.fail(
        "This string is not closed on its line; add the closing quote, or use a heredoc for several lines",
        open,
      );
    }
    if (code === Char.Backslash) {
      value += text.slice(from, scanner.at) + readEscape(scanner);
      from = scanner.at;
    } else {
      scanner.at++;
    }
  }
  return { kind: "text", start, end: scanner.at, value: value + text.slice(from, scanner.at) };
}

function readEscape(scanner: Scanner): string {
  const { text, at: start } = scanner;
  const simple = ESCAPES[text.charAt(start + 1)];
  if (simple !== undefined) {
    scanner.at += 2;
    return simple;
  }
  UNICODE_ESCAPE.lastIndex = start + 1;
  if (!UNICODE_ESCAPE.test(text)) scanner.fail("This escape is not valid; double a backslash that stands for itself");
  const point = Number.parseInt(text.slice(start + 2, UNICODE_ESCAPE.lastIndex), 16);
  if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) scanner.fail("This escape is not a Unicode character");
  scanner.at = UNICODE_ESCAPE.lastIndex;
  return String.fromCodePoint(point);
}

/** Reads up to the next sign, or through the end of the line. */
function readHeredocText(scanner: Scanner, open: number): TextPiece {
  const { text, at: start } = scanner;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    // Every character that matters below has a lower code.
    if (code > Char.Percent) continue;
    if (code === Char.Newline || code === Char.Dollar || code === Char.Percent) {
      scanner.at = code === Char.Newline ? at + 1 : at;
      return { kind: "text", start, end: scanner.at, value: text.slice(start, scanner.at) };
    }
    if (code === Char.Return && text.charCodeAt(at + 1) !== Char.Newline) {
      scanner.fail("A carriage return must be followed by a line feed", at);
    }
  }
  return scanner.fail("This heredoc is never closed: its marker needs a line of its own", open);
}

/** A `~` strips only the one piece beside it, so in a heredoc it never reaches past a line. */
function addText(pieces: Piece[], piece: TextPiece): void {
  const previous = pieces[pieces.length - 1];
  if (previous && previous.kind !== "text" && previous.stripsNext) piece.value = trimStart(piece.value);
  pieces.push(piece);
}

function readSequence(scanner: Scanner, pieces: Piece[], readExpression: ReadExpression): void {
  const { text, at: start, multiline: outer } = scanner;
  scanner.at += 2;
  if (text.charCodeAt(scanner.at) === Char.Tilde) {
    scanner.at++;
    const previous = pieces[pieces.length - 1];
    if (previous?.kind === "text") previous.value = trimEnd(previous.value);
  }
  scanner.multiline = true;
  const piece: Piece =
    text.charCodeAt(start) === Char.Dollar
      ? { kind: "value", start, stripsNext: false, expression: readExpression(scanner) }
      : readDirective(scanner, start, readExpression);
  piece.stripsNext = scanner.takeText("~}");
  if (!piece.stripsNext) {
    scanner.expect(Char.CloseBrace, "Expected } to close the interpolation; write $${ for a literal ${ in text");
  }
  scanner.multiline = outer;
  pieces.push(piece);
}

function readDirective(scanner: Scanner, start: number, readExpression: ReadExpression): Exclude<Piece, TextPiece> {
  scanner.peek();
  const kind = scanner.name();
  switch (kind) {
    case "if":
      return { kind, start, stripsNext: false, expression: readExpression(scanner) };
    case "for":
      return { kind, start, stripsNext: false, head: readLoopHead(scanner, readExpression) };
    case "else":
    case "endif":
    case "endfor":
      return { kind, start, stripsNext: false };
    default:
      return scanner.fail("Expected if, else, endif, for or endfor; write %%{ for a literal %{ in text", start);
  }
}
