// Reads the values of a SOPS file at a small part of the cost of opening it. It does not verify the file's MAC, so what
// it gives is fit only for masking, and never for deploying.
import { type Data, isRecord } from "../../core/data.ts";
import { parseSimpleYaml } from "../../core/simple-yaml.ts";
import type { Keyring } from "../keyring.ts";
import { unwrapDataKey } from "./age-data-key.ts";
import { isForNativeAgeKey, readMetadata } from "./metadata.ts";
import { contextOf, literalOf, openValue } from "./value.ts";

/** A float has several spellings, and other types are not text. */
const PLAIN_TYPES = ["str", "int", "bool"];

/**
 * Every scalar as text, or an empty map if it is plain that no key at hand opens the file. Undefined unless the file is
 * maps of such values in simple YAML, for an X25519 key.
 */
export async function peekAtSops(yaml: string, name: string, keyring: Keyring): Promise<Data | undefined> {
  const data = parseSimpleYaml(yaml);
  if (!isRecord(data)) return undefined;
  const { sops, ...sealed } = data;
  const [keys = [], otherGroup] = readMetadata(sops, name).groups;
  if (otherGroup) return undefined;
  const { identities, needSops } = await keyring.ageKeys();
  // A pull request's runner has no key, and need not find that out the slow way for every file.
  if (identities.length === 0 && !needSops && keys.every(isForNativeAgeKey)) return {};
  const key = await unwrapDataKey(keys, identities);
  return key && opened(sealed, [], key);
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
