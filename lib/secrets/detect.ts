import { isUtf16, textOf } from "./text.ts";

export type SopsFormat = "yaml" | "json" | "dotenv" | "binary";

export type Encryption =
  { scheme: "sops"; format: SopsFormat } | { scheme: "age" } | { scheme: "vault" } | { scheme: "vault-inline" };

/** Every encrypted file holds one of these, so most files are ruled out without being decoded. */
const MARKERS: Buffer[] = [
  "ENC[AES256_GCM,",
  "$ANSIBLE_VAULT;",
  " !vault",
  "age-encryption.org/v1",
  "-----BEGIN AGE ENC",
].map((marker) => Buffer.from(marker));

const AGE = /^(?:age-encryption\.org\/v1\r?(?:\n|$)|\s*-----BEGIN AGE ENCRYPTED FILE-----\r?(?:\n|$))/;
const VAULT = /^\s*\$ANSIBLE_VAULT;\d/;
// The tag alone, or the ciphertext alone, is a value that was cut short or pasted badly. It must not pass as plain.
const INLINE_VAULT =
  /^[^#\n]*(?:[:,[-] +(?:&\S+ +)?!vault(?:-encrypted)?\s|: +[|>][-+]?\s+\$ANSIBLE_VAULT;1\.\d;\S+\s+[\da-f]{64})/m;

// Real ciphertext, whole or cut off by the end of the file. `ENC[AES256_GCM,data:...]` in prose is neither.
const VALUE = String.raw`ENC\[AES256_GCM,(?:data:[\w+/=]*,iv:[\w+/=]{16}|[\w+/=:,]*\s*(?![\s\S]))`;
const JSON_VALUE = new RegExp(String.raw`[:,[]\s*"${VALUE}`);
const DOTENV_VALUE = new RegExp(`^[^#=\n]+= ?"?${VALUE}`, "m");
const YAML_VALUE = new RegExp(String.raw`^(?:[^#\n]*(?:: +|- +|[[,] *)["']?| *#)${VALUE}`, "m");

/** A first line of data: a key, a section, a document marker, or what a merge conflict leaves. */
const DATA_LINE = /^(?:["'].*["'] *:|[^:=]+:(?:\s|$)|(?:export )?[^\s=]+ *=|\w+ *\{|\[.*\]|---|%YAML|<{7})/;
/** Markdown and HCL may quote a whole encrypted file. */
const QUOTING = /^(?:```|~~~)|= *<<-?\w+\r?$/m;

/** Tells by content. `name` only separates SOPS's binary format from a JSON file whose one key is `data`. */
export function detectEncryption(bytes: Uint8Array, name: string): Encryption | undefined {
  // Wrapping the bytes in a Buffer would cost as much as the search.
  const holds = (marker: Buffer): boolean => Buffer.prototype.includes.call(bytes, marker);
  if (!isUtf16(bytes) && !MARKERS.some(holds)) return undefined;

  const text = textOf(bytes);
  if (AGE.test(text)) return { scheme: "age" };
  if (VAULT.test(text)) return { scheme: "vault" };
  if (/^\s*\{/.test(text) && JSON_VALUE.test(text)) {
    return { scheme: "sops", format: !/\.json$/i.test(name) && holdsOnlyData(text) ? "binary" : "json" };
  }
  if (!isData(text)) return undefined;
  if (!/^sops:/m.test(text) && DOTENV_VALUE.test(text)) return { scheme: "sops", format: "dotenv" };
  if (YAML_VALUE.test(text)) return { scheme: "sops", format: "yaml" };
  return INLINE_VAULT.test(text) ? { scheme: "vault-inline" } : undefined;
}

/** Whether a text reads as a data file, rather than as prose or code that quotes ciphertext. */
function isData(text: string): boolean {
  const firstLine = /^[ \t]*([^\s#;].*)/m.exec(text)?.[1];
  if (firstLine === undefined) return true;
  const startsAsData = DATA_LINE.test(firstLine) || /^[-{]/.test(firstLine);
  return startsAsData && !QUOTING.test(text);
}

function holdsOnlyData(text: string): boolean {
  try {
    const { sops: _, data, ...others }: Record<string, unknown> = JSON.parse(text);
    return typeof data === "string" && Object.keys(others).length === 0;
  } catch {
    return /^\s*\{\s*"data"/.test(text);
  }
}
