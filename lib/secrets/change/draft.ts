import { resolve } from "node:path";
import { HlxError } from "../../core/error.ts";
import { decryptAge, encryptAge, isArmored, recipientKinds, recipientsOf, tryAge } from "../age.ts";
import { notEncrypted } from "../decrypt.ts";
import { detectEncryption, type SopsFormat } from "../detect.ts";
import { encryptAndReport } from "../encrypt.ts";
import type { Keyring } from "../keyring.ts";
import { ruleFor, statedRule } from "../rules.ts";
import { dataKeyOf, openSops, readSops } from "../sops/open.ts";
import { decryptWithProgram } from "../sops/program.ts";
import { resealSops } from "../sops/seal.ts";
import { bufferOf, strictTextOf, textOf } from "../text.ts";
import { openVault, sealVault } from "../vault.ts";
import { openInlineVault, revealInlineVault, sealInlineVault } from "../vault-inline.ts";
import { readIfPresent, replaceIfUnchanged } from "./files.ts";

/** Throws an HlxError if `text` would not load as the file at `path`. */
export type Check = (path: string, text: string) => void;

export type Syntax = "yaml" | "yaml-with-vault" | "json" | "dotenv" | "hcl";

export interface Saved {
  changed: boolean;
  /** The keys whose values the file's settings leave readable. */
  clear: string[];
  /** For a new file, where its recipients came from. */
  origin?: string;
}

/** An encrypted file, open for change. Saving keeps its scheme and recipients. */
export interface Draft {
  plaintext: Uint8Array;
  syntax: Syntax | undefined;
  save(plaintext: Uint8Array): Promise<Saved>;
}

interface Opened {
  plaintext: Uint8Array;
  syntax?: Syntax;
  origin?: string;
  /** Encrypts a new version. `loaded` is the text that a deploy will see, where that is not the plaintext. */
  seal(plaintext: Uint8Array): Promise<{ bytes: Uint8Array; clear?: string[]; loaded?: string }>;
}

/** A file that is missing or empty becomes a new SOPS file. */
export async function openDraft(path: string, keyring: Keyring, check: Check): Promise<Draft> {
  const before = await readIfPresent(path);
  const opened = before?.length ? await openExisting(before, path, keyring) : await openNew(path, keyring);
  const save = async (plaintext: Uint8Array): Promise<Saved> => {
    if (bufferOf(plaintext).equals(opened.plaintext)) return { changed: false, clear: [] };
    const { bytes, clear = [], loaded } = await opened.seal(plaintext);
    // The check gets the absolute path, so that it sees `variables/` even when hlx runs inside that folder.
    check(resolve(path), loaded ?? textOf(plaintext));
    await replaceIfUnchanged(path, before, before ? withLineEndsOf(before, bytes) : bytes);
    return { changed: true, clear, origin: opened.origin };
  };
  return { plaintext: opened.plaintext, syntax: opened.syntax ?? syntaxByName(path), save };
}

/** `web.yaml.age` holds `web.yaml`. */
export function plainName(path: string): string {
  return path.replace(/\.(?:age|vault|enc|sops)$/i, "");
}

async function openNew(path: string, keyring: Keyring): Promise<Opened> {
  const rule = await ruleFor(path, keyring);
  const seal: Opened["seal"] = /\.age$/i.test(path)
    ? async (plaintext) => ({ bytes: await encryptAge(plaintext, rule.recipients, true) })
    : (plaintext) => encryptAndReport(plaintext, path, rule);
  return { plaintext: new Uint8Array(), origin: rule.origin, seal };
}

async function openExisting(bytes: Buffer, path: string, keyring: Keyring): Promise<Opened> {
  const encryption = detectEncryption(bytes, path);
  switch (encryption?.scheme) {
    case "sops":
      return openSopsFile(bytes, path, encryption.format, keyring);
    case "age": {
      const plaintext = await decryptAge(bytes, path, keyring);
      const recipients = await ageRecipients(bytes, path, keyring);
      return { plaintext, seal: async (next) => ({ bytes: await encryptAge(next, recipients, isArmored(bytes)) }) };
    }
    case "vault": {
      const vault = await openVault(textOf(bytes), path, keyring);
      return {
        plaintext: vault.plaintext,
        seal: async (next) => ({ bytes: Buffer.from(await sealVault(next, vault)) }),
      };
    }
    case "vault-inline": {
      const vault = await openInlineVault(textOf(bytes), path, keyring);
      const seal: Opened["seal"] = async (next) => {
        const text = await sealInlineVault(strictTextOf(next, path), path, vault);
        const loaded = revealInlineVault(await openInlineVault(text, path, keyring), false);
        return { bytes: Buffer.from(text), loaded };
      };
      return { plaintext: Buffer.from(revealInlineVault(vault, true)), syntax: "yaml-with-vault", seal };
    }
    case undefined:
      throw notEncrypted(path);
  }
}

async function openSopsFile(bytes: Buffer, path: string, format: SopsFormat, keyring: Keyring): Promise<Opened> {
  const file = await readSops(bytes, path, format);
  const key = await dataKeyOf(file, keyring);
  if (!key) {
    // Throws the usual explanation, unless `sops` has a key that hlx lacks.
    await decryptWithProgram(file, keyring);
    throw new HlxError("no-key", `Only the \`sops\` program can use your key for ${path}.`, {
      file: path,
      hint: `Change it with \`sops edit ${path}\`.`,
    });
  }
  return {
    plaintext: openSops(file, key).plaintext,
    syntax: format === "binary" ? undefined : format,
    seal: (next) => resealSops(next, file, key),
  };
}

/** An age file does not name its recipients. Either they are all the user's own keys, or a rule must list them. */
async function ageRecipients(bytes: Buffer, path: string, keyring: Keyring): Promise<string[]> {
  const count = recipientKinds(bytes, path).length;
  const { identities } = await keyring.ageKeys();
  const opens = await Promise.all(identities.map((identity) => tryAge(bytes, path, [identity])));
  const own = await recipientsOf(identities.filter((_, index) => opens[index]));
  if (own.length === count) return own;
  const { recipients } = await statedRule(path, keyring);
  if (recipients.length === count && own.every((recipient) => recipients.includes(recipient))) return recipients;
  throw new HlxError("unknown-recipients", `${path} has ${count} age recipients, and does not say who they are.`, {
    file: path,
    hint: `List all ${count} in .sops.yaml, so that saving locks nobody out.`,
  });
}

function syntaxByName(path: string): Syntax | undefined {
  const name = plainName(path).toLowerCase();
  if (/\.ya?ml$/.test(name)) return "yaml";
  if (name.endsWith(".json")) return "json";
  if (/\.(?:hcl|vars)$/.test(name)) return "hcl";
  return /\.(?:dot)?env(?:\.\w+)?$/.test(name) ? "dotenv" : undefined;
}

/** Keeps a checkout with Windows line ends from showing every line as changed. */
function withLineEndsOf(before: Buffer, after: Uint8Array): Uint8Array {
  const old = before.toString("latin1");
  if (!old.includes("\r\n") || /(?<!\r)\n/.test(old)) return after;
  return Buffer.from(bufferOf(after).toString().replaceAll("\n", "\r\n"));
}
