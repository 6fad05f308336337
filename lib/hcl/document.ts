import type { Body, Expression } from "./ast.ts";
import { evaluate } from "./evaluate.ts";
import { Evaluation } from "./evaluation.ts";
import { fillTree } from "./expand.ts";
import type { FileHost } from "./files.ts";
import { emptyTree, type Tree } from "./tree.ts";
import type { Value } from "./value.ts";

/** Evaluates a whole file and throws its first error. What depends on an encrypted file is undefined. */
export function evaluateDocument(body: Body, files?: FileHost): Tree {
  const run = new Evaluation({ strict: true, functions: true, files });
  const tree = fillTree(run, emptyTree("", [], 1), body, undefined);
  run.finish();
  return tree;
}

/** Evaluates an expression from `source` that may use neither references nor functions. */
export function evaluateConstant(expression: Expression, source: string): Value {
  if (expression.kind === "literal") return expression.value;
  const run = new Evaluation({ strict: true, functions: false, files: undefined });
  run.source = source;
  const value = evaluate(run, expression, undefined);
  run.finish();
  return value;
}
