import { HlxError } from "../core/error.ts";
import { ENCRYPTED, Mapping, Sequence, type Value } from "../hcl/value.ts";
import { looksSecret } from "../secrets/mask.ts";
import type { Input } from "./inputs.ts";
import { type Declaration, defaultValue, suppliedValue } from "./variables.ts";

/** What a variable holds: the input that was given, or else its default. */
export function valueOfVariable(declaration: Declaration, input: Input | undefined): Value | undefined {
  if (input) return suppliedValue(declaration, input);
  try {
    return declaration.initial && defaultValue(declaration, declaration.initial);
  } catch (error) {
    // Nomad's parser reports a bad default.
    if (error instanceof HlxError) return undefined;
    throw error;
  }
}

/** Replaces each part of a value that has a secret-looking name with an unknown value, and adds it to `withheld`. */
export function withholdByName(name: string, value: Value, withheld: Value[]): Value {
  if (looksSecret(name) && !isSwitchOrEmpty(value)) {
    withheld.push(value);
    return ENCRYPTED;
  }
  if (value instanceof Sequence) {
    const items = value.items.map((item) => withholdByName("", item, withheld));
    return new Sequence(items, value.kind, value.element);
  }
  if (!(value instanceof Mapping)) return value;
  const entries = new Map<string, Value>();
  for (const [key, member] of value.entries) entries.set(key, withholdByName(key, member, withheld));
  return new Mapping(entries, value.kind, value.element);
}

/** Whether an input, or a member of it, has a secret-looking name. Text is not parsed yet, so any word of a map counts. */
export function hasSecretName(name: string, input: Input): boolean {
  if ("text" in input) return looksSecret(name) || (/^\s*[[{]/.test(input.text) && looksSecret(input.text));
  const withheld: Value[] = [];
  if ("value" in input) withholdByName(name, input.value, withheld);
  return withheld.length > 0;
}

/** `enable_auth = true` and `token = ""` have secret-looking names, and nothing to hide. */
function isSwitchOrEmpty(value: Value): boolean {
  return value === null || typeof value === "boolean" || value === "" || value === "true" || value === "false";
}
