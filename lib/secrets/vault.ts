import { createCipheriv, createHmac, pbkdf2, randomBytes, timingSafeEqual } from "node:crypto";
import { promisify } from "node:util";
import { damaged, noKey } from "./errors.ts";
import type { Keyring } from "./keyring.ts";
import type { Secret } from "./secret.ts";

// Written on node:crypto because the `ansible-vault` package corrupts content that is not UTF-8.

export interface VaultKey {
  /** The first line, which holds the format version and the vault ID. */
  header: string;
  password: Secret<Buffer>;
}

export interface OpenVault extends VaultKey {
  plaintext: Buffer;
}

interface Envelope {
  header: string;
  id: string | undefined;
  salt: Buffer;
  mac: Buffer;
  ciphertext: Buffer;
}

const BLOCK = 16;

export async function openVault(text: string, name: string, keyring: Keyring): Promise<OpenVault> {
  const { header, id, salt, mac, ciphertext } = parseEnvelope(text, name);
  // As in Ansible, the ID only says which password to try first.
  const identities = keyring.vaultIdentities().toSorted((a, b) => Number(b.id === id) - Number(a.id === id));
  const problems: string[] = [];
  for (const identity of identities) {
    const found = await identity.read();
    if ("problem" in found) {
      problems.push(found.problem);
      continue;
    }
    const cipher = await deriveCipher(found.password, salt);
    if (!timingSafeEqual(cipher.sign(ciphertext), mac)) continue;
    const padded = cipher.apply(ciphertext);
    // PKCS #7: the last byte is the length of the padding.
    const plaintext = padded.subarray(0, padded.length - (padded.at(-1) ?? 0));
    return { header, password: found.password, plaintext };
  }
  if (identities.length > problems.length) {
    problems.push("The password is wrong, or the file was altered: the format cannot tell which");
  }
  const hint = `Set ANSIBLE_VAULT_PASSWORD_FILE${id ? `, or ANSIBLE_VAULT_IDENTITY_LIST=${id}@FILE` : ""}.`;
  throw noKey(name, `it needs the ansible-vault password for vault ID "${id ?? "default"}"`, problems, hint);
}

export async function sealVault(plaintext: Uint8Array, { header, password }: VaultKey): Promise<string> {
  const salt = randomBytes(32);
  const cipher = await deriveCipher(password, salt);
  const padding = BLOCK - (plaintext.length % BLOCK);
  const ciphertext = cipher.apply(Buffer.concat([plaintext, Buffer.alloc(padding, padding)]));
  const fields = [salt, cipher.sign(ciphertext), ciphertext].map((field) => field.toString("hex"));
  const body = Buffer.from(fields.join("\n")).toString("hex");
  return `${header}\n${body.replace(/.{1,80}/g, "$&\n")}`;
}

function parseEnvelope(text: string, name: string): Envelope {
  const start = /^\s*(\$ANSIBLE_VAULT;1\.[12];AES256(?:;([^\r\n]*\S))?)\s/.exec(text);
  if (!start?.[1]) throw damaged(name, "its header is not that of ansible-vault 1.1 or 1.2");
  const body = fromHex(text.slice(start[0].length).replace(/\s/g, ""));
  const [salt, mac, ciphertext, ...rest] = body?.toString("latin1").split("\n").map(fromHex) ?? [];
  if (!salt || mac?.length !== 32 || !ciphertext?.length || ciphertext.length % BLOCK !== 0 || rest.length > 0) {
    throw damaged(name, "its ansible-vault data is cut short or malformed");
  }
  return { header: start[1], id: start[2], salt, mac, ciphertext };
}

function fromHex(text: string): Buffer | undefined {
  return text.length % 2 === 0 && !/[^0-9a-f]/i.test(text) ? Buffer.from(text, "hex") : undefined;
}

interface Cipher {
  /** Counter mode: the same step encrypts and decrypts. */
  apply(data: Buffer): Buffer;
  sign(data: Buffer): Buffer;
}

async function deriveCipher(password: Secret<Buffer>, salt: Buffer): Promise<Cipher> {
  const keys = await promisify(pbkdf2)(password.reveal(), salt, 10_000, 80, "sha256");
  const [cipherKey, macKey, iv] = [keys.subarray(0, 32), keys.subarray(32, 64), keys.subarray(64)];
  return {
    apply: (data) => createCipheriv("aes-256-ctr", cipherKey, iv).update(data),
    sign: (data) => createHmac("sha256", macKey).update(data).digest(),
  };
}
