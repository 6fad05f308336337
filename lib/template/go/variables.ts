// Turns inputs into the values that a Go template sees.
import { LongNumber } from "../../hcl/number.ts";
import { Mapping, Sequence, Unknown, type Value } from "../../hcl/value.ts";
import { looksSecret } from "../../secrets/mask.ts";
import type { TemplateInput, TemplateInputs } from "../inputs.ts";
import { SECRET } from "../rendered.ts";
import { show } from "./format.ts";
import { fitsInt64, parseDecimalInteger } from "./strconv.ts";
import { ANY, GoList, GoMap, type GoValue, isNil } from "./value.ts";

const DICT = `map[string]${ANY}`;

/** A whole number becomes an `int`. With `typesMapLists`, a list of maps gets a type of its own, as in nomad-pack. */
export function fromHcl(value: Value, typesMapLists = false): GoValue {
  if (typeof value === "number") return Number.isInteger(value) ? BigInt(value) : value;
  if (value instanceof LongNumber) {
    const integer = parseDecimalInteger(value.text);
    return fitsInt64(integer) ? integer : Number(value.text);
  }
  const inner = (member: Value): GoValue => fromHcl(member, typesMapLists);
  if (value instanceof Mapping)
    return new GoMap(new Map(Array.from(value.entries, ([key, item]) => [key, inner(item)])));
  if (value instanceof Sequence)
    return new GoList(value.items.map(inner), typesMapLists && holdsMaps(value) ? DICT : ANY);
  return value instanceof Unknown ? null : value;
}

function holdsMaps({ items, element }: Sequence): boolean {
  if (items.length > 0) return items.every((item) => item instanceof Mapping);
  return typeof element !== "string" && (element.kind === "map" || element.kind === "object");
}

/** Puts a variable into `variables`, with a taint on all of it that is secret. */
export function setVariable(
  variables: GoMap,
  key: string,
  value: GoValue,
  { name, input, inputs }: { name: string; input: TemplateInput; inputs: TemplateInputs },
): void {
  const secrets: GoValue[] = [];
  variables.entries.set(key, value);
  if (input.isSecret || input.isEncrypted) variables.taintValue(key, SECRET);
  if (input.isSecret) secrets.push(value);
  else taintByName(variables, key, secrets);
  if (secrets.length > 0) inputs.noteSecret(name, secrets.flatMap(leavesOf));
}

/** A value under a secret-looking name is a secret, at any depth, unless it is a switch or empty. */
function taintByName(map: GoMap, key: string, secrets: GoValue[]): void {
  const value = map.entries.get(key);
  const isSwitchOrEmpty = isNil(value) || typeof value === "boolean" || ["", "true", "false"].includes(value as string);
  if (isSwitchOrEmpty) return;
  if (!looksSecret(String(key))) {
    taintWithinByName(value, secrets);
    return;
  }
  map.taintValue(key, SECRET);
  secrets.push(value);
}

function taintWithinByName(value: GoValue, secrets: GoValue[]): void {
  if (value instanceof GoList) for (const item of value.items) taintWithinByName(item, secrets);
  if (value instanceof GoMap) for (const key of value.entries.keys()) taintByName(value, key as string, secrets);
}

function leavesOf(value: GoValue): string[] {
  if (value instanceof GoList) return value.items.flatMap(leavesOf);
  if (value instanceof GoMap) return [...value.entries.values()].flatMap(leavesOf);
  return isNil(value) || typeof value === "boolean" ? [] : [show(value)];
}
