// The functions that Terraform has and Nomad lacks, or that Terraform defines in another way.
import { createHash, randomUUID } from "node:crypto";
import { gzipSync } from "node:zlib";
import { HlxError } from "../../core/error.ts";
import { asInteger, asString } from "../../hcl/convert.ts";
import { evaluate } from "../../hcl/evaluate.ts";
import type { Evaluation, Scope } from "../../hcl/evaluation.ts";
import { Fault, invalid } from "../../hcl/fault.ts";
import { type Builtin, fixed, variadic } from "../../hcl/functions/builtin.ts";
import { STRING_FUNCTIONS } from "../../hcl/functions/strings.ts";
import { parseTemplateFile } from "../../hcl/parse.ts";
import { ENCRYPTED, Mapping, Sequence, Unknown, type Value } from "../../hcl/value.ts";
import { Budget } from "../budget.ts";
import { type Match, Pattern } from "../re2.ts";
import { bcrypt } from "../sprig/crypto.ts";
import { COLLECTION_FUNCTIONS } from "./collections.ts";
import { NETWORK_FUNCTIONS } from "./networks.ts";
import { TIME_FUNCTIONS } from "./times.ts";
import { encodeYaml } from "./yaml.ts";

const READ_COST = 100;
const BCRYPT_COST = 250;
/** Each nested template counts as this many levels of expression, which bounds their recursion. */
const NESTING_COST = 40;

function taking(min: number, max: number, run: Builtin["run"]): Builtin {
  return { ...variadic(min, run), max };
}

const OWN: Record<string, Builtin> = {
  ...COLLECTION_FUNCTIONS,
  ...NETWORK_FUNCTIONS,
  ...TIME_FUNCTIONS,
  startswith: fixed((text, prefix) => asString(text).startsWith(asString(prefix))),
  endswith: fixed((text, suffix) => asString(text).endsWith(asString(suffix))),
  strcontains: fixed((text, part) => asString(text).includes(asString(part))),
  replace: taking(3, 3, (args, run) => {
    const [text = "", search = "", replacement = ""] = args.map(asString);
    if (!/^\/.*\/$/s.test(search)) return (STRING_FUNCTIONS.replace as Builtin).run(args, run);
    return patternOf(search.slice(1, -1), run).replaceAll(text, replacement);
  }),
  regex: taking(2, 2, (args, run) => findMatches(args, run, 1)[0] ?? invalid("The pattern does not match the text")),
  regexall: taking(2, 2, (args, run) => new Sequence(findMatches(args, run, -1), "list")),
  yamlencode: fixed(encodeYaml),
  base64gzip: fixed((text) => gzipSync(asString(text)).fill(255, 9, 10).toString("base64")),
  base64sha256: fixed((text) => createHash("sha256").update(asString(text)).digest("base64")),
  base64sha512: fixed((text) => createHash("sha512").update(asString(text)).digest("base64")),
  filemd5: fileHasher("md5", "hex"),
  filesha1: fileHasher("sha1", "hex"),
  filesha256: fileHasher("sha256", "hex"),
  filesha512: fileHasher("sha512", "hex"),
  filebase64sha256: fileHasher("sha256", "base64"),
  filebase64sha512: fileHasher("sha512", "base64"),
  sensitive: fixed((value) => value, "once"),
  nonsensitive: fixed((value) => value, "once"),
  uuid: taking(0, 0, (_, run) => {
    run.volatile ||= !run.untaken;
    return randomUUID();
  }),
  bcrypt: taking(1, 2, ([password = null, given = 10], run) => {
    const cost = Math.max(asInteger(given), 4);
    run.charge(BCRYPT_COST * 2 ** cost);
    return bcrypt(asString(password), new Budget(), cost);
  }),
  templatefile: taking(2, 2, ([path = null, variables = null], run) => {
    const bytes = readBytes(path, run);
    return bytes instanceof Unknown ? bytes : renderNested(Buffer.from(bytes).toString(), variables, run);
  }),
  templatestring: taking(2, 2, ([text = null, variables = null], run) => renderNested(asString(text), variables, run)),
};

export const TERRAFORM_FUNCTIONS: ReadonlyMap<string, Builtin> = new Map(Object.entries(OWN));

/** The reason is left out, since it would quote a pattern that may come from a secret. */
function patternOf(source: string, run: Evaluation): Pattern {
  try {
    return new Pattern(source, (steps) => run.charge(steps));
  } catch (error) {
    if (error instanceof Fault && error.kind === "invalid") invalid("The pattern is not a valid regular expression");
    throw error;
  }
}

/** A match is its text if the pattern has no groups, a map if they are named, and otherwise a list. */
function findMatches([source = null, text = null]: Value[], run: Evaluation, limit: number): Value[] {
  const pattern = patternOf(asString(source), run);
  const names = Object.entries(pattern.names);
  if (names.length > 0 && names.length < pattern.groupCount) invalid("Either name every group, or none");
  const describe = ({ groups }: Match): Value => {
    if (names.length > 0) return new Mapping(new Map(names.map(([name, at]) => [name, groups[at] ?? null])));
    return groups.length > 1 ? new Sequence(groups.slice(1)) : (groups[0] ?? null);
  };
  return pattern.findAll(asString(text), limit).map(describe);
}

function readBytes(path: Value, run: Evaluation): Uint8Array | Unknown {
  const files = run.settings.files ?? invalid("Files cannot be read here");
  if (run.untaken) return ENCRYPTED;
  run.charge(READ_COST);
  try {
    const content = files.read(asString(path));
    if (content === "encrypted" || content.secret) run.tainted = true;
    if (content !== "encrypted") run.charge(content.bytes.length >> 4);
    return content === "encrypted" ? ENCRYPTED : content.bytes;
  } catch (error) {
    if (!(error instanceof HlxError)) throw error;
    if (run.tainted) invalid("A path that is derived from a secret cannot be read");
    // Only a missing file may be caught by try().
    throw error.code === "file-missing" ? new Fault("invalid", error.message) : error;
  }
}

function fileHasher(algorithm: string, encoding: "hex" | "base64"): Builtin {
  return taking(1, 1, ([path = null], run) => {
    const bytes = readBytes(path, run);
    return bytes instanceof Unknown ? bytes : createHash(algorithm).update(bytes).digest(encoding);
  });
}

/** A fault in the inner template is reported at the call. */
function renderNested(text: string, variables: Value, run: Evaluation): Value {
  if (!(variables instanceof Mapping)) invalid("The variables must be a map");
  const { source, tainted } = run;
  const mark = run.failures.length;
  let scope: Scope | undefined;
  for (const [name, value] of variables.entries) scope = { name, value, secret: tainted, outer: scope };
  run.charge(text.length);
  run.source = text;
  run.depth += NESTING_COST;
  try {
    const value = evaluate(run, parseTemplateFile(text), scope);
    const [failure] = run.failures.splice(mark);
    return failure ? invalid(run.tainted ? "The inner template fails" : failure.message) : value;
  } catch (error) {
    if (!(error instanceof HlxError)) throw error;
    throw new Fault(
      error.code === "syntax" ? "invalid" : "limit",
      run.tainted ? "The inner template fails" : error.message,
    );
  } finally {
    run.source = source;
    run.depth -= NESTING_COST;
  }
}
