import type { Body, Call } from "../hcl/ast.ts";
import type { Evaluation, FileResult } from "../hcl/evaluation.ts";
import { FILE_FUNCTIONS } from "../hcl/filesystem.ts";
import { quote, writeLiteral } from "../hcl/literal.ts";
import { Sequence, type Value } from "../hcl/value.ts";
import { walkBody } from "../hcl/walk.ts";
import { type Edit, lineBreaks } from "./edits.ts";

const MAY_CALL = /(?:file(?:base64|exists|set)?|abspath|basename|dirname|pathexpand)\s*[(/#]/;

/**
 * Replaces each filesystem call with what it gave. A call whose arguments are computed becomes a table
 * indexed by those same arguments, so Nomad still does the loops and conditions. A call that failed has
 * no entry, so it fails in Nomad too, and `try` and `can` see what they would in the CLI.
 */
export function spliceFileCalls(text: string, body: Body, run: Evaluation, edits: Edit[], embedded: Set<string>): void {
  if (body.callsNothing || !MAY_CALL.test(text)) return;
  for (const block of body.blocks) {
    // Nomad refuses these functions anywhere else, even in the CLI.
    if (block.type !== "job" && block.type !== "locals") continue;
    walkBody(block.body, (call) => {
      if (call.kind !== "call" || !FILE_FUNCTIONS.has(call.name)) return;
      const results = [...(run.fileResults?.get(call)?.values() ?? [])].filter(({ value }) => value !== undefined);
      for (const edit of rewrite(text, call, results)) edits.push(edit);
      if (call.name !== "file" && call.name !== "filebase64") return;
      for (const { value } of results) if (typeof value === "string" && value !== "") embedded.add(value);
    });
  }
}

function rewrite(text: string, call: Call, results: FileResult[]): Edit[] {
  const { start, end, args } = call;
  if (args.every(({ kind }) => kind === "literal")) {
    const result = results[0] ? writeResult(results[0].value) : '{}["no such file"]';
    return [{ start, end, text: `(${result}${lineBreaks(text, start, end)})` }];
  }
  const table = writeTable(results, 0);
  const gaps = call.spread ? aroundSpreadArguments(call, table) : aroundArguments(call, table);

  // Only the text around the arguments is replaced, since they may hold calls of their own.
  return gaps.map((gap, at) => {
    const from = args[at - 1]?.end ?? start;
    const to = args[at]?.start ?? end;
    const breaks = lineBreaks(text, from, to);
    // A line break is white space only inside the parenthesis, and must come straight after a heredoc's marker.
    return { start: from, end: to, text: at === 0 ? gap + breaks : breaks + gap };
  });
}

/** The text to put before each argument and after the last, which turns `f(a, b)` into `(TABLE[a][b])`. */
function aroundArguments({ args }: Call, table: string): string[] {
  return [...args.map((_, at) => (at === 0 ? `(${table}[` : "][")), "])"];
}

/**
 * The same for `f(a, b...)`, whose arguments must first be joined into one list:
 * `([for hlx in [concat([a], [for hlx in b : hlx])] : TABLE[hlx[0]][hlx[1]]][0])`.
 */
function aroundSpreadArguments({ name, args }: Call, table: string): string[] {
  const keys = name === "fileset" ? "[hlx[0]][hlx[1]]" : "[hlx[0]]";
  const before = args.map((_, at) => {
    const opening = at === 0 ? "([for hlx in [concat([" : "], [";
    return at === args.length - 1 ? `${opening}for hlx in ` : opening;
  });
  return [...before, ` : hlx])] : ${table}${keys}][0])`];
}

function writeTable(results: FileResult[], position: number): string {
  const entries = Array.from(
    Map.groupBy(results, ({ args }) => args[position] ?? ""),
    ([key, group]) => {
      const isLast = group[0]?.args.length === position + 1;
      return `${quote(key)} = ${isLast ? writeResult(group[0]?.value) : writeTable(group, position + 1)}`;
    },
  );
  return `{${entries.join(", ")}}`;
}

function writeResult(value: Value = null): string {
  return value instanceof Sequence ? `convert(${writeLiteral(value)}, set(string))` : writeLiteral(value);
}
