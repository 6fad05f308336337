import { randomBytes } from "node:crypto";
import { HlxError } from "../../core/error.ts";
import { encryptAge } from "../age.ts";
import type { SopsFormat } from "../detect.ts";
import { unreadable } from "../errors.ts";
import { Secret } from "../secret.ts";
import { bufferOf, type Splice, splice, strictTextOf } from "../text.ts";
import { prepareDotenv } from "./dotenv.ts";
import { readTree } from "./formats.ts";
import { metadataFields, type WrappedKey } from "./metadata.ts";
import { type Opened, openSops, readSops, type SopsFile } from "./open.ts";
import { DEFAULT_SCOPE, Mac, type Scope, selector } from "./scope.ts";
import type { Tree } from "./tree.ts";
import { contextOf, literalOf, sealValue, typed, type Value } from "./value.ts";
import { survivesUnquoted } from "./yaml-scalar.ts";

export interface Sealed {
  bytes: Uint8Array;
  /** How many values are encrypted. */
  encrypted: number;
  /** The keys whose values the file's settings leave readable. */
  clear: string[];
}

interface Sealing {
  name: string;
  format: SopsFormat;
  scope: Scope;
  key: Secret<Uint8Array>;
  /** The values of the version before, whose ciphertext is kept where they have not changed. */
  reusable: Opened["sealed"];
  spellMetadata(tree: Tree, mac: string, lastModified: string): string;
}

/** Encrypts under a new data key. */
export async function sealSops(
  plaintext: Uint8Array,
  name: string,
  format: SopsFormat,
  { recipients, scope: wanted }: { recipients: string[]; scope: Scope },
): Promise<Sealed> {
  const key = randomBytes(32);
  const keys = await Promise.all(
    recipients.map(async (recipient): Promise<WrappedKey> => {
      const enc = bufferOf(await encryptAge(key, [recipient], true)).toString();
      return { kind: "age", recipient, fields: { enc, recipient } };
    }),
  );
  // A binary file has no keys to choose by. A rule meant for YAML would leave all of it in the clear.
  const scope = format === "binary" ? DEFAULT_SCOPE : wanted;
  const spellMetadata = (tree: Tree, mac: string, lastModified: string): string =>
    tree.spellMetadata(metadataFields({ groups: [keys], threshold: 0, lastModified, mac, scope }));
  return seal(plaintext, { name, format, scope, key: new Secret(key), reusable: [], spellMetadata });
}

/** Encrypts a new version of `file`. Unchanged values keep their ciphertext, so a diff shows only what changed. */
export function resealSops(plaintext: Uint8Array, file: SopsFile, key: Secret<Uint8Array>): Promise<Sealed> {
  const { name, format, metadata } = file;
  const spellMetadata = (_tree: Tree, mac: string, lastModified: string): string =>
    (file.tree.metadata?.source ?? "").replace(metadata.mac, mac).replace(metadata.lastModified, lastModified);
  const reusable = openSops(file, key).sealed;
  return seal(plaintext, { name, format, scope: metadata.scope, key, reusable, spellMetadata });
}

async function seal(plaintext: Uint8Array, sealing: Sealing): Promise<Sealed> {
  const { name, format, scope, key } = sealing;
  const tree = await plainTree(plaintext, name, format);
  const reusable = Map.groupBy(sealing.reusable, ({ path, value }) => reuseKeyOf(path, value, format));
  const isEncrypted = selector(scope, name);
  const mac = new Mac(scope);
  const splices: Splice[] = [];
  const clear: string[] = [];
  let encrypted = 0;
  for (const leaf of tree.leaves) {
    const { path, value } = leaf;
    if (value.data.length === 0) continue;
    if (!isEncrypted(leaf)) {
      mac.add(value, false);
      if (value.type !== "comment") clear.push(path.join("."));
      continue;
    }
    const old = reusable.get(reuseKeyOf(path, value, format))?.shift();
    mac.add(old?.value ?? value, true);
    splices.push(...leaf.writeSealed(old?.ciphertext ?? sealValue(value, key.reveal(), contextOf(path))));
    if (value.type !== "comment") encrypted++;
  }
  const lastModified = new Date().toISOString().replace(/\.\d+/, "");
  const sealedMac = sealValue(typed("str", mac.finish()), key.reveal(), lastModified);
  splices.push(...tree.addMetadata(sealing.spellMetadata(tree, sealedMac, lastModified)));
  const bytes = Buffer.from(splice(tree.text, splices));
  await verify(bytes, sealing);
  return { bytes, encrypted, clear: [...new Set(clear)] };
}

async function plainTree(plaintext: Uint8Array, name: string, format: SopsFormat): Promise<Tree> {
  if (format === "binary") {
    const tree = await readTree('{\n\t"data": ""\n}\n', name, format);
    const value: Value = { type: "str", data: bufferOf(plaintext) };
    return { ...tree, leaves: tree.leaves.map((leaf) => ({ ...leaf, value })) };
  }
  let text = strictTextOf(plaintext, name);
  if (format === "yaml") text = (await import("./yaml-prepare.ts")).prepareYaml(text, name);
  if (format === "dotenv") text = prepareDotenv(text);
  const tree = await readTree(text, name, format);
  const reserved = format === "dotenv" ? "a key that starts with `sops_`" : "a top-level key named `sops`";
  if (tree.metadata) throw unreadable(name, `has ${reserved}, which SOPS reserves for its metadata`);
  return tree;
}

/**
 * A text that is equal for two values if one can keep the other's ciphertext. A time or large float that SOPS wrote
 * comes back from the editor as a string, so it counts as one.
 */
function reuseKeyOf(path: string[], value: Value, format: SopsFormat): string {
  const respelled = format === "yaml" && value.type !== "comment" && !survivesUnquoted(literalOf(value));
  return JSON.stringify([path, respelled ? "str" : value.type, value.data.toString("base64")]);
}

/** The result is about to replace the only copy, so it must be known to open. */
async function verify(bytes: Uint8Array, { name, format, key }: Sealing): Promise<void> {
  try {
    openSops(await readSops(bytes, name, format), key);
  } catch (cause) {
    throw new HlxError("cannot-encrypt", `${name} would not decrypt again, so it was not written.`, {
      file: name,
      hint: "Write it as plain keys and values, with no leftover ENC[…] text.",
      cause,
    });
  }
}
