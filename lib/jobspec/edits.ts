import type { Span } from "../hcl/ast.ts";

export interface Edit extends Span {
  text: string;
}

/** The edits must not overlap. Those at one offset apply in the order given. */
export function applyEdits(text: string, edits: Edit[]): string {
  let result = "";
  let at = 0;
  for (const edit of edits.sort((left, right) => left.start - right.start)) {
    result += text.slice(at, edit.start) + edit.text;
    at = edit.end;
  }
  return result + text.slice(at);
}

/** The line breaks between two offsets. An edit puts them back, so that Nomad's errors name the user's lines. */
export function lineBreaks(text: string, start: number, end: number): string {
  return text.slice(start, end).replace(/[^\n]+/g, "");
}
