import type { Data } from "../core/data.ts";
import { readHeredoc, readNumber, readString } from "./hcl1-literals.ts";
import { Char, isDigit, Scanner } from "./scanner.ts";
import { emptyTree, type Tree } from "./tree.ts";

const WORD = /[\p{L}_][\p{L}\p{Nd}_.-]*/uy;

/** A value before it is known whether its objects are blocks or data. */
type Node = boolean | number | string | Node[] | Tree;

/** Parses HCL1, in which Nomad reads volumes, variables, namespaces and policies. It has no expressions. */
export function parseHcl1(text: string): Tree {
  const scanner = new Scanner(text.replaceAll("\r\n", "\n"));
  scanner.multiline = true;
  const root = emptyTree("", [], 1);
  while (scanner.peek() !== Char.End) readItem(scanner, root);
  return root;
}

function readItem(scanner: Scanner, parent: Tree): void {
  const line = scanner.line;
  const name = readKey(scanner, "Expected a key");
  if (scanner.take(Char.Equals)) {
    assign(parent, name, line, readValue(scanner));
  } else {
    const labels: string[] = [];
    while (scanner.peek() !== Char.OpenBrace) {
      labels.push(readKey(scanner, `Expected ${labels.length ? "" : "= and a value, or "}{ to open a block`));
    }
    parent.blocks.push(readObject(scanner, emptyTree(name, labels, line)));
  }
  scanner.take(Char.Comma);
}

function assign(parent: Tree, name: string, line: number, value: Node): void {
  if (isTree(value)) {
    parent.blocks.push({ ...value, type: name, line });
  } else if (Array.isArray(value) && value.length > 0 && value.every(isTree)) {
    for (const block of value) parent.blocks.push({ ...block, type: name });
  } else {
    // When a key repeats, HCL1 joins lists and otherwise keeps the last value.
    const earlier = parent.attributes[name];
    const data = toData(value);
    if (Array.isArray(earlier) && Array.isArray(data)) for (const item of data) earlier.push(item);
    else parent.attributes[name] = data;
    parent.lines[name] = line;
  }
}

function isTree(node: Node): node is Tree {
  return typeof node === "object" && !Array.isArray(node);
}

/** Objects reach here only from a list that also holds something else. */
function toData(node: Node): Data {
  if (Array.isArray(node)) return node.map(toData);
  if (!isTree(node)) return node;
  const record: Record<string, Data> = Object.assign(Object.create(null), node.attributes);
  for (const block of node.blocks) {
    record[block.type] = block.labels.reduceRight<Data>((inner, label = "") => ({ [label]: inner }), toData(block));
  }
  return record;
}

function readKey(scanner: Scanner, message: string): string {
  return scanner.peek() === Char.Quote ? readString(scanner) : (readWord(scanner) ?? scanner.fail(message));
}

function readWord(scanner: Scanner): string | undefined {
  WORD.lastIndex = scanner.at;
  const word = WORD.exec(scanner.text)?.[0];
  scanner.at += word?.length ?? 0;
  return word;
}

function readValue(scanner: Scanner): Node {
  const code = scanner.peek();
  if (code === Char.Quote) return readString(scanner);
  if (code === Char.Less) return readHeredoc(scanner);
  if (code === Char.OpenBrace) return readObject(scanner, emptyTree("", [], scanner.line));
  if (code === Char.OpenBracket) return readList(scanner);
  if (isDigit(code) || code === Char.Minus || code === Char.Dot) return readNumber(scanner);
  const start = scanner.at;
  const word = readWord(scanner);
  if (word === "true" || word === "false") return word === "true";
  return scanner.fail(
    "Expected a string, number, bool, list or object; put text in quotes, as this file cannot use expressions",
    start,
  );
}

function readObject(scanner: Scanner, tree: Tree): Tree {
  scanner.enter();
  const open = scanner.at++;
  while (!scanner.take(Char.CloseBrace)) {
    if (scanner.peek() === Char.End)
      scanner.fail("This block is never closed; add the missing } to it or to a block inside it", open);
    readItem(scanner, tree);
  }
  scanner.leave();
  return tree;
}

function readList(scanner: Scanner): Node[] {
  scanner.enter();
  scanner.at++;
  const items: Node[] = [];
  while (!scanner.take(Char.CloseBracket)) {
    if (scanner.take(Char.Comma)) continue;
    items.push(readValue(scanner));
    if (scanner.peek() !== Char.CloseBracket) scanner.expect(Char.Comma, "Expected a comma, or ] to close the list");
  }
  scanner.leave();
  return items;
}
