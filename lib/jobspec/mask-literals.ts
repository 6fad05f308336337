import { codeOf } from "../core/error.ts";
import type { Body, Expression } from "../hcl/ast.ts";
import { quote } from "../hcl/literal.ts";
import { parseExpression, parseHcl } from "../hcl/parse.ts";
import { childrenOf } from "../hcl/walk.ts";
import type { Masker } from "../secrets/mask.ts";
import { HIDDEN } from "../secrets/secret.ts";
import { applyEdits, type Edit } from "./edits.ts";

/** A quoted string or a heredoc: what opens it, its text, and what closes it. */
const STRING = /^(")(.*)(")$|^(<<[^\n]*\n)(.*)(\n[^\n]*)$/s;

/** Passes each string of a job through the masker, as a plan does with each value. The result is still valid HCL. */
export function maskLiterals(hcl: string, masker: Masker): string {
  const edits: Edit[] = [];
  const visitValue = (name: string, expression: Expression): void => {
    const { kind, start, end } = expression;
    const isText = kind === "literal" || kind === "template";
    const [open, text, close] = isText ? (STRING.exec(hcl.slice(start, end))?.slice(1).filter(isGiven) ?? []) : [];
    if (text !== undefined) {
      const masked = masker.field(name, text);
      if (masked !== text) edits.push({ start, end, text: orHidden(`${open}${masked}${close}`) });
    } else if (kind === "object") {
      for (const { key, value } of expression.entries)
        visitValue(key.kind === "literal" ? String(key.value) : "", value);
    } else {
      for (const child of childrenOf(expression)) if (child) visitValue(kind === "tuple" ? name : "", child);
    }
  };
  const visitBody = ({ attributes, blocks }: Body): void => {
    for (const { name, expression } of attributes) visitValue(name, expression);
    for (const { body } of blocks) visitBody(body);
  };
  visitBody(parseHcl(hcl));
  return applyEdits(hcl, edits);
}

function isGiven(text: string | undefined): boolean {
  return text !== undefined;
}

/** Hiding part of a string may cut an escape or an interpolation in two. */
function orHidden(written: string): string {
  try {
    parseExpression(`${written}\n`);
    return written;
  } catch (error) {
    if (codeOf(error) === "syntax") return quote(HIDDEN);
    throw error;
  }
}
