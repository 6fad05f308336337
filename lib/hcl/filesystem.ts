import { posix } from "node:path";
import type { Code } from "../core/codes/index.ts";
import { HlxError } from "../core/error.ts";
import type { Call } from "./ast.ts";
import { asString, makeSet } from "./convert.ts";
import type { Evaluation, FileResult } from "./evaluation.ts";
import { Fault, invalid } from "./fault.ts";
import type { FileHost } from "./files.ts";
import { glob } from "./glob.ts";
import { decodeUtf8, normalize } from "./text.ts";
import { ENCRYPTED, Unknown, type Value, weightOf } from "./value.ts";

/** Codes of a file that is there, but that hlx may not or cannot use. */
const REFUSALS = new Set<Code>(["outside-folder", "incomplete-checkout", "stand-in"]);

/** The functions that touch the disk. The others only work on a path's text. */
const READERS = new Set(["file", "filebase64", "fileexists", "fileset"]);
export const FILE_FUNCTIONS: ReadonlySet<string> = new Set([
  ...READERS,
  "abspath",
  "basename",
  "dirname",
  "pathexpand",
]);

const DISK_COST = 100;

/** Calls a filesystem function, and records the outcome under its call site. */
export function callFileFunction(run: Evaluation, call: Call, values: Value[]): Value {
  const files = run.settings.files ?? invalid(`${call.name}() is not available here`);
  const unknown = values.find((value) => value instanceof Unknown);
  if (unknown) return reportBlocked(run, call, unknown);

  let result: FileResult | undefined;
  try {
    if (values.length !== (call.name === "fileset" ? 2 : 1)) invalid(`Wrong number of arguments for ${call.name}()`);
    const args = values.map(asString);
    const standIn = run.untaken && READERS.has(call.name);
    result = { args, value: undefined, standIn };
    record(run, call, result);
    if (READERS.has(call.name)) run.charge(DISK_COST);
    result.value = standIn ? standInFor(files, call.name, args) : compute(run, files, call.name, args);
    run.charge(weightOf(result.value));
    return result.value;
  } catch (error) {
    if (error instanceof Fault && error.kind !== "limit") return run.fail(call, "file", error.message);
    if (!(error instanceof HlxError)) throw error;
    // Under try(), a refused read would pass for a missing file and quietly give another job than the CLI's.
    const kind = REFUSALS.has(error.code) ? "fatal" : "file";
    if (!run.tainted) return run.fail(call, kind, error.message, { code: error.code, hint: error.hint });
    return run.fail(call, kind, `${call.name}() failed on a path that is derived from a secret`, { code: error.code });
  }
}

/** A filesystem call whose path is unknown cannot be made. This records why, and gives the unknown value back. */
function reportBlocked(run: Evaluation, call: Call, argument: Unknown): Unknown {
  const { cause } = argument;
  if (cause === "encrypted" && !run.untaken && READERS.has(call.name)) run.incomplete = true;
  if (typeof cause !== "string") {
    const message = `${cause.message.replace(/\.$|; .*/s, "")}, and ${call.name}() needs the result`;
    run.failures.push({ ...cause, kind: "blocked", message, cause });
  }
  return argument;
}

function record(run: Evaluation, call: Call, result: FileResult): void {
  run.fileResults ??= new Map();
  const results = run.fileResults.get(call) ?? new Map<string, FileResult>();
  run.fileResults.set(call, results);
  const key = JSON.stringify(result.args);
  if (!result.standIn || !results.has(key)) results.set(key, result);
}

/** A branch not taken reads nothing: its file may be another environment's secret. Only its type matters. */
function standInFor(files: FileHost, name: string, [path = ""]: string[]): Value {
  if (name === "fileset") return makeSet([], "string");
  if (name === "fileexists") return false;
  return files.exists(path) ? "" : invalid("No such file");
}

function compute(run: Evaluation, files: FileHost, name: string, [path = "", pattern = ""]: string[]): Value {
  switch (name) {
    case "file":
    case "filebase64":
      return read(run, files, path, name === "filebase64");
    case "fileexists":
      return files.exists(path);
    case "fileset":
      return makeSet(glob(run, files, path, pattern).map(normalize), "string");
    case "abspath":
      return normalize(files.absolute(path));
    case "basename":
      return path === "" ? "." : posix.basename(path) || "/";
    case "dirname":
      return clean(path.slice(0, path.lastIndexOf("/") + 1));
    default:
      return expandHome(files, path);
  }
}

function read(run: Evaluation, files: FileHost, path: string, asBase64: boolean): Value {
  const file = files.read(path);
  if (file === "encrypted") return ENCRYPTED;
  const text = decodeUtf8(file.bytes);
  if (text === undefined && !asBase64) invalid("The file is not UTF-8 text; use filebase64() for it");
  const value = asBase64 ? Buffer.from(file.bytes).toString("base64") : normalize(text ?? "");
  if (file.secret) {
    run.tainted = true;
    for (const secret of [value, text]) if (secret) run.secrets.add(secret);
  }
  return value;
}

function expandHome(files: FileHost, path: string): string {
  if (!path.startsWith("~")) return path;
  if (path.length > 1 && path[1] !== "/" && path[1] !== "\\") invalid("Another user's home folder cannot be expanded");
  return normalize(clean(`${files.home()}/${path.slice(1)}`));
}

/** Go's filepath.Clean, which also drops a final slash. */
function clean(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/, "");
}
