import { type Attribute, type Block, type Body, type Expression, findAttribute } from "./ast.ts";
import { asItems, asString } from "./convert.ts";
import { evaluateAttribute } from "./evaluate.ts";
import type { Evaluation, Scope } from "./evaluation.ts";
import { iterate } from "./operators.ts";
import { emptyTree, type Tree } from "./tree.ts";
import { collectLeaves, Mapping, toData, Unknown, type Value, weightOf } from "./value.ts";

const BLOCK_COST = 30;

/** Evaluates `body` into `tree`, with `dynamic` blocks replaced by the blocks they generate. */
export function fillTree(run: Evaluation, tree: Tree, body: Body, scope: Scope | undefined): Tree {
  const { attributes, blocks } = body;
  for (let at = 0; at < attributes.length; at++) {
    const attribute = attributes[at] as Attribute;
    const { name, expression } = attribute;
    const isLiteral = expression.kind === "literal";
    const value = isLiteral ? expression.value : evaluateAndNoteSecrets(run, attribute, scope);
    run.observer?.onValue(tree, name, value, !isLiteral && run.tainted);
    tree.attributes[name] = toData(value);
    tree.lines[name] = attribute.line;
  }
  for (let at = 0; at < blocks.length; at++) {
    const block = blocks[at] as Block;
    if (block.type === "dynamic") expandDynamic(run, block, scope, tree.blocks);
    else tree.blocks.push(fillTree(run, emptyTree(block.type, block.labels, block.line), block.body, scope));
  }
  return tree;
}

function evaluateAndNoteSecrets(run: Evaluation, attribute: Attribute, scope: Scope | undefined): Value {
  run.tainted = false;
  const value = evaluateAttribute(run, attribute, scope);
  try {
    run.charge(weightOf(value));
  } catch (error) {
    run.recover(error, attribute.expression);
  }
  if (run.tainted) {
    const leaves = new Set<string>();
    collectLeaves(value, leaves);
    dropLiterals(attribute.expression, leaves);
    for (const leaf of leaves) run.secrets.add(leaf);
  }
  return value;
}

/** In `["--password", var.password]`, the part that is written in the file is no secret. */
function dropLiterals(expression: Expression, leaves: Set<string>): void {
  if (expression.kind === "literal" && expression.value !== null) leaves.delete(asString(expression.value));
  else if (expression.kind === "tuple") for (const item of expression.items) dropLiterals(item, leaves);
  else if (expression.kind === "object") for (const { value } of expression.entries) dropLiterals(value, leaves);
}

function expandDynamic(run: Evaluation, block: Block, scope: Scope | undefined, into: Tree[]): void {
  const [type] = block.labels;
  const forEach = findAttribute(block.body, "for_each");
  const content = block.body.blocks.find((inner) => inner.type === "content");
  if (type === undefined || !forEach || !content) {
    run.source = block.body.attributes[0]?.source ?? run.source;
    run.fail(block, "plain", "A dynamic block needs a label, for_each and content");
    return;
  }
  const iterator = findAttribute(block.body, "iterator")?.expression;
  const name = iterator?.kind === "variable" ? iterator.name : type;
  const labels = findAttribute(block.body, "labels");

  run.tainted = false;
  let collection = evaluateAttribute(run, forEach, scope);
  const secret = run.tainted;
  const cost = sizeOf(content.body);
  const generate = (key: Value, value: Value): void => {
    const element = new Mapping(new Map<string, Value>().set("key", key).set("value", value));
    const inner: Scope = { name, value: element, secret, outer: scope };
    const tree = emptyTree(type, labels ? evaluateLabels(run, labels, inner) : [], block.line);
    into.push(fillTree(run, tree, content.body, inner));
  };

  try {
    const elements = collection instanceof Unknown ? [] : iterate(collection);
    run.charge(elements.length * cost);
    for (const [key, value] of elements) generate(key, value);
  } catch (error) {
    collection = run.recover(error, forEach.expression);
  }
  const unknown = collection;
  // One block stands for however many there are, so that what it reads and refers to is still seen.
  if (unknown instanceof Unknown) run.speculate(unknown, () => generate(unknown, unknown));
}

function sizeOf({ attributes, blocks }: Body): number {
  return blocks.reduce((size, block) => size + sizeOf(block.body), BLOCK_COST + attributes.length * 4);
}

function evaluateLabels(run: Evaluation, labels: Attribute, scope: Scope): (string | undefined)[] {
  const value = evaluateAndNoteSecrets(run, labels, scope);
  if (value instanceof Unknown) return [undefined];
  try {
    return asItems(value).map((label) => (label instanceof Unknown ? undefined : asString(label)));
  } catch (error) {
    run.recover(error, labels.expression);
    return [undefined];
  }
}
