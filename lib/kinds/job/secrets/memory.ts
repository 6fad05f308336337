import { isRecord } from "../../../core/data.ts";
import { digestOf } from "../../../core/digest.ts";
import { type Marks, mergeMarks } from "../../../secrets/marks.ts";
import { fieldId, fieldName, type Leaf, type TracedLeaf } from "./leaves.ts";
import type { Provenance } from "./provenance.ts";
import type { PublicTwin } from "./public-twin.ts";

/** What the ledger remembers of a job's secrets. It holds no secret, no secret key of a map, and no digest of either. */
export interface SecretMemory {
  /** Every field that has ever held a secret, such as `Env.DB_URL`. `Env.*` means that a key of `Env` was secret. */
  fields?: string[];
  /** The same from format 1, which kept only a field's last key. */
  names?: string[];
  /** Every mark that has ever applied to the job, so that a branch cannot unmask a value by dropping one. */
  marks?: Partial<Marks>;
  /** The secret inputs and files of the version that was last applied. */
  sources?: string[];
  /**
   * Digests of what was public in `fields` in that version, so that it stays readable once it is the old value.
   * `3-3,7-9:DIGEST` is of a text without those lines.
   */
  proofs?: string[];
}

const ANY_KEY = "*";
const DEEP_FIELD_KEYS = 4;
/** These bound the size of a ledger entry. What has no proof is only hidden when it need not be. */
const MAX_PROOFS = 200;
const MAX_RANGES = 64;

/** The memory in a job's ledger entry, whichever format wrote it. */
export function memoryIn(memo: unknown): SecretMemory | undefined {
  if (!isRecord(memo)) return undefined;
  const { secrets, hidden } = memo as { secrets?: SecretMemory; hidden?: string[] };
  return secrets ?? (hidden && { names: hidden });
}

/** Whether the memory already covers each secret source and mark that the job has now. */
export function isUpToDate(memory: SecretMemory | undefined, provenance: Provenance | undefined): boolean {
  return covers(memory?.sources, provenance?.sources) && knowsMarks(memory, provenance);
}

export function knowsMarks(memory: SecretMemory | undefined, provenance: Provenance | undefined): boolean {
  const marks = provenance?.marks;
  return covers(memory?.marks?.inputs, marks?.inputs) && covers(memory?.marks?.files, marks?.files);
}

function covers(known: string[] = [], wanted: string[] = []): boolean {
  return wanted.every((each) => known.includes(each));
}

/** The memory with the fields that are secret in `wanted` added, and with proofs for that version. */
export function remember(
  before: SecretMemory | undefined,
  provenance: Provenance | undefined,
  wanted: TracedLeaf[],
): SecretMemory {
  const secret = wanted.filter(({ isSecret }) => isSecret);
  // A key may have been recorded before it was known to be secret.
  const underSecretKeys = secret.filter(({ secretKeys }) => secretKeys.length > 0);
  const outdatedFields = new Set(underSecretKeys.map(({ keys }) => fieldName(keys)));
  const outdatedNames = new Set(underSecretKeys.flatMap(({ secretKeys }) => secretKeys));
  const oldFields = before?.fields?.filter((field) => !outdatedFields.has(field)) ?? [];
  const fields = [...new Set([...oldFields, ...secret.map(patternOf)])].sort();
  const names = before?.names?.filter((name) => !outdatedNames.has(name));

  const everSecret = new SecretFields({ fields, names });
  const proofs = new Set(wanted.flatMap((leaf) => proofsFor(leaf, everSecret)));
  const marks = mergeMarks(before?.marks, provenance?.marks);
  return {
    fields: unlessEmpty(fields),
    names: unlessEmpty(names),
    marks: marks.inputs.length + marks.files.length > 0 ? marks : undefined,
    sources: provenance?.sources,
    proofs: unlessEmpty([...proofs].slice(0, MAX_PROOFS)),
  };
}

/**
 * Tells what is secret in a job that Nomad holds, which may be any earlier version. In a field that has ever held a
 * secret, a value is public only if `twin` has it too or the memory has a proof of it.
 */
