import type { Body } from "./ast.ts";
import { Evaluation } from "./evaluation.ts";
import { fillTree } from "./expand.ts";
import type { FileHost } from "./files.ts";
import { emptyTree } from "./tree.ts";

/** The values that a file computes from the secret files that it reads, line by line, less those written out in it. */
export function derivedLines(body: Body, files: FileHost): string[] {
  const run = new Evaluation({ strict: false, functions: true, files });
  fillTree(run, emptyTree("", [], 1), body, undefined);
  const lines = [...run.secrets].flatMap((value) => value.split("\n").map((line) => line.trim()));
  return lines.filter((line) => !run.source.includes(line));
}
