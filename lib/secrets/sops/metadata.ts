import { isRecord } from "../../core/data.ts";
import { isNativeRecipient } from "../age-recipient.ts";
import { damaged } from "../errors.ts";
import { readScope, type Scope } from "./scope.ts";

/** For each kind of key that SOPS has, its fields. The first names the key. */
const KEY_FIELDS: Record<string, string[]> = {
  age: ["recipient"],
  pgp: ["fp"],
  kms: ["arn", "role", "context", "aws_profile"],
  gcp_kms: ["resource_id"],
  hckms: ["key_id"],
  azure_kv: ["vault_url", "name", "version"],
  hc_vault: ["vault_address", "engine_path", "key_name"],
};

/** The data key, encrypted to one recipient. */
export interface WrappedKey {
  kind: string;
  recipient: string;
  fields: Record<string, unknown>;
}

export interface Metadata {
  /** With several groups, each holds one Shamir share of the data key. */
  groups: WrappedKey[][];
  threshold: number;
  lastModified: string;
  mac: string;
  scope: Scope;
}

export function readMetadata(fields: unknown, name: string): Metadata {
  if (!isRecord(fields)) throw damaged(name, "it holds SOPS ciphertext but no `sops` metadata");
  const { lastmodified, mac, key_groups } = fields;
  const direct = keysIn(fields);
  const groups = direct.length > 0 ? [direct] : recordsIn(key_groups).map(keysIn);
  if (typeof lastmodified !== "string" || typeof mac !== "string" || !fields.version || groups.flat().length === 0) {
    throw damaged(name, "its `sops` metadata is incomplete");
  }
  const threshold = Number(fields.shamir_threshold ?? 0);
  return { groups, threshold, lastModified: lastmodified, mac, scope: readScope(fields, name) };
}

export function metadataFields({ groups, threshold, lastModified, mac, scope }: Metadata): Record<string, unknown> {
  const [only, ...others] = groups.map((keys) => {
    const kinds = [...Map.groupBy(keys, (key) => key.kind)];
    return Object.fromEntries(kinds.map(([kind, ofKind]) => [kind, ofKind.map((key) => key.fields)]));
  });
  const keys = others.length === 0 ? only : { key_groups: [only, ...others], shamir_threshold: threshold };
  // The version is the first SOPS that knows every setting which hlx writes.
  return { ...keys, lastmodified: lastModified, mac, ...scope, version: "3.9.0" };
}

/** Only an age identity that hlx reads itself opens such a key. */
export function isForNativeAgeKey({ kind, recipient }: WrappedKey): boolean {
  return kind === "age" && isNativeRecipient(recipient);
}

export function describeKey({ kind, recipient }: WrappedKey): string {
  const printable = recipient.replace(/\p{C}/gu, "");
  return kind === "age" ? printable : `${kind} ${printable}`;
}

function keysIn(group: Record<string, unknown>): WrappedKey[] {
  return Object.entries(KEY_FIELDS).flatMap(([kind, names]) =>
    recordsIn(group[kind]).map((entry) => {
      const known = ["enc", ...names, "created_at"].filter((field) => entry[field] !== undefined);
      const fields = Object.fromEntries(known.map((field) => [field, entry[field]]));
      return { kind, recipient: String(entry[names[0] ?? ""]), fields };
    }),
  );
}

function recordsIn(list: unknown): Record<string, unknown>[] {
  return Array.isArray(list) ? list.filter(isRecord) : [];
}
