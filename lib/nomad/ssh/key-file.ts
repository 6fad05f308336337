import { readFileSync, statSync } from "node:fs";
import { type ParsedKey, utils } from "ssh2";
import { codeOf } from "../../core/error.ts";

/** Asks a person for a passphrase. Absent where there is nobody to ask. */
export type AskPassphrase = (question: string) => Promise<string>;

export interface KeyFile {
  /** For people. */
  name: string;
  /** Absent for an encrypted PEM file with no `.pub` beside it. */
  publicKey?: ParsedKey;
  /** Asks for the passphrase, if there is one, the first time. A string says why there is no key. */
  unlock(): Promise<ParsedKey | string>;
}

const MAX_BYTES = 64 * 1024;
const TRIES = 3;

/** A string says why the file is of no use. */
export function readKeyFile(path: string, ask: AskPassphrase | undefined): KeyFile | string {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (error) {
    return `Cannot read ${path} (${codeOf(error)}).`;
  }
  const key = keyOf(text, path, path, ask);
  if (key) return key;
  if (/BEGIN (ENCRYPTED )?PRIVATE KEY/.test(text))
    return `${path} is in PKCS#8 form, which hlx cannot read; \`ssh-keygen -p -f FILE\` rewrites it in OpenSSH's.`;
  return `${path} is not an Ed25519, ECDSA or RSA key.`;
}

/** The folder is not trusted: what it names may be a device or someone's secret, and the answer tells nothing of it. */
export function readFolderKey(path: string, ask: AskPassphrase | undefined): KeyFile | string {
  const name = "the key that hlx.hcl names";
  return keyOf(readSmallFile(path), path, name, ask) ?? `hlx cannot use ${name}.`;
}

/** Whether the file has the look of a key or a certificate, of any type. */
export function holdsKey(path: string): boolean {
  return /^\s*(-----BEGIN [A-Z ]*PRIVATE KEY-----|(ssh|ecdsa|sk)-\S+ AAAA)/.test(readSmallFile(path));
}

function readSmallFile(path: string): string {
  try {
    const stat = statSync(path);
    return stat.isFile() && stat.size > 0 && stat.size <= MAX_BYTES ? readFileSync(path, "utf8") : "";
  } catch {
    return "";
  }
}

function keyOf(text: string, path: string, name: string, ask: AskPassphrase | undefined): KeyFile | undefined {
  const plain = parse(text);
  if (plain) {
    const alone = `${name} is a public key, and no agent holds its private half.`;
    return { name, publicKey: plain, unlock: async () => (plain.isPrivateKey() ? plain : alone) };
  }
  const isOpenSsh = text.includes("BEGIN OPENSSH PRIVATE KEY");
  const publicKey = isOpenSsh ? publicHalf(text) : parse(readSmallFile(`${path}.pub`));
  const isEncryptedKey = isOpenSsh ? publicKey !== undefined : text.includes("Proc-Type: 4,ENCRYPTED");
  if (!isEncryptedKey) return undefined;

  async function unlock(): Promise<ParsedKey | string> {
    if (!ask) return `There is no terminal to ask for the passphrase of ${name}; load it into ssh-agent.`;
    for (let tries = 0; tries < TRIES; tries++) {
      const passphrase = await ask(`${tries > 0 ? "That is not it. " : ""}Passphrase for ${name}: `);
      if (passphrase === "") break;
      const key = parse(text, passphrase);
      if (key) return key;
    }
    return `No passphrase opened ${name}.`;
  }
  let unlocking: Promise<ParsedKey | string> | undefined;
  return { name, publicKey, unlock: () => (unlocking ??= unlock()) };
}

function parse(data: string | Buffer, passphrase?: string): ParsedKey | undefined {
  try {
    const key = utils.parseKey(data, passphrase);
    return key instanceof Error ? undefined : key;
  } catch {
    return undefined;
  }
}

/** OpenSSH's format keeps the public key in the clear, after three strings and a count. */
function publicHalf(text: string): ParsedKey | undefined {
  const bytes = Buffer.from(text.replace(/-----.*-----/g, ""), "base64");
  try {
    let at = "openssh-key-v1\0".length;
    for (let field = 0; field < 3; field++) at += 4 + bytes.readUInt32BE(at);
    return parse(bytes.subarray(at + 8, at + 8 + bytes.readUInt32BE(at + 4)));
  } catch {
    return undefined;
  }
}