export function traceByMemory(leaves: Leaf[], memory: SecretMemory, twin?: PublicTwin): TracedLeaf[] {
  const everSecret = new SecretFields(memory);
  const proofs = new Set(memory.proofs);
  const lineProofs = [...proofs].filter((proof) => proof.includes(":"));
  const isPublicKey = (key: string): boolean => twin?.hasKey(key) === true || proofs.has(proofOf("key", key));
  return leaves.map((leaf) => {
    const { keys, text } = leaf;
    const secretKeys = everSecret.doubtfulKeys(keys).filter((key) => !isPublicKey(key));
    if (secretKeys.length > 0) return { ...leaf, secretKeys, isSecret: true };
    if (!text || !everSecret.has(keys)) return { ...leaf, secretKeys, isSecret: false };
    const isPublic = proofs.has(proofOf(fieldId(keys), text)) || (twin?.count(keys, text) ?? 0) > 0;
    if (isPublic) return { ...leaf, secretKeys, isSecret: false };
    const proven = lineProofs.flatMap((proof) => linesProvenBy(proof, keys, text));
    return { ...leaf, secretKeys, isSecret: true, publicLines: new Set([...proven, ...(twin?.linesOf(keys) ?? [])]) };
  });
}

class SecretFields {
  readonly #fields: Set<string>;
  readonly #names: Set<string>;
  readonly #deepFields: Set<string | undefined>;

  constructor({ fields = [], names }: SecretMemory) {
    this.#fields = new Set(fields.map((field) => field.toLowerCase()));
    this.#names = new Set(names);
    this.#deepFields = new Set(fields.flatMap((field) => endsOfDeepField(field.split(".")) ?? []));
  }

  /** A map that has had a secret key counts whole, since that key may since have been written out in the file. */
  has(keys: string[]): boolean {
    if (this.#fields.has(fieldId(keys)) || this.#deepFields.has(endsOfDeepField(keys))) return true;
    return this.#names.has(keys.at(-1) ?? "") || this.doubtfulKeys(keys).length > 0;
  }

  /** The keys at and below a map that has had a secret key. */
  doubtfulKeys(keys: string[]): string[] {
    const depth = keys.findIndex((_, at) => this.#fields.has(fieldId([...keys.slice(0, at), ANY_KEY])));
    return depth < 0 ? [] : keys.slice(depth);
  }
}

/** Nomad stores some deeply nested blocks under other names than its parser gives, as `Expose.Paths` for `Expose.Path`. */
function endsOfDeepField(keys: string[]): string | undefined {
  return keys.length >= DEEP_FIELD_KEYS ? `${keys[0]} ${keys.at(-1)}` : undefined;
}

function patternOf({ keys, secretKeys }: TracedLeaf): string {
  const depth = keys.findIndex((key) => secretKeys.includes(key));
  return fieldName(depth < 0 ? keys : [...keys.slice(0, depth), ANY_KEY]);
}

function proofsFor(leaf: TracedLeaf, everSecret: SecretFields): string[] {
  const { keys, text, isSecret, secretKeys, publicLines } = leaf;
  if (secretKeys.length > 0) return [];
  const ofKeys = everSecret.doubtfulKeys(keys).map((key) => proofOf("key", key));
  if (!text || !everSecret.has(keys)) return ofKeys;
  if (!isSecret) return [...ofKeys, proofOf(fieldId(keys), text)];

  const lines = text.split("\n");
  const kept = lines.filter((line) => publicLines?.has(line));
  const ranges: [first: number, last: number][] = [];
  for (const [at, line] of lines.entries()) {
    if (publicLines?.has(line)) continue;
    const latest = ranges.at(-1);
    if (latest?.[1] === at - 1) latest[1] = at;
    else ranges.push([at, at]);
  }
  if (kept.join("") === "" || ranges.length > MAX_RANGES) return ofKeys;
  return [...ofKeys, `${ranges.map((range) => range.join("-")).join(",")}:${proofOf(fieldId(keys), ...kept)}`];
}

/** The lines of `text` outside the proof's ranges, if they are the very lines that the proof was made of. */
function linesProvenBy(proof: string, keys: string[], text: string): string[] {
  const [written = "", digest] = proof.split(":");
  const ranges = written.split(",").map((range) => range.split("-").map(Number));
  const isLeftOut = (at: number): boolean => ranges.some(([first = -1, last = -1]) => first <= at && at <= last);
  const kept = text.split("\n").filter((_, at) => !isLeftOut(at));
  return proofOf(fieldId(keys), ...kept) === digest ? kept : [];
}

function proofOf(...parts: string[]): string {
  return digestOf(...parts).slice(0, 10);
}

function unlessEmpty(list: string[] | undefined): string[] | undefined {
  return list?.length ? list : undefined;
}
