import { HlxError } from "../../core/error.ts";
import { tryAge } from "../age.ts";
import type { SopsFormat } from "../detect.ts";
import { damaged } from "../errors.ts";
import type { Keyring } from "../keyring.ts";
import { Secret } from "../secret.ts";
import { type Splice, splice, textOf } from "../text.ts";
import { unwrapDataKey } from "./age-data-key.ts";
import { readTree } from "./formats.ts";
import { type Metadata, readMetadata } from "./metadata.ts";
import { decryptWithProgram } from "./program.ts";
import { Mac, selector } from "./scope.ts";
import type { Leaf, Tree } from "./tree.ts";
import { contextOf, openValue, type Value } from "./value.ts";

export interface SopsFile {
  name: string;
  format: SopsFormat;
  tree: Tree;
  metadata: Metadata;
}

export interface Opened {
  plaintext: Uint8Array;
  /** What was encrypted, with the ciphertext that it had. */
  sealed: { path: string[]; value: Value; ciphertext: string }[];
}

export async function decryptSops(
  bytes: Uint8Array,
  name: string,
  format: SopsFormat,
  keyring: Keyring,
): Promise<Uint8Array> {
  const file = await readSops(bytes, name, format);
  const key = await dataKeyOf(file, keyring);
  return key ? openSops(file, key).plaintext : decryptWithProgram(file, keyring);
}

export async function readSops(bytes: Uint8Array, name: string, format: SopsFormat): Promise<SopsFile> {
  const text = textOf(bytes);
  if (format === "dotenv" && /^\[sops\]\r?$/m.test(text)) {
    throw new HlxError("unsupported-encryption", `${name} is in SOPS's INI format, which hlx does not read.`, {
      file: name,
      hint: "Decrypt it with `sops decrypt --in-place`, then run `hlx secret encrypt`, which encrypts it whole.",
    });
  }
  const tree = await readTree(text, name, format).catch((error: unknown) => {
    const line = error instanceof HlxError ? error.place.line : undefined;
    throw damaged(name, `it is cut short or malformed${line ? ` at line ${line}` : ""}`);
  });
  return { name, format, tree, metadata: readMetadata(tree.metadata?.fields, name) };
}

/** The key that the file's values are encrypted with. Undefined if no age key at hand unwraps it. */
export async function dataKeyOf(file: SopsFile, keyring: Keyring): Promise<Secret<Uint8Array> | undefined> {
  const [group = [], ...otherGroups] = file.metadata.groups;
  if (otherGroups.length > 0) return undefined;
  const { identities } = await keyring.ageKeys();
  const usual = await unwrapDataKey(group, identities);
  if (usual) return new Secret(usual);
  let failure: unknown;
  for (const { fields } of group.filter(({ kind }) => kind === "age")) {
    try {
      const key = await tryAge(Buffer.from(String(fields.enc)), file.name, identities);
      if (key) return new Secret(key);
    } catch (error) {
      // Damage to a teammate's copy of the key does not matter if ours is sound.
      failure = error;
    }
  }
  if (failure) throw failure;
  return undefined;
}

/** Decrypts, and verifies the MAC. */
export function openSops({ name, format, tree, metadata }: SopsFile, dataKey: Secret<Uint8Array>): Opened {
  const key = dataKey.reveal();
  const isEncrypted = selector(metadata.scope, name);
  const mac = new Mac(metadata.scope);
  const sealed: Opened["sealed"] = [];
  const splices: Splice[] = [...(tree.metadata?.removal ?? [])];
  for (const leaf of tree.leaves) {
    const comment = leaf.value.type === "comment";
    const ciphertext = leaf.value.data.toString();
    if (!comment && (ciphertext === "" || !isEncrypted(leaf))) {
      // Outside the MAC, a key can be renamed so that its ciphertext passes for a plain value.
      if (ciphertext.startsWith("ENC[AES256_GCM,")) throw damaged(name, `${label(leaf)} should not be encrypted`);
      mac.add(leaf.value, false);
      continue;
    }
    const value = openLeaf(leaf, ciphertext, key);
    // As in SOPS, anyone may add a comment in the clear.
    if (comment && value?.type !== "comment") continue;
    const written = value && leaf.writePlain(value);
    if (!value || !written) throw damaged(name, `${label(leaf)} does not decrypt`);
    mac.add(value, true);
    sealed.push({ path: leaf.path, value, ciphertext });
    if (format !== "binary") splices.push(...written);
  }
  if (openValue(metadata.mac, key, metadata.lastModified)?.data.toString() !== mac.finish()) {
    throw damaged(name, "its MAC does not match its values");
  }
  if (format !== "binary") return { plaintext: Buffer.from(splice(tree.text, splices)), sealed };
  return { plaintext: (sealed[0] ?? tree.leaves[0])?.value.data ?? Buffer.alloc(0), sealed };
}

function openLeaf(leaf: Leaf, ciphertext: string, key: Uint8Array): Value | undefined {
  for (const path of [leaf.path, ...(leaf.otherPaths ?? [])]) {
    const value = openValue(ciphertext, key, contextOf(path));
    if (value) return value;
  }
  return undefined;
}

function label(leaf: Leaf): string {
  return `the value of ${JSON.stringify(leaf.path.join("."))}`;
}
