// Reads the values of a SOPS file at a small part of the cost of opening it. It does not verify the file's MAC, so what
// it gives is fit only for masking, and never for deploying.
import { type Data, isRecord } from "../../core/data.ts";
import { parseSimpleYaml } from "../../core/simple-yaml.ts";
import type { Keyring } from "../keyring.ts";
import { unwrapDataKey } from "./age-data-key.ts";
import { contextOf, literalOf, openValue } from "./value.ts";

/** A float has several spellings, and other types are not text. */
const PLAIN_TYPES = ["str", "int", "bool"];

/** Every scalar as text. Undefined unless the file is maps of such values in simple YAML, for an age key at hand. */
export async function peekAtSops(yaml: string, keyring: Keyring): Promise<Data | undefined> {
  const data = parseSimpleYaml(yaml);
  if (!isRecord(data)) return undefined;
  const { sops, ...sealed } = data;
  if (!isRecord(sops) || !Array.isArray(sops.age)) return undefined;
  const { identities } = await keyring.ageKeys();
  for (const wrapped of sops.age) {
    const key = isRecord(wrapped) ? await unwrapDataKey(String(wrapped.enc), identities) : undefined;
    if (key) return opened(sealed, [], key);
  }
  return undefined;
}

function opened(data: Data, path: string[], key: Uint8Array): Data | undefined {
  if (typeof data === "string") {
    if (!data.startsWith("ENC[")) return data;
    const value = openValue(data, key, contextOf(path));
    return value && PLAIN_TYPES.includes(value.type) ? literalOf(value) : undefined;
  }
  if (!isRecord(data)) return undefined;
  const map: Record<string, Data> = {};
  for (const name of Object.keys(data)) {
    const value = opened(data[name] as Data, [...path, name], key);
    if (value === undefined) return undefined;
    map[name] = value;
  }
  return map;
}
