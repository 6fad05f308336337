import type { Document, Scalar } from "yaml";
import { parseYamlDocuments } from "../core/yaml-documents.ts";
import { unreadable } from "./errors.ts";
import { lineAt, quote, type Splice } from "./text.ts";

/** Every scalar comes back as the string that was written, so `007` stays `007`. */
export function parseYaml(text: string, name: string): Document.Parsed[] {
  const documents = parseYamlDocuments(text, { schema: "failsafe", keepSourceTokens: true });
  const error = documents.flatMap((document) => document.errors)[0];
  if (!error) return documents;
  const reason = error.code.toLowerCase().replaceAll("_", " ");
  throw unreadable(name, `is not valid YAML (${reason})`, lineAt(text, error.pos[0]));
}

/** A scalar as it is written: `head` goes after the key, and a block scalar's `body` on the lines below. */
export interface Spelling {
  head: string;
  body?: string;
}

/** Leaves the rest of the scalar's first line, which may hold a comment, where it is. */
export function replaceScalar(text: string, node: Scalar.Parsed, { head, body = "" }: Spelling): Splice[] {
  const [start, end] = node.range;
  const block = node.srcToken?.type === "block-scalar";
  const headEnd = block ? start + (/^[|>][-+\d]*/.exec(text.slice(start, start + 4))?.[0].length ?? 1) : end;
  const below = nextLine(text, headEnd);
  // An empty scalar has no spaces of its own around it.
  const before = start === end && text[start - 1] !== " " ? " " : "";
  const after = start === end && text[end] === "#" ? " " : "";
  return [
    { start, end: headEnd, text: before + head + after },
    { start: below, end: block ? Math.max(end, below) : below, text: body },
  ];
}

/** The most readable spelling of a string that YAML 1.1 and 1.2 both read back. `indent` is a block's. */
export function spellString(value: string, text: string, node: Scalar.Parsed, indent: number | undefined): Spelling {
  if (indent !== undefined && fitsBlock(value) && !wouldSwallow(text, node, indent)) {
    const body = value.replace(/\n?$/, "\n").replace(/^(?=.)/gm, " ".repeat(indent));
    return { head: value.endsWith("\n") ? "|" : "|-", body };
  }
  return { head: fitsPlain(value, indent === undefined) ? value : quote(value) };
}

/** Whether the value can be written without quotes. `inFlow` means inside `{…}` or `[…]`. */
function fitsPlain(value: string, inFlow: boolean): boolean {
  if (/^(?:y|n|yes|no|on|off|true|false|null)$/i.test(value) || /: | #|[: ]$/.test(value)) return false;
  return /^[\p{L}/_$][\p{L}\p{N}\p{P}\p{S} ]*$/u.test(value) && !(inFlow && /[,:?[\]{}]/.test(value));
}

function fitsBlock(value: string): boolean {
  const printable = !/[^\P{C}\n\t]|[\u2028\u2029]/u.test(value);
  // White space at either end would need indentation or chomping indicators.
  const hasOuterSpace = /^\s|\n\s*\n$|\n[ \t]+$/.test(value);
  return printable && value.includes("\n") && !hasOuterSpace;
}

/** Whether what follows the scalar, such as an indented comment, would be read as part of a block. */
function wouldSwallow(text: string, node: Scalar.Parsed, indent: number): boolean {
  const following = /\n*( *)(.?)/y;
  following.lastIndex = nextLine(text, node.range[1] - 1);
  const [, spaces = "", first = ""] = following.exec(text) ?? [];
  return spaces.length >= indent || (spaces !== "" && first === "") || first === "\t";
}

/** The offset at which the line after `offset` starts, or the end of the text. */
export function nextLine(text: string, offset: number): number {
  return text.indexOf("\n", offset) + 1 || text.length;
}
