import type { Data } from "./data.ts";
import { HlxError } from "./error.ts";
import { parseSimpleYaml } from "./simple-yaml.ts";
import { parseYamlDocuments } from "./yaml-documents.ts";

const MAX_DEPTH = 200;

/** The library's codes that say little by themselves. Its messages say more, but quote the source. */
const YAML_FAULTS: Record<string, string> = {
  MULTILINE_IMPLICIT_KEY: "a key needs a colon and a plain space after it",
  BLOCK_AS_IMPLICIT_KEY: "a line holds a second `: `",
  MISSING_CHAR: "a quote, bracket or colon is missing",
  TAB_AS_INDENT: "it is indented with a tab",
  BAD_DQ_ESCAPE: "a backslash inside double quotes must be doubled",
};

/** Parsers quote the source in their messages, and it may be secret, so only the place is passed on. */
export function parseJson(text: string, reviver?: Parameters<typeof JSON.parse>[1]): Data {
  let value: Data;
  try {
    value = JSON.parse(text, reviver) as Data;
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep();
    throw new HlxError("syntax", "This is not valid JSON.", {
      line: faultyJsonLine(text),
      hint: "Look for a missing or extra comma, quote or bracket.",
    });
  }
  return checkDepth(value);
}

/** Bun's JSON errors have no position. The fault is where the tokens stop fitting the grammar. */
function faultyJsonLine(text: string): number {
  const token = /\s*(?:([{}[\],:])|("(?:[^"\\\n]|\\["\\/bfnrtu])*")|-?\d[\d.eE+-]*|true|false|null)/y;
  // A token's type is one character: the punctuation itself, `"` for a string, and `v` for any other scalar.
  const anyValue = '{["v';
  const closers: string[] = [];
  let allowed = anyValue;
  let end = 0;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [, punctuation, string] = match;
    const type = punctuation ?? (string === undefined ? "v" : '"');
    if (!allowed.includes(type)) break;
    if (type === "{") closers.push("}");
    if (type === "[") closers.push("]");
    if (type === "}" || type === "]") closers.pop();

    const isKey = type === '"' && !allowed.includes("v");
    const closer = closers.at(-1);
    if (isKey) allowed = ":";
    else if (type === "{") allowed = '"}';
    else if (type === "[") allowed = `${anyValue}]`;
    else if (type === "," && closer === "}") allowed = '"';
    else if (type === "," || type === ":") allowed = anyValue;
    else allowed = closer ? `,${closer}` : "";
    end = token.lastIndex;
  }
  const faultAt = end + Math.max(0, text.slice(end).search(/\S/));
  return text.slice(0, faultAt).split("\n").length;
}

/** With `spelling`, every scalar stays the text it was written as: `007`, `no`, `1.10`. */
export function parseYaml(text: string, spelling: boolean): Data {
  return (spelling ? parseSimpleYaml(text) : undefined) ?? parseAnyYaml(text, spelling);
}

function parseAnyYaml(text: string, spelling: boolean): Data {
  const lineOf = ({ pos }: { pos: [number, number] }): number => text.slice(0, pos[0]).split("\n").length;
  const hint = "Check its indentation, and quote values that hold `: `, ` #` or start with a symbol.";
  const fail = (what: string, line?: number): HlxError =>
    new HlxError("syntax", `This is not valid YAML: ${what}.`, { line, hint });
  let documents: ReturnType<typeof parseYamlDocuments>;
  try {
    documents = parseYamlDocuments(text, { schema: spelling ? "failsafe" : "core", merge: true });
  } catch {
    throw tooDeep();
  }
  const [document, second] = documents;
  const [error] = document?.errors ?? [];
  if (error?.code === "RESOURCE_EXHAUSTION") throw tooDeep();
  if (error?.code === "DUPLICATE_KEY")
    throw new HlxError("syntax", "This key is set twice.", {
      line: lineOf(error),
      hint: "Remove one of them.",
    });
  if (error) throw fail(YAML_FAULTS[error.code] ?? error.code.toLowerCase().replaceAll("_", " "), lineOf(error));
  if (second?.contents && second.toJS() !== "") throw fail("it holds more than one document");
  // A tag such as `!secret` or `!vault` means that the text is not the value.
  const tag = document?.warnings.find(({ code, pos }) => code === "TAG_RESOLVE_FAILED" && text[pos[0] + 1] !== "!");
  if (tag) throw fail("it uses a tag that hlx does not know", lineOf(tag));
  try {
    return checkDepth((document?.toJS() ?? null) as Data);
  } catch (cause) {
    throw cause instanceof HlxError ? cause : fail("an alias is undefined or expands too far");
  }
}

function tooDeep(): HlxError {
  return new HlxError("too-deep", `This file nests deeper than the limit of ${MAX_DEPTH} levels.`, {
    hint: "If it is not for Nomad, list it in .hlxignore.",
  });
}

function checkDepth(value: Data, depth = 0): Data {
  if (depth > MAX_DEPTH) throw tooDeep();
  if (typeof value === "object" && value) for (const each of Object.values(value)) checkDepth(each, depth + 1);
  return value;
}
