import { armor, Decrypter, Encrypter, identityToRecipient } from "age-encryption";
import { HlxError, messageOf } from "../core/error.ts";
import { damaged, noKey } from "./errors.ts";
import type { Keyring } from "./keyring.ts";
import type { Secret } from "./secret.ts";
import { bufferOf, textOf } from "./text.ts";

export const AGE_KEY_HINT = "Set SOPS_AGE_KEY or SOPS_AGE_KEY_FILE to a key that it is encrypted to.";

export function isArmored(bytes: Uint8Array): boolean {
  return bufferOf(bytes).toString("latin1", 0, 14) !== "age-encryption";
}

export async function decryptAge(bytes: Uint8Array, name: string, keyring: Keyring): Promise<Uint8Array> {
  const { identities, problems } = await keyring.ageKeys();
  const plaintext = await tryAge(bytes, name, identities);
  if (plaintext) return plaintext;
  const kinds = recipientKinds(bytes, name);
  const reason = `it is an age file for ${kinds.length} unnamed recipient(s), of type ${[...new Set(kinds)].join(", ")}`;
  const native = kinds.some((kind) => /x25519$/i.test(kind));
  throw noKey(name, reason, problems, native ? AGE_KEY_HINT : "Encrypt it to a key from `hlx secret keygen`.");
}

/** Taking in an identity works out its public key, which costs as much as opening a file with it. */
const decrypters = new WeakMap<readonly Secret[], Decrypter>();

function decrypterFor(identities: readonly Secret[]): Decrypter {
  const known = decrypters.get(identities);
  if (known) return known;
  const decrypter = new Decrypter();
  decrypters.set(identities, decrypter);
  for (const identity of identities) {
    try {
      decrypter.addIdentity(identity.reveal());
    } catch {
      // A mistyped key opens nothing, and the library's complaint would quote it.
    }
  }
  return decrypter;
}

/** The plaintext, or nothing when none of the identities is a recipient. */
export async function tryAge(bytes: Uint8Array, name: string, identities: Secret[]): Promise<Uint8Array | undefined> {
  const file = withoutArmor(bytes, name);
  try {
    return await decrypterFor(identities).decrypt(file);
  } catch (error) {
    if (messageOf(error).startsWith("no identity matched")) return undefined;
    throw damaged(name, "its age encryption does not verify");
  }
}

export async function encryptAge(plaintext: Uint8Array, recipients: string[], armored: boolean): Promise<Uint8Array> {
  const encrypter = new Encrypter();
  for (const recipient of recipients) {
    try {
      encrypter.addRecipient(recipient);
    } catch {
      throw new HlxError("invalid-recipient", `${recipient} is not a valid age public key.`, {
        hint: "Check it for a typo. Its owner can print it with `hlx secret keygen`.",
      });
    }
  }
  const file = await encrypter.encrypt(plaintext);
  return armored ? Buffer.from(armor.encode(file)) : file;
}

/** The public halves of those identities that are valid. */
export async function recipientsOf(identities: Secret[]): Promise<string[]> {
  const results = await Promise.allSettled(identities.map(async (identity) => identityToRecipient(identity.reveal())));
  return [...new Set(results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : [])))];
}

/** An age header tells how many recipients there are and of what type, but not who they are. */
export function recipientKinds(bytes: Uint8Array, name: string): string[] {
  const file = bufferOf(withoutArmor(bytes, name));
  const header = file.toString("latin1", 0, file.indexOf("\n---"));
  return (header.match(/(?<=^-> )[!-~]+/gm) ?? []).filter((kind) => !kind.endsWith("-grease"));
}

function withoutArmor(bytes: Uint8Array, name: string): Uint8Array {
  try {
    return isArmored(bytes) ? armor.decode(textOf(bytes)) : bytes;
  } catch {
    throw damaged(name, "its age armor is cut short or malformed");
  }
}
