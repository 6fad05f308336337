import type { Attribute, Chain, Conditional, Expression, Loop, ObjectConstructor, Step, Variable } from "./ast.ts";
import { evaluateCall } from "./call.ts";
import { asBool, asString, convert } from "./convert.ts";
import type { Evaluation, Scope } from "./evaluation.ts";
import { Fault, invalid } from "./fault.ts";
import { applyBinary, applyUnary, index, iterate } from "./operators.ts";
import { concatenateWithHoles } from "./partial.ts";
import { normalize } from "./text.ts";
import { typeOf, unify } from "./types.ts";
import { checkLength, Mapping, Sequence, UNSET, Unknown, type Value, weightOf } from "./value.ts";

/** Above the parser's limit, since one named value can lead to another. */
const MAX_DEPTH = 1200;
const ITERATION_COST = 8;
const NO_STEPS: Step[] = [];

export function evaluateAttribute(run: Evaluation, attribute: Attribute, scope: Scope | undefined): Value {
  run.source = attribute.source;
  const value = evaluate(run, attribute.expression, scope);
  if (run.tainted) run.observer?.onSecretRead(attribute);
  return value;
}

export function evaluate(run: Evaluation, expression: Expression, scope: Scope | undefined): Value {
  if (expression.kind === "literal") return expression.value;
  try {
    descend(run);
    return dispatch(run, expression, scope);
  } catch (error) {
    return run.recover(error, expression);
  } finally {
    run.depth--;
  }
}

function descend(run: Evaluation): void {
  if (++run.depth > MAX_DEPTH) throw new Fault("limit", `Expressions and references nest more than ${MAX_DEPTH} deep`);
  run.charge(1);
}

function dispatch(run: Evaluation, expression: Expression, scope: Scope | undefined): Value {
  switch (expression.kind) {
    case "literal":
      return expression.value;
    case "group":
      return evaluate(run, expression.inner, scope);
    case "variable":
      return evaluateReference(run, expression, NO_STEPS, scope);
    case "traversal": {
      const { subject, steps } = expression;
      if (subject.kind === "variable") return evaluateReference(run, subject, steps, scope);
      return traverse(run, evaluate(run, subject, scope), steps, 0, steps.length, scope);
    }
    case "template":
      return concatenate(run, evaluateAll(run, expression.parts, scope));
    case "tuple":
      return new Sequence(evaluateAll(run, expression.items, scope));
    case "object":
      return evaluateObject(run, expression, scope);
    case "unary":
      return applyUnary(expression.operator, evaluate(run, expression.operand, scope));
    case "chain":
      return evaluateChain(run, expression, scope);
    case "conditional":
      return evaluateConditional(run, expression, scope);
    case "loop":
      return evaluateLoop(run, expression, scope);
    case "call":
      return evaluateCall(run, expression, (argument) => evaluate(run, argument, scope));
  }
}

function evaluateAll(run: Evaluation, expressions: Expression[], scope: Scope | undefined): Value[] {
  run.charge(expressions.length);
  return expressions.map((expression) => evaluate(run, expression, scope));
}

function evaluateReference(run: Evaluation, root: Variable, steps: Step[], scope: Scope | undefined): Value {
  for (let bound = scope; bound; bound = bound.outer) {
    if (bound.name !== root.name) continue;
    if (bound.secret) run.tainted = true;
    return traverse(run, bound.value, steps, 0, steps.length, scope);
  }
  const globals = run.globals ?? invalid("References are not allowed here; is a string missing its quotes?");
  const members = globals.members(root.name);
  if (!members) {
    // Not a root that HCL defines, as in `${attr.kernel.name}`. Its literal steps are part of the reference.
    let fixed = 0;
    while (literalKey(steps[fixed]) !== undefined) fixed++;
    const text = globals.fallback({ start: root.start, end: steps[fixed - 1]?.end ?? root.end });
    return traverse(run, text, steps, fixed, steps.length, scope);
  }
  const name = literalKey(steps[0]);
  if (typeof name === "string") {
    const member = globals.member(root.name, name);
    if (member === undefined) invalid(`This ${root.name} is not declared`);
    return traverse(run, member, steps, 1, steps.length, scope);
  }
  const whole = new Map(Array.from(members, (key) => [key, globals.member(root.name, key) ?? null]));
  run.charge(whole.size);
  return traverse(run, new Mapping(whole), steps, 0, steps.length, scope);
}

