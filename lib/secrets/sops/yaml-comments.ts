import { Parser } from "yaml";
import { isRecord } from "../../core/data.ts";
import { columnAt } from "../text.ts";
import type { Leaf } from "./tree.ts";
import { typed } from "./value.ts";

/** A key with its value, or an item of a list. */
export interface Entry {
  start: number;
  column: number;
  /** Of the map or list that it is in. */
  path: string[];
  parent: Entry | undefined;
  comments: string[];
}

export interface Comment {
  start: number;
  /** Without the `#`. */
  text: string;
}

export function commentsIn(text: string): Comment[] {
  if (!text.includes("#")) return [];
  const comments: Comment[] = [];
  const search = (token: unknown): void => {
    if (isRecord(token) && token.type === "comment") {
      comments.push({ start: Number(token.offset), text: String(token.source).slice(1) });
    } else if (typeof token === "object" && token !== null) {
      for (const part of Object.values(token)) search(part);
    }
  };
  search([...new Parser().parse(text)]);
  return comments.sort((a, b) => a.start - b.start);
}

export function commentsOver(entry: Entry | undefined): string[] {
  return entry ? [...commentsOver(entry.parent), ...entry.comments] : [];
}

/**
 * SOPS encrypts a comment under the path of the map or list that its parser attaches it to. This follows that
 * parser, and records each comment on the entry that it describes. Both lists are in the file's order.
 */
export function commentLeaves(text: string, comments: Comment[], entries: Entry[]): Leaf[] {
  let passed = 0;
  return comments.map(({ start, text: comment }): Leaf => {
    while ((entries[passed]?.start ?? Infinity) < start) passed++;
    const [previous, next] = [entries[passed - 1], entries[passed]];
    const column = columnAt(text, start);
    const inline = text.slice(start - column, start).trim() !== "";
    // A closing comment ends the block above it. Any other describes its own line, or else the next entry.
    const isDeeperThanNext = next !== undefined && column > next.column && next.parent !== previous;
    const closing = !inline && (!next || isDeeperThanNext);
    let owner = inline || closing ? previous : next;
    while (closing && owner?.parent && owner.column > column) owner = owner.parent;

    const over = commentsOver(closing ? owner?.parent : owner);
    if (!closing) owner?.comments.push(comment);
    const range = { start: start + 1, end: start + 1 + comment.length };
    return {
      path: owner?.path ?? [],
      otherPaths: [previous?.path ?? [], next?.path ?? []].flatMap(prefixes),
      value: typed("comment", comment),
      comments: over,
      writePlain: ({ data }) => [{ ...range, text: data.toString().replace(/[\r\n]/g, " ") }],
      writeSealed: (ciphertext) => [{ ...range, text: ciphertext }],
    };
  });
}

function prefixes(path: string[]): string[][] {
  return [[], ...path.map((_, index) => path.slice(0, index + 1))];
}
