// A reader for the part of YAML that SOPS writes, at a small part of the full parser's cost. It accepts only lines that
// can mean one thing, and leaves every other text, valid or not, to the full parser.
import type { Data } from "./data.ts";

const MAX_DEPTH = 20;
const UNUSUAL_CHARACTER = /[^\n -~]/;
/** Indentation, a list item's dash, a key, and then a value that is `|`, in double quotes, or plain. */
const ENTRY = /( *)(- )?(\w[\w./-]{0,200}):(?: (?:(\|)|"([^"\\\n]*)"|([\w/][^\n]*)))?\n/y;
/** What would end a plain value early, or be no part of it. */
const NOT_PLAIN = /: | #|[: ]$/;
/** A line of a `|` block that is not blank. */
const BLOCK_LINE = /( +)([^ \n][^\n]*\n)/y;

interface Entry {
  /** The column of the key. */
  column: number;
  startsItem: boolean;
  key: string;
  /** Undefined if a map or a list must follow. */
  value: string | undefined;
}

/** Block maps, lists of maps, and scalars, each as the text that was written. Undefined for anything else. */
export function parseSimpleYaml(text: string): Data | undefined {
  const entries = UNUSUAL_CHARACTER.test(text) ? undefined : entriesOf(text);
  if (entries?.[0]?.column !== 0) return undefined;
  let next = 0;

  const readMap = (column: number, depth: number): Data | undefined => {
    const map: Record<string, Data> = {};
    const first = next;
    for (let entry = entries[next]; entry?.column === column; entry = entries[next]) {
      if (entry.startsItem && next > first) break;
      next++;
      const value = entry.value ?? readNested(column, depth + 1);
      // This also turns away `__proto__`.
      if (value === undefined || entry.key in map) return undefined;
      map[entry.key] = value;
    }
    return map;
  };

  const readNested = (outer: number, depth: number): Data | undefined => {
    const { column = 0, startsItem = false } = entries[next] ?? {};
    if (column <= outer || depth > MAX_DEPTH) return undefined;
    if (!startsItem) return readMap(column, depth);
    if (column - "- ".length < outer) return undefined;
    const items: Data[] = [];
    while (entries[next]?.startsItem && entries[next]?.column === column) {
      const item = readMap(column, depth);
      if (item === undefined) return undefined;
      items.push(item);
    }
    return items;
  };

  const data = readMap(0, 0);
  return next === entries.length ? data : undefined;
}

function entriesOf(text: string): Entry[] | undefined {
  const entries: Entry[] = [];
  for (let at = 0; at < text.length; ) {
    ENTRY.lastIndex = at;
    const match = ENTRY.exec(text);
    if (!match) return undefined;
    at = ENTRY.lastIndex;
    const [, indent = "", dash = "", key = "", bar, quoted, plain] = match;
    if (plain !== undefined && NOT_PLAIN.test(plain)) return undefined;
    const column = indent.length + dash.length;
    const block = bar ? readBlock(text, at, column) : undefined;
    if (block?.value === "") return undefined;
    at = block?.end ?? at;
    entries.push({ column, startsItem: dash !== "", key, value: block?.value ?? quoted ?? plain });
  }
  return entries;
}

/** The lines from `start` on that lie to the right of their key, and are indented as far as the first of them. */
function readBlock(text: string, start: number, keyColumn: number): { value: string; end: number } {
  const block = { value: "", end: start };
  let indent: number | undefined;
  BLOCK_LINE.lastIndex = start;
  for (let line = BLOCK_LINE.exec(text); line; line = BLOCK_LINE.exec(text)) {
    const [whole, spaces = ""] = line;
    indent ??= spaces.length;
    if (spaces.length < indent || indent <= keyColumn) break;
    block.value += whole.slice(indent);
    block.end = BLOCK_LINE.lastIndex;
  }
  return block;
}
