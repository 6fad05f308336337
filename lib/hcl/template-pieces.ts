import type { Expression, LoopHead, Span } from "./ast.ts";
import type { Scanner } from "./scanner.ts";
import { normalize, trimStart } from "./text.ts";

export interface TextPiece extends Span {
  kind: "text";
  value: string;
}

/** A template as it is first read: flat, because stripping and unindenting ignore how directives nest. */
export type Piece =
  | TextPiece
  | ({ start: number; stripsNext: boolean } & (
      | { kind: "value" | "if"; expression: Expression }
      | { kind: "for"; head: LoopHead }
      | { kind: "else" | "endif" | "endfor" }
    ));

interface Cursor {
  scanner: Scanner;
  pieces: Piece[];
  index: number;
}

/** Removes the indentation that the lines of a `<<-` heredoc share. Blank lines neither count nor change. */
export function unindent(pieces: Piece[]): void {
  const lineStarts: TextPiece[] = [];
  let indent = Number.POSITIVE_INFINITY;
  let startsLine = true;
  for (const piece of pieces) {
    if (piece.kind !== "text") {
      if (startsLine) return;
      continue;
    }
    const endsLine = piece.value.endsWith("\n");
    if (startsLine) {
      const content = trimStart(piece.value);
      if (content !== "" || !endsLine) {
        indent = Math.min(indent, piece.value.length - content.length);
        lineStarts.push(piece);
      }
    }
    startsLine = endsLine;
  }
  for (const piece of lineStarts) piece.value = piece.value.slice(indent);
}

/** Builds the expression of a template from its pieces, nesting what lies between directives. */
export function assemble(scanner: Scanner, pieces: Piece[], start: number, end: number): Expression {
  const first = pieces[0];
  if (pieces.length === 1 && first?.kind === "value") return { kind: "group", start, end, inner: first.expression };
  const cursor: Cursor = { scanner, pieces, index: 0 };
  const template = readRun(cursor, start);
  const stray = pieces[cursor.index];
  if (stray) scanner.fail(`This ${stray.kind} closes nothing`, stray.start);
  template.end = end;
  return template;
}

/** Reads up to the next closing directive. */
function readRun(cursor: Cursor, start: number): Expression {
  const parts: Expression[] = [];
  for (let piece = cursor.pieces[cursor.index]; piece; piece = cursor.pieces[cursor.index]) {
    if (piece.kind === "text") {
      parts.push(readText(cursor, piece.start));
    } else if (piece.kind === "value") {
      parts.push(piece.expression);
      cursor.index++;
    } else if (piece.kind === "if") {
      parts.push(readIf(cursor, piece.expression, piece.start));
    } else if (piece.kind === "for") {
      parts.push(readFor(cursor, piece.head, piece.start));
    } else {
      break;
    }
  }
  const last = parts[parts.length - 1];
  if (!last) return { kind: "literal", start, end: start, value: "" };
  if (parts.length === 1 && last.kind === "literal" && typeof last.value === "string") {
    return { kind: "literal", start, end: last.end, value: last.value };
  }
  return { kind: "template", start, end: last.end, parts };
}

function readText(cursor: Cursor, start: number): Expression {
  let value = "";
  let end = start;
  for (let piece = cursor.pieces[cursor.index]; piece?.kind === "text"; piece = cursor.pieces[++cursor.index]) {
    value += piece.value;
    end = piece.end;
  }
  return { kind: "literal", start, end, value: normalize(value) };
}

function readIf(cursor: Cursor, condition: Expression, start: number): Expression {
  const whenTrue = readBranch(cursor, condition.end);
  const whenFalse: Expression =
    cursor.pieces[cursor.index]?.kind === "else"
      ? readBranch(cursor, whenTrue.end)
      : { kind: "literal", start, end: start, value: "" };
  return { kind: "conditional", start, end: close(cursor, "endif", start), condition, whenTrue, whenFalse };
}

function readFor(cursor: Cursor, head: LoopHead, start: number): Expression {
  const value = readBranch(cursor, head.collection.end);
  const end = close(cursor, "endfor", start);
  return { kind: "loop", start, end, ...head, result: "text", key: undefined, value, filter: undefined };
}

function readBranch(cursor: Cursor, start: number): Expression {
  cursor.index++;
  cursor.scanner.enter();
  const branch = readRun(cursor, start);
  cursor.scanner.leave();
  return branch;
}

function close(cursor: Cursor, kind: "endif" | "endfor", open: number): number {
  const piece = cursor.pieces[cursor.index++];
  return piece?.kind === kind ? piece.start : cursor.scanner.fail(`This directive has no ${kind}`, open);
}
