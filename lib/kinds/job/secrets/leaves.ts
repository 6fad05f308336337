import { isRecord } from "../../../core/data.ts";

/** One string, number or boolean in a job, or a key with nothing below it. */
export interface Leaf {
  /**
   * The keys that lead to it, without list positions and without the group and task. So a field has one name in every
   * version of a job, however its blocks are moved or renamed, and when Nomad copies it from the job to a group.
   */
  keys: string[];
  /** Undefined for null, and for an empty list or map. */
  text: string | undefined;
  isString: boolean;
  /** The positions of its group and task, as far as it is inside them. */
  owner: number[];
}

/** A leaf, with what in it comes from a secret. */
export interface TracedLeaf extends Leaf {
  isSecret: boolean;
  secretKeys: string[];
  /** The lines of a secret text that come from no secret. */
  publicLines?: ReadonlySet<string>;
}

const OWNERS = ["taskgroups", "tasks"];

export function leavesOf(job: unknown): Leaf[] {
  const leaves: Leaf[] = [];
  collect(job, [], [], leaves);
  return leaves;
}

function collect(value: unknown, keys: string[], owner: number[], leaves: Leaf[]): void {
  const isEmpty =
    value === null || value === undefined || (typeof value === "object" && Object.keys(value).length === 0);
  if (isEmpty) leaves.push({ keys, owner, text: undefined, isString: false });
  else if (Array.isArray(value)) for (const item of value) collect(item, keys, owner, leaves);
  else if (!isRecord(value)) leaves.push({ keys, owner, text: String(value), isString: typeof value === "string" });
  else for (const key of Object.keys(value)) collectMember(key, value[key], keys, owner, leaves);
}

function collectMember(key: string, member: unknown, keys: string[], owner: number[], leaves: Leaf[]): void {
  const holdsOwners = Array.isArray(member) && keys.length === 0 && key.toLowerCase() === OWNERS[owner.length];
  if (holdsOwners) for (const [position, each] of member.entries()) collect(each, [], [...owner, position], leaves);
  else collect(member, [...keys, key], owner, leaves);
}

/** The values of a job that no secret reaches. Most of its fields are unset, and those tell nothing. */
export function publicLeavesOf(job: unknown): TracedLeaf[] {
  return leavesOf(job)
    .filter(({ text }) => text !== undefined)
    .map(({ keys, owner, text, isString }) => ({ keys, owner, text, isString, isSecret: false, secretKeys: [] }));
}

/** `Env.DB_URL`. A job in JSON may spell Nomad's keys in any case, so fields are compared by `fieldId`. */
export function fieldName(keys: string[]): string {
  return keys.join(".");
}

export function fieldId(keys: string[]): string {
  return fieldName(keys).toLowerCase();
}

/** The secret keys of these leaves, and each line of their values that is not known to be public. */
export function secretTextsOf(leaves: TracedLeaf[]): string[] {
  const texts = leaves.flatMap(({ text, isSecret, secretKeys, publicLines }) => {
    const lines = isSecret && text ? text.split("\n") : [];
    return [...secretKeys, ...lines.filter((line) => !publicLines?.has(line))];
  });
  return [...new Set(texts)].filter((text) => text.trim() !== "");
}

export function publicTextsOf(leaves: TracedLeaf[]): string[] {
  return leaves.flatMap(({ text, isSecret, publicLines }) => (isSecret ? [...(publicLines ?? [])] : (text ?? [])));
}
