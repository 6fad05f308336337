import { isRecord } from "../../core/data.ts";
import { unreadable } from "../errors.ts";
import { lineAt, quote, type Splice } from "../text.ts";
import type { Leaf, Tree } from "./tree.ts";
import { isText, literalOf, typed, type Value } from "./value.ts";

export interface JsonNode {
  start: number;
  end: number;
  /** For a member of an object: its key, and where that starts. */
  key?: { name: string; start: number };
  children?: JsonNode[];
}

/** The top object, with positions. `JSON.parse` alone would reorder numeric keys and respell numbers. */
export function parseJson(text: string, name: string): JsonNode {
  if (!isJsonObject(text)) throw unreadable(name, "is not a valid JSON object");
  const top: JsonNode = { start: 0, end: 0, children: [] };
  const open: { node: JsonNode; keys?: Set<string> }[] = [{ node: top }];
  let key: JsonNode["key"];
  const tokens = /["{}[\]]|[^\s,:"{}[\]]+/g;
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, match.index);
    const node: JsonNode = { start: match.index, end: tokens.lastIndex, key };
    const parent = open.at(-1) ?? { node: top };
    if (token === "}" || token === "]") {
      parent.node.end = node.end;
      open.pop();
    } else if (parent.keys && !key) {
      key = { name: JSON.parse(text.slice(node.start, node.end)), start: node.start };
      if (parent.keys.has(key.name)) throw unreadable(name, "has the same key twice", lineAt(text, node.start));
      parent.keys.add(key.name);
    } else {
      key = undefined;
      parent.node.children?.push(node);
      if (token !== "{" && token !== "[") continue;
      node.children = [];
      open.push({ node, keys: token === "{" ? new Set() : undefined });
    }
  }
  return top.children?.[0] ?? top;
}

export function isJsonObject(text: string): boolean {
  try {
    return isRecord(JSON.parse(text));
  } catch {
    return false;
  }
}

/** Adds `member`, a key and value, after the object's last one and laid out like it. */
export function addMember(text: string, object: JsonNode, member: string): Splice {
  const last = object.children?.at(-1);
  if (!last) return { start: object.start + 1, end: object.start + 1, text: member };
  const before = text.slice(object.start, last.key?.start);
  return { start: last.end, end: last.end, text: `,${before.slice(before.trimEnd().length)}${member}` };
}

export function readJson(text: string, name: string): Tree {
  const root = parseJson(text, name);
  const members = root.children ?? [];
  const sops = members.find((member) => member.key?.name === "sops");
  const indent = /^\s*\{\r?\n([ \t]+)/.exec(text)?.[1] ?? "";
  return {
    text,
    leaves: members.filter((member) => member !== sops).flatMap((member) => leavesOf(text, member, [])),
    metadata: sops && {
      fields: JSON.parse(text.slice(sops.start, sops.end)),
      source: text.slice(sops.key?.start, sops.end),
      removal: [removeMember(members, sops)],
    },
    spellMetadata: (fields) => `"sops": ${JSON.stringify(fields, null, indent).replaceAll("\n", `\n${indent}`)}`,
    addMetadata: (source) => [addMember(text, root, source)],
  };
}

function removeMember(members: JsonNode[], member: JsonNode): Splice {
  const previous = members[members.indexOf(member) - 1];
  if (previous) return { start: previous.end, end: member.end, text: "" };
  return { start: member.key?.start ?? member.start, end: members[1]?.key?.start ?? member.end, text: "" };
}

function leavesOf(text: string, node: JsonNode, parentPath: string[]): Leaf[] {
  const path = node.key ? [...parentPath, node.key.name] : parentPath;
  if (node.children) return node.children.flatMap((child) => leavesOf(text, child, path));
  const source = text.slice(node.start, node.end);
  if (source === "null") return [];
  const write = (spelling: string): Splice[] => [{ start: node.start, end: node.end, text: spelling }];
  const writePlain = (value: Value): Splice[] | undefined => {
    if (value.type === "comment") return undefined;
    return write(isText(value) || value.type === "time" ? quote(value.data.toString()) : literalOf(value));
  };
  return [{ path, value: read(source), comments: [], writePlain, writeSealed: (sealed) => write(`"${sealed}"`) }];
}

function read(source: string): Value {
  if (source.startsWith('"')) return typed("str", JSON.parse(source));
  if (source === "true" || source === "false") return typed("bool", source === "true" ? "True" : "False");
  // To SOPS every JSON number is a float. It accepts any spelling, so the one that was written is stored.
  return typed("float", source);
}

/** By hand, since a regular expression runs out of stack on a string of some megabytes. */
function endOfString(text: string, start: number): number {
  let index = start + 1;
  while (text[index] !== '"') index += text[index] === "\\" ? 2 : 1;
  return index + 1;
}
