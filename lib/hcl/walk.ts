import type { Body, Expression } from "./ast.ts";

/** Visits an expression and all that it contains, outermost first. */
export function walkExpression(expression: Expression, visit: (expression: Expression) => void): void {
  visit(expression);
  for (const child of childrenOf(expression)) if (child) walkExpression(child, visit);
}

export function walkBody(body: Body, visit: (expression: Expression) => void): void {
  for (const attribute of body.attributes) walkExpression(attribute.expression, visit);
  for (const block of body.blocks) walkBody(block.body, visit);
}

export function childrenOf(expression: Expression): (Expression | undefined)[] {
  switch (expression.kind) {
    case "literal":
    case "variable":
      return [];
    case "template":
      return expression.parts;
    case "group":
      return [expression.inner];
    case "tuple":
      return expression.items;
    case "object":
      return expression.entries.flatMap(({ key, value }) => [key, value]);
    case "call":
      return expression.args;
    case "traversal":
      return [expression.subject, ...expression.steps.map((step) => (step.kind === "index" ? step.key : undefined))];
    case "unary":
      return [expression.operand];
    case "chain":
      return [expression.first, ...expression.rest.map(({ operand }) => operand)];
    case "conditional":
      return [expression.condition, expression.whenTrue, expression.whenFalse];
    case "loop":
      return [expression.collection, expression.key, expression.value, expression.filter];
  }
}