function literalKey(step: Step | undefined): Value | undefined {
  return step?.kind === "index" && step.key.kind === "literal" ? step.key.value : undefined;
}

/** Applies the steps from `start` up to `end` to a value. */
function traverse(run: Evaluation, from: Value, steps: Step[], start: number, end: number, scope?: Scope): Value {
  let value = from;
  run.charge(end - start);
  for (let at = start; at < end; at++) {
    const step = steps[at];
    if (step?.kind === "index") {
      value = index(value, evaluate(run, step.key, scope));
    } else if (step) {
      const first = at + 1;
      const last = Math.min(first + step.reach, end);
      value = splat(run, value, (item) => traverse(run, item, steps, first, last, scope));
      at = last - 1;
    }
  }
  return value;
}

function splat(run: Evaluation, subject: Value, each: (item: Value) => Value): Value {
  try {
    descend(run);
    if (subject instanceof Unknown) return run.speculate(subject, () => each(subject));
    if (!(subject instanceof Sequence)) return new Sequence(subject === null ? [] : [each(subject)]);
    run.charge(subject.items.length);
    const items = subject.items.map(each);
    return subject.kind === "tuple" ? new Sequence(items) : new Sequence(items, "list", typeOf(items[0] ?? null));
  } finally {
    run.depth--;
  }
}

function concatenate(run: Evaluation, parts: Value[]): Value {
  let text = "";
  for (let at = 0; at < parts.length; at++) {
    const part = parts[at] as Value;
    if (part instanceof Unknown) return run.settings.keepsKnownParts ? concatenateKnown(run, parts, part) : part;
    text += asString(part);
    checkLength(text.length);
  }
  run.charge(weightOf(text));
  return normalize(text);
}

function concatenateKnown(run: Evaluation, parts: Value[], unknown: Unknown): Value {
  const partial = concatenateWithHoles(parts, unknown);
  run.charge(weightOf(partial.text));
  return partial;
}

function evaluateObject(run: Evaluation, { entries }: ObjectConstructor, scope: Scope | undefined): Value {
  run.charge(entries.length * 2);
  const pairs = entries.map(({ key, value }) => [evaluate(run, key, scope), evaluate(run, value, scope)] as const);
  const members = new Map<string, Value>();
  for (const [key, value] of pairs) {
    if (key instanceof Unknown && run.settings.keepsKnownParts) continue;
    if (key instanceof Unknown) return key;
    members.set(asString(key), value);
  }
  return new Mapping(members);
}

function evaluateChain(run: Evaluation, chain: Chain, scope: Scope | undefined): Value {
  const mark = run.failures.length;
  let value = evaluate(run, chain.first, scope);
  for (const { operator, operand } of chain.rest) {
    const right = evaluate(run, operand, scope);
    const decisive = operator === "||";
    if (run.settings.shortCircuits && (decisive || operator === "&&") && (value === decisive || right === decisive)) {
      const fatal = run.failures.splice(mark).filter(({ kind }) => kind !== "plain");
      run.failures.push(...fatal);
      value = decisive;
      continue;
    }
    try {
      run.charge(Math.min(weightOf(value), weightOf(right)));
      value = applyBinary(operator, value, right);
    } catch (error) {
      value = run.recover(error, operand);
    }
  }
  return value;
}

