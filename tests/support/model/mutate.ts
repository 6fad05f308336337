// Random edits that know nothing of what a job may hold.
import { isRecord } from "../../../lib/core/data.ts";

/** Gives a whole number below a bound. */
export type Random = (bound: number) => number;

export interface Mutant {
  what: string;
  text: string;
}

function pick<T>(random: Random, items: T[]): T {
  return items[random(items.length)] as T;
}

function changed(value: unknown, random: Random): unknown {
  if (typeof value === "boolean") return !value;
  if (typeof value === "number") return pick(random, [value + 1, value * 2 + 2, 0]);
  const text = String(value);
  // A duration stays a duration.
  return /^\d+[smh]$/.test(text) ? `1${text}` : pick(random, [`${text}x`, `${text}x`, ""]);
}

/** Removes, repeats, moves or adds an item, in place. */
function editList<T>(items: T[], at: number, random: Random, variantOf: (item: T) => T): string {
  const item = items[at] as T;
  const how = pick(random, ["remove", "repeat", "move", "add"]);
  if (how === "remove" || how === "move") items.splice(at, 1);
  if (how !== "remove") items.splice(random(items.length + 1), 0, how === "add" ? variantOf(item) : item);
  return how;
}

interface Place {
  path: string;
  parent: Record<string, unknown> | unknown[];
  key: string;
  value: unknown;
}

function placesIn(parent: unknown, path = ""): Place[] {
  if (typeof parent !== "object" || parent === null) return [];
  return Object.entries(parent).flatMap(([key, value]) => {
    const place = { path: `${path}.${key}`, parent: parent as Place["parent"], key, value };
    return value === null ? [] : [place, ...placesIn(value, place.path)];
  });
}

/** One edit anywhere in a job in the API's JSON. */
export function mutateJson(original: object, random: Random): Mutant {
  const job = structuredClone(original);
  // These would make it another job.
  const places = placesIn(job).filter(({ path }) => !/^\.(ID|Namespace|Region|Type|ParentID|Stop)$/.test(path));
  // Most of a job is plain fields, which would otherwise crowd out the lists.
  const items = places.filter(({ parent }) => Array.isArray(parent));
  const { path, parent, key, value } = pick(random, pick(random, [places, items]));

  const variantOf = (item: unknown): unknown => {
    if (!isRecord(item)) return changed(item, random);
    const copy = structuredClone(item);
    const texts = Object.keys(copy).filter((name) => typeof copy[name] === "string" && copy[name] !== "");
    const name = pick(random, texts);
    if (name) copy[name] = `${copy[name]}x`;
    return copy;
  };
  let how = "remove";
  if (Array.isArray(parent)) how = editList(parent, Number(key), random, variantOf);
  else if (typeof value === "object" || random(3) === 0) delete parent[key];
  else {
    parent[key] = changed(value, random);
    how = `set ${JSON.stringify(parent[key])} at`;
  }
  return { what: `${how} ${path}`, text: JSON.stringify({ Job: job }) };
}

/** An attribute, or a block with its body. */
interface Node {
  line: string;
  body?: Node[];
}

function treeOf(lines: string[]): Node[] {
  const nodes: Node[] = [];
  for (let line = lines.shift(); line !== undefined && line !== "}"; line = lines.shift())
    nodes.push({ line, body: line.endsWith("{") ? treeOf(lines) : undefined });
  return nodes;
}

function textOf(nodes: Node[]): string {
  return nodes.map(({ line, body }) => (body ? `${line}\n${textOf(body)}}\n` : `${line}\n`)).join("");
}

function nodesIn(siblings: Node[], path: string): { node: Node; siblings: Node[]; path: string }[] {
  return siblings.flatMap((node, at) => {
    const here = `${path} > ${at}:${node.line}`;
    return [{ node, siblings, path: here }, ...nodesIn(node.body ?? [], here)];
  });
}

function changedAttribute(line: string, random: Random): string {
  const [, name, literal = ""] = /^(\S+) = (.*)$/.exec(line) ?? [];
  const value = JSON.parse(literal);
  if (!Array.isArray(value)) return `${name} = ${JSON.stringify(changed(value, random))}`;
  editList(value, random(value.length), random, (item) => changed(item, random));
  return `${name} = ${JSON.stringify(value)}`;
}

/** One edit anywhere in a job in HCL that has one attribute or brace to a line. */
export function mutateHcl(hcl: string, random: Random): Mutant {
  const tree = treeOf(hcl.split("\n"));
  const { node, siblings, path } = pick(random, nodesIn(tree[0]?.body ?? [], ""));
  const variantOf = (block: Node): Node => {
    const copy = structuredClone(block);
    const [first] = copy.body ?? [];
    if (copy.line.includes('"')) copy.line = copy.line.replace('" {', 'x" {');
    else if (first && !first.body) first.line = changedAttribute(first.line, random);
    return copy;
  };
  let how = "remove";
  if (node.body) how = editList(siblings, siblings.indexOf(node), random, variantOf);
  else if (random(3) === 0) siblings.splice(siblings.indexOf(node), 1);
  else {
    node.line = changedAttribute(node.line, random);
    how = `set ${node.line} at`;
  }
  return { what: `${how}${path}`, text: textOf(tree) };
}
