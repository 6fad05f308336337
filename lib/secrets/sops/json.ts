import { type Node, parseTree } from "jsonc-parser";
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
  // The library also accepts comments and recovers from errors, so it sees only text that `JSON.parse` has accepted.
  return toJsonNode(parseTree(text) as Node, text, name);
}

function toJsonNode(node: Node, text: string, name: string): JsonNode {
  const span = { start: node.offset, end: node.offset + node.length };
  if (node.type !== "object") return { ...span, children: node.children?.map((item) => toJsonNode(item, text, name)) };
  const keys = new Set<string>();
  const children = (node.children ?? []).map((property): JsonNode => {
    const [key, value] = property.children as [Node, Node];
    if (keys.has(key.value)) throw unreadable(name, "has the same key twice", lineAt(text, key.offset));
    keys.add(key.value);
    return { ...toJsonNode(value, text, name), key: { name: key.value, start: key.offset } };
  });
  return { ...span, children };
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
