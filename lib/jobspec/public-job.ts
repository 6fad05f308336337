import type { Attribute, Block, Body } from "../hcl/ast.ts";
import { Evaluation } from "../hcl/evaluation.ts";
import { fillTree } from "../hcl/expand.ts";
import type { FileHost } from "../hcl/files.ts";
import { interceptReads } from "../hcl/intercept-reads.ts";
import { quote, writeLiteral } from "../hcl/literal.ts";
import { HOLE, PartialText } from "../hcl/partial.ts";
import { emptyTree, type Tree } from "../hcl/tree.ts";
import { collectLeaves, Mapping, Sequence, Unknown, unknownIn, type Value } from "../hcl/value.ts";
import { JobGlobals } from "./globals.ts";
import { findDeclarations } from "./variables.ts";

/** Stands for a value that no secret reaches, but that only Nomad can compute, such as `uuidv4()`. */
export const UNCOMPUTED = "hlx-uncomputed";

/** Names of text arguments that some block of Nomad's cannot do without. */
const REQUIRED = new Set(["command", "provider", "path", "name", "source", "destination", "type", "id", "value"]);

/** An input's value, with an unknown value in place of each part that is secret. */
export interface PublicInput {
  value: Value;
  hasSecret: boolean;
}

/**
 * What a job's file gives when it is evaluated with its secrets withheld. Nothing in it can come from a secret,
 * so whatever the real job has in common with it is safe to print.
 */
export interface PublicJob {
  /** The job as HCL of literals, best first. Nomad may refuse one, for a stand-in's type or a missing argument. */
  candidates: string[];
  /** The names of its arguments and blocks, and the keys of its maps. */
  keys: string[];
  /** Its strings, numbers and labels. */
  texts: string[];
  /** The arguments and locals whose expressions read a secret. */
  secretAttributes: Attribute[];
}

/** The arguments of each block. */
type Computed = Map<Tree, Map<string, { value: Value; readsSecret: boolean }>>;

/** The text to write for an argument whose value is not known, or undefined to leave the argument out. */
type StandIn = (name: string, readsSecret: boolean) => string | undefined;

/** `files` must answer "encrypted" for each secret file. */
export function evaluatePublicJob(
  text: string,
  body: Body,
  block: Block,
  inputs: Map<string, PublicInput>,
  files: FileHost,
): PublicJob {
  const watchedFiles = interceptReads(files, (content) => {
    if (content === "encrypted") run.tainted = true;
    return content;
  });
  const run: Evaluation = new Evaluation({
    strict: false,
    functions: true,
    files: watchedFiles,
    keepsKnownParts: true,
  });
  const globals = new JobGlobals(run, text);
  const computed: Computed = new Map();
  const secretAttributes = new Set<Attribute>();
  run.source = text;
  run.globals = globals;
  run.observer = {
    onSecretRead: (attribute) => secretAttributes.add(attribute),
    onValue(tree, name, value, readsSecret) {
      computed.set(tree, (computed.get(tree) ?? new Map()).set(name, { value, readsSecret }));
    },
  };
  for (const declaration of findDeclarations(body)) globals.declare(declaration);
  for (const [name, { value, hasSecret }] of inputs) globals.supply(name, value, hasSecret);
  globals.evaluateLocals(body.blocks.flatMap((each) => (each.type === "locals" ? each.body.attributes : [])));
  const job = fillTree(run, emptyTree(block.type, block.labels, block.line), block.body, undefined);

  // A stand-in vouches for one value of its field, so it is used only where no secret could be that value.
  const secretNames = new Set(Array.from(secretAttributes, ({ name }) => name));
  const markUncomputed: StandIn = (name, readsSecret) =>
    readsSecret || secretNames.has(name) ? undefined : UNCOMPUTED;
  const omit: StandIn = () => undefined;
  const fillRequired: StandIn = (name) => (REQUIRED.has(name) ? HOLE : undefined);
  const candidates = [markUncomputed, omit, fillRequired].map((standIn) => writeBlock(job, computed, standIn));
  return { ...wordsOf(job, computed), candidates: [...new Set(candidates)], secretAttributes: [...secretAttributes] };
}

function writeBlock(tree: Tree, computed: Computed, standIn: StandIn): string {
  const labels = tree.labels.map((label) => quote(label ?? HOLE));
  const lines = [`${[tree.type, ...labels].join(" ")} {`];
  for (const [name, { value, readsSecret }] of computed.get(tree) ?? []) {
    const known = knownPart(value, standIn(name, readsSecret));
    if (known !== undefined) lines.push(`${name} = ${writeLiteral(known)}`);
  }
  for (const block of tree.blocks) lines.push(writeBlock(block, computed, standIn));
  return [...lines, "}\n"].join("\n");
}

function knownPart(value: Value, standIn: string | undefined): Value | undefined {
  if (!unknownIn(value)) return value;
  if (value instanceof Unknown) {
    const hasKnownLines = value instanceof PartialText && value.text.includes("\n");
    return hasKnownLines && standIn !== UNCOMPUTED ? value.text : standIn;
  }
  const known = (member: Value): Value | undefined => knownPart(member, standIn);
  if (value instanceof Sequence) return new Sequence(value.items.map(known).filter((item) => item !== undefined));
  const entries = new Map<string, Value>();
  for (const [key, member] of value instanceof Mapping ? value.entries : []) {
    const kept = known(member);
    if (kept !== undefined) entries.set(key, kept);
  }
  return new Mapping(entries);
}

function wordsOf(job: Tree, computed: Computed): Pick<PublicJob, "keys" | "texts"> {
  const keys = new Set<string>();
  const texts = new Set<string>();
  const visitEntry = (key: string, value: Value): void => {
    keys.add(key);
    visitValue(value);
  };
  const visitValue = (value: Value): void => {
    if (value instanceof PartialText) texts.add(value.text);
    else if (value instanceof Sequence) for (const item of value.items) visitValue(item);
    else if (value instanceof Mapping) for (const [key, member] of value.entries) visitEntry(key, member);
    else collectLeaves(value, texts);
  };
  const visitBlock = (tree: Tree): void => {
    keys.add(tree.type);
    for (const label of tree.labels) if (label !== undefined) texts.add(label);
    for (const [name, { value }] of computed.get(tree) ?? []) visitEntry(name, value);
    for (const block of tree.blocks) visitBlock(block);
  };
  visitBlock(job);
  return { keys: [...keys], texts: [...texts] };
}