function evaluateCondition(run: Evaluation, condition: Expression, scope: Scope | undefined): boolean | Unknown {
  const value = evaluate(run, condition, scope);
  try {
    return value instanceof Unknown ? value : asBool(value);
  } catch (error) {
    return run.recover(error, condition);
  }
}

function evaluateConditional(run: Evaluation, conditional: Conditional, scope: Scope | undefined): Value {
  const { whenTrue, whenFalse } = conditional;
  const condition = evaluateCondition(run, conditional.condition, scope);
  if (condition instanceof Unknown) {
    run.speculate(condition, () => evaluateAll(run, [whenTrue, whenFalse], scope));
    return condition;
  }
  const value = evaluate(run, condition ? whenTrue : whenFalse, scope);

  // The other branch decides the result's type, but its errors and secrets do not count.
  const { untaken, tainted } = run;
  const mark = run.failures.length;
  run.untaken = true;
  const otherBranch = condition ? whenFalse : whenTrue;
  const other = evaluate(run, otherBranch, scope);
  run.failures.length = mark;
  run.untaken = untaken;
  run.tainted = tainted;

  if (typeof value !== "string") run.charge(weightOf(value));
  if (typeof other !== "string") run.charge(weightOf(other));
  return convert(value, unify([typeOf(value), otherBranch.kind === "template" ? "string" : typeOf(other)]));
}

function evaluateLoop(run: Evaluation, loop: Loop, scope: Scope | undefined): Value {
  const wasTainted = run.tainted;
  run.tainted = false;
  const collection = evaluate(run, loop.collection, scope);
  const secret = run.tainted;
  run.tainted ||= wasTainted;

  const bind = (key: Value, value: Value): Scope => {
    const outer = loop.keyName === undefined ? scope : { name: loop.keyName, value: key, secret, outer: scope };
    return { name: loop.valueName, value, secret, outer };
  };
  const speculate = (unknown: Unknown, inner: Scope, parts: (Expression | undefined)[]): Unknown => {
    for (const part of parts) if (part) run.speculate(unknown, () => evaluate(run, part, inner));
    return unknown;
  };

  if (collection instanceof Unknown) {
    return speculate(collection, bind(collection, collection), [loop.filter, loop.key, loop.value]);
  }
  const elements = iterate(collection);
  run.charge(elements.length * ITERATION_COST);
  // HCL tries the filter once before the first element, even if there is none.
  if (elements.length === 0 && loop.filter) evaluate(run, loop.filter, bind(UNSET, UNSET));

  const keys: Value[] = [];
  const values: Value[] = [];
  let unknown: Unknown | undefined;
  for (const [key, value] of elements) {
    const inner = bind(key, value);
    const isKept = loop.filter ? evaluateCondition(run, loop.filter, inner) : true;
    if (isKept instanceof Unknown) {
      unknown = speculate(isKept, inner, [loop.key, loop.value]);
    } else if (isKept) {
      if (loop.key) keys.push(evaluate(run, loop.key, inner));
      values.push(evaluate(run, loop.value, inner));
    }
  }
  if (unknown) return unknown;
  if (loop.result === "text") return concatenate(run, values);
  return loop.result === "tuple" ? new Sequence(values) : objectFromLoop(run, keys, values, loop.result === "groups");
}

/** The object that a `for` expression in braces builds. */
function objectFromLoop(run: Evaluation, keys: Value[], values: Value[], isGrouped: boolean): Value {
  const groups = new Map<string, Value[]>();
  for (const [at, key] of keys.entries()) {
    if (key instanceof Unknown && run.settings.keepsKnownParts) continue;
    if (key instanceof Unknown) return key;
    const group = groups.get(asString(key));
    if (!group) groups.set(asString(key), [values[at] ?? null]);
    else if (isGrouped) group.push(values[at] ?? null);
    else invalid("Two elements give the same key; put ... after the value to group them");
  }
  return new Mapping(
    new Map(Array.from(groups, ([key, group]) => [key, isGrouped ? new Sequence(group) : (group[0] ?? null)])),
  );
}
