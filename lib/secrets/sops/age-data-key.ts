// Unwraps the data key of a SOPS file from the small age file that holds it. The age library works on streams, which
// for 32 bytes cost several times what the cryptography does. This reads only the one layout that SOPS writes for an
// X25519 recipient, verifies all that age does, and leaves every other case, and every failure, to the library.
import {
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  hkdfSync,
  type KeyObject,
  timingSafeEqual,
} from "node:crypto";
import { promisify } from "node:util";
import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import { bech32 } from "@scure/base";
import type { Secret } from "../secret.ts";
import type { WrappedKey } from "./metadata.ts";

const FORMAT = "age-encryption.org/v1";
const ARMOR =
  /^-----BEGIN AGE ENCRYPTED FILE-----\n((?:[A-Za-z0-9+/]{64}\n){4}[A-Za-z0-9+/]{54}==\n)-----END AGE ENCRYPTED FILE-----\n?$/;
/** The last of 43 characters of base64 has two bits to spare, which must be zero. */
const BYTES_32 = "([A-Za-z0-9+/]{42}[AEIMQUYcgkosw048])";
const HEADER = new RegExp(`^(${RegExp.escape(FORMAT)}\\n-> X25519 ${BYTES_32}\\n${BYTES_32}\\n---) ${BYTES_32}\\n`);
const PKCS8_PREFIX = Buffer.from("302e020100300506032b656e04220420", "hex");
const SALT_LENGTH = 16;
const ZERO_NONCE = new Uint8Array(12);
/** Of a payload's first chunk, where that is also its last. */
const ONLY_CHUNK_NONCE = Uint8Array.of(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);

/** It runs on another thread. */
const agreeOnSecret = promisify(diffieHellman) as (keys: Parameters<typeof diffieHellman>[0]) => Promise<Buffer>;

interface KeyPair {
  privateKey: KeyObject;
  publicBytes: Buffer;
}

const keyPairs = new WeakMap<Secret, KeyPair | undefined>();

/** Undefined unless one of the X25519 identities opens one of the copies. */
export async function unwrapDataKey(
  copies: WrappedKey[],
  identities: readonly Secret[],
): Promise<Uint8Array | undefined> {
  for (const { kind, fields } of copies) {
    const key = kind === "age" ? await unwrapCopy(String(fields.enc), identities) : undefined;
    if (key) return key;
  }
  return undefined;
}

async function unwrapCopy(armored: string, identities: readonly Secret[]): Promise<Uint8Array | undefined> {
  const file = Buffer.from(ARMOR.exec(armored)?.[1] ?? "", "base64");
  const [header, signedPart = "", share = "", wrappedKey = "", mac = ""] = HEADER.exec(file.toString("latin1")) ?? [];
  if (!header) return undefined;
  for (const identity of identities) {
    const keyPair = keyPairs.getOrInsertComputed(identity, keyPairOf);
    const fileKey = keyPair && (await unwrapFileKey(keyPair, share, wrappedKey));
    if (!fileKey) continue;
    const expected = new Bun.CryptoHasher("sha256", derive(fileKey, "", "header")).update(signedPart).digest();
    if (!timingSafeEqual(expected, Buffer.from(mac, "base64"))) return undefined;
    const salt = file.subarray(header.length, header.length + SALT_LENGTH);
    return open(derive(fileKey, salt, "payload"), ONLY_CHUNK_NONCE, file.subarray(header.length + SALT_LENGTH));
  }
  return undefined;
}

async function unwrapFileKey(own: KeyPair, share: string, wrappedKey: string): Promise<Uint8Array | undefined> {
  const shareBytes = Buffer.from(share, "base64");
  const key = { kty: "OKP", crv: "X25519", x: shareBytes.toString("base64url") };
  let secret: Buffer;
  try {
    secret = await agreeOnSecret({ privateKey: own.privateKey, publicKey: createPublicKey({ key, format: "jwk" }) });
  } catch {
    // The share is a point of low order.
    return undefined;
  }
  const wrappingKey = derive(secret, Buffer.concat([shareBytes, own.publicBytes]), `${FORMAT}/X25519`);
  return open(wrappingKey, ZERO_NONCE, Buffer.from(wrappedKey, "base64"));
}

/** Undefined for a post-quantum identity, and for a mistyped one. */
function keyPairOf(identity: Secret): KeyPair | undefined {
  try {
    const { prefix, bytes } = bech32.decodeToBytes(identity.reveal());
    if (prefix !== "age-secret-key-" || bytes.length !== 32) return undefined;
    const privateKey = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, bytes]), format: "der", type: "pkcs8" });
    return { privateKey, publicBytes: Buffer.from(privateKey.export({ format: "jwk" }).x ?? "", "base64url") };
  } catch {
    return undefined;
  }
}

function derive(secret: Uint8Array, salt: Uint8Array | string, label: string): Uint8Array {
  return new Uint8Array(hkdfSync("sha256", secret, salt, label, 32));
}

function open(key: Uint8Array, nonce: Uint8Array, sealed: Uint8Array): Uint8Array | undefined {
  try {
    return chacha20poly1305(key, nonce).decrypt(sealed);
  } catch {
    return undefined;
  }
}
