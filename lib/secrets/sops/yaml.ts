import { isUtf8 } from "node:buffer";
import { type Document, isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, stringify } from "yaml";
import { isRecord } from "../../core/data.ts";
import { parseSimpleYaml } from "../../core/simple-yaml.ts";
import { unreadable } from "../errors.ts";
import { columnAt, lineAt, type Splice, withFinalNewline } from "../text.ts";
import { nextLine, parseYaml, replaceScalar, spellString } from "../yaml-source.ts";
import { closingMetadataAt } from "./closing-metadata.ts";
import type { Leaf, Tree } from "./tree.ts";
import { isText, literalOf, typed, type Value } from "./value.ts";
import { commentLeaves, commentsIn, commentsOver, type Entry } from "./yaml-comments.ts";
import { readPlain, spellFloat } from "./yaml-scalar.ts";

const CORE_TAG = /^tag:yaml\.org,2002:(?:str|map|seq|binary)$/;

interface Walk {
  text: string;
  name: string;
  entries: Entry[];
  scalars: Located[];
  metadata: { fields: unknown; range: Splice }[];
}

interface Located {
  node: Scalar.Parsed;
  path: string[];
  entry: Entry;
  place: "map" | "list" | "flow";
}

export function readYaml(source: string, name: string): Tree {
  const text = withFinalNewline(source);
  const closing = closingMetadata(text);
  const documents = parseYaml(text.slice(0, closing?.range.start), name);
  const walk: Walk = { text, name, entries: [], scalars: [], metadata: closing ? [closing] : [] };
  for (const document of documents) walkDocument(walk, document);

  const removal = walk.metadata.map(({ range }) => range);
  const comments = commentsIn(text).filter(({ start }) => !removal.some((at) => at.start <= start && start < at.end));
  // The file's own indentation, going by its first nested key.
  const step = /^[^\s#].*:\n( +)[^\s#]/m.exec(text)?.[1]?.length ?? 2;
  const [first] = walk.metadata;
  const ends = documents.map((document, at) => endOf(text, document, documents[at + 1]));
  if (ends.length === 0) ends.push({ at: text.length, indent: 0 });
  return {
    text,
    // `commentLeaves` must run first, since it records each comment on its entry. The MAC leaves comments out,
    // so this does not disturb its order.
    leaves: [...commentLeaves(text, comments, walk.entries), ...walk.scalars.flatMap((at) => leafOf(text, at, step))],
    metadata: first && { fields: first.fields, source: text.slice(first.range.start, first.range.end), removal },
    spellMetadata: (sops) => stringify({ sops }, { indent: step, lineWidth: 0, version: "1.1" }),
    addMetadata: (lines) =>
      ends.map(({ at, indent }) => ({
        start: at,
        end: at,
        text: lines.replace(/^(?=.)/gm, " ".repeat(Math.max(0, indent - lines.search(/\S/)))),
      })),
  };
}

/** Where the metadata stands last in simple YAML, the full parser is spared it. */
function closingMetadata(text: string): Walk["metadata"][number] | undefined {
  const start = closingMetadataAt(text);
  if (start === undefined) return undefined;
  const data = parseSimpleYaml(text);
  return isRecord(data) ? { fields: data.sops, range: { start, end: text.length, text: "" } } : undefined;
}

/** SOPS repeats its metadata at the end of every document. */
function endOf(text: string, document: Document.Parsed, next?: Document.Parsed): { at: number; indent: number } {
  const limit = next?.range[0] ?? text.length;
  const marker = text.slice(document.range[0], limit).search(/^\.\.\.(?:\s|$)/m);
  const indent = isMap(document.contents) ? columnAt(text, document.contents.range[0]) : 0;
  return { at: marker < 0 ? limit : document.range[0] + marker, indent };
}

function walkDocument(walk: Walk, document: Document.Parsed): void {
  const root = document.contents;
  if (root === null || (isScalar(root) && root.value === "")) return;
  if (!isMap(root) || root.flow) throw unreadable(walk.name, "must be a YAML map, one `key: value` to a line");
  const sops = root.items.find(({ key }) => isScalar(key) && key.value === "sops");
  if (sops) {
    const start = sops.key.range[0] - columnAt(walk.text, sops.key.range[0]);
    const end = nextLine(walk.text, (sops.value ?? sops.key).range[1] - 1);
    walk.metadata.push({ fields: sops.value?.toJS(document), range: { start, end, text: "" } });
    root.items = root.items.filter((pair) => pair !== sops);
  }
  walkNode(walk, root, [], undefined, "map");
}

function walkNode(
  walk: Walk,
  node: ParsedNode | null,
  path: string[],
  parent: Entry | undefined,
  place: Located["place"],
): void {
  if (node === null) return;
  const refuse = (what: string): never => {
    throw unreadable(walk.name, `has ${what}, which SOPS cannot keep`, lineAt(walk.text, node.range[0]));
  };
  const enter = (start: number): Entry => {
    const entry: Entry = { start, column: columnAt(walk.text, start), path, parent, comments: [] };
    walk.entries.push(entry);
    return entry;
  };
  if (isAlias(node)) refuse("a YAML alias");
  if (node.tag && !CORE_TAG.test(node.tag)) refuse("a YAML tag");
  if (isScalar(node) && parent) walk.scalars.push({ node, path, entry: parent, place });
  if (isMap(node)) {
    for (const { key, value } of node.items) {
      const name = isScalar(key) ? String(key.value) : refuse("a key that is not a string");
      walkNode(walk, value, [...path, name], enter(key.range[0]), node.flow ? "flow" : "map");
    }
  }
  if (isSeq(node)) {
    const tokens = node.srcToken?.type === "block-seq" ? node.srcToken.items : [];
    const dashes = tokens.flatMap(({ start }) => start.filter(({ type }) => type === "seq-item-ind"));
    for (const [index, item] of node.items.entries()) {
      walkNode(walk, item, path, enter(dashes[index]?.offset ?? item.range[0]), node.flow ? "flow" : "list");
    }
  }
}

function leafOf(text: string, { node, path, entry, place }: Located, step: number): Leaf[] {
  const value = read(node);
  if (!value) return [];
  const write = (head: string): Splice[] => replaceScalar(text, node, { head });
  const writePlain = (plain: Value): Splice[] | undefined => {
    if (plain.type === "comment") {
      // SOPS stores a list's comments as items of the list.
      const comment = `#${plain.data.toString().replace(/[\r\n]/g, " ")}`;
      return place === "list" ? [{ start: entry.start, end: node.range[1], text: comment }] : undefined;
    }
    if (!isText(plain)) return write(plain.type === "float" ? spellFloat(literalOf(plain)) : literalOf(plain));
    if (!isUtf8(plain.data)) return write(`${node.tag ? "" : "!!binary "}${plain.data.toString("base64")}`);
    const indent = place === "flow" ? undefined : entry.column + (place === "list" ? 2 : step);
    return replaceScalar(text, node, spellString(plain.data.toString(), text, node, indent));
  };
  const writeSealed = (ciphertext: string): Splice[] => {
    const sealed = write(place === "flow" ? `"${ciphertext}"` : ciphertext);
    const tag = node.tag?.endsWith("binary") ? text.lastIndexOf("!!binary", node.range[0]) : -1;
    return tag < 0 ? sealed : [{ start: tag, end: node.range[0], text: "" }, ...sealed];
  };
  return [{ path, value, comments: commentsOver(entry), writePlain, writeSealed }];
}

function read(node: Scalar.Parsed): Value | undefined {
  if (node.tag?.endsWith("binary")) return { type: "str", data: Buffer.from(node.source, "base64") };
  return node.type === "PLAIN" && !node.tag ? readPlain(node.source) : typed("str", node.source);
}
