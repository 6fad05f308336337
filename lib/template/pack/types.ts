// The types of a pack's variables. Unlike a job's, their objects may have `optional()` attributes.
import type { Expression } from "../../hcl/ast.ts";
import { evaluateConstant } from "../../hcl/document.ts";
import { readType } from "../../hcl/types.ts";
import { Mapping, Sequence, type Type, type Value } from "../../hcl/value.ts";

export function readPackType(expression: Expression): Type {
  return readType(withoutOptional(expression));
}

function withoutOptional(expression: Expression): Expression {
  if (expression.kind === "tuple") return { ...expression, items: expression.items.map(withoutOptional) };
  if (expression.kind === "object") {
    return {
      ...expression,
      entries: expression.entries.map(({ key, value }) => ({ key, value: withoutOptional(value) })),
    };
  }
  if (expression.kind !== "call") return expression;
  const [inner] = expression.args;
  if (expression.name === "optional" && inner) return withoutOptional(inner);
  return { ...expression, args: expression.args.map(withoutOptional) };
}

/** Gives each optional attribute that is absent or null its default, or null. `source` holds the type's expression. */
export function fillOptional(value: Value, type: Expression, source: string): Value {
  const [inner] = type.kind === "call" ? type.args : [];
  if (type.kind !== "call" || !inner) return value;
  const fill = (member: Value, memberType: Expression | undefined): Value =>
    memberType ? fillOptional(member, memberType, source) : member;

  if (type.name === "optional") {
    const [, initial] = type.args;
    return fill(value ?? (initial ? evaluateConstant(initial, source) : null), inner);
  }
  if (value instanceof Sequence) {
    const items = value.items.map((item, at) => fill(item, inner.kind === "tuple" ? inner.items[at] : inner));
    return new Sequence(items, value.kind, value.element);
  }
  if (!(value instanceof Mapping)) return value;
  if (inner.kind !== "object")
    return new Mapping(new Map(Array.from(value.entries, ([key, item]) => [key, fill(item, inner)])));

  const entries = new Map(value.entries);
  for (const { key, value: attribute } of inner.entries) {
    const name = String(key.kind === "literal" ? key.value : "");
    const isOptional = attribute.kind === "call" && attribute.name === "optional";
    if (isOptional || entries.has(name)) entries.set(name, fill(entries.get(name) ?? null, attribute));
  }
  return new Mapping(entries);
}
