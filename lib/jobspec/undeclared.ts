import { HlxError } from "../core/error.ts";
import { didYouMean } from "../core/words.ts";
import type { Body, Expression } from "../hcl/ast.ts";
import type { Failure } from "../hcl/fault.ts";
import { positionOf } from "../hcl/position.ts";
import { walkBody } from "../hcl/walk.ts";

/**
 * An error for each `var.NAME` that no block declares, at its first use. Only a reference that made the evaluation
 * fail counts: Nomad accepts one under `try`, or in a branch that is not taken.
 */
export function findUndeclaredInputs(text: string, body: Body, declared: string[], failures: Failure[]): HlxError[] {
  if (failures.length === 0) return [];
  const failedAt = new Set(failures.map(({ offset }) => offset));
  const errors = new Map<string, HlxError>();
  walkBody(body, (expression) => {
    const name = inputNamedBy(expression);
    if (name === undefined || declared.includes(name) || errors.has(name) || !failedAt.has(expression.start)) return;
    const message = `The job uses var.${name}, but declares no such variable.${didYouMean(name, declared)}`;
    const hint = `Correct the name, or add variable "${name}" {} to this file.`;
    errors.set(name, new HlxError("undeclared-input", message, { ...positionOf(text, expression.start), hint }));
  });
  return [...errors.values()];
}

function inputNamedBy(expression: Expression): string | undefined {
  if (expression.kind !== "traversal") return undefined;
  const { subject, steps } = expression;
  const [step] = steps;
  if (subject.kind !== "variable" || subject.name !== "var") return undefined;
  if (step?.kind !== "index" || step.key.kind !== "literal") return undefined;
  return typeof step.key.value === "string" ? step.key.value : undefined;
}
