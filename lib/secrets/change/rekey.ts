import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { HlxError } from "../../core/error.ts";
import { encryptAge, isArmored } from "../age.ts";
import { isNativeRecipient } from "../age-recipient.ts";
import { decrypt, notEncrypted } from "../decrypt.ts";
import { detectEncryption, type SopsFormat } from "../detect.ts";
import type { Keyring } from "../keyring.ts";
import { statedRule, unsupportedRecipients } from "../rules.ts";
import { describeKey } from "../sops/metadata.ts";
import { readSops } from "../sops/open.ts";
import { sealSops } from "../sops/seal.ts";
import { readExisting, replaceIfUnchanged } from "./files.ts";

export interface Rekeyed {
  path: string;
  added: string[];
  removed: string[];
}

export interface RekeyOutcome {
  rekeyed: Rekeyed[];
  /** age and ansible-vault files met in a folder. Whoever could read them still can. */
  skipped: string[];
}

type Replacement = Rekeyed & { bytes: Uint8Array };

/** Gives files, and the SOPS files in folders, a new data key. Nothing is written unless every file can be. */
export async function rekey(targets: string[], keyring: Keyring): Promise<RekeyOutcome> {
  const replacements = new Map<string, Replacement & { before: Buffer }>();
  const skipped = new Set<string>();
  for (const target of targets) {
    const isFolder = (await stat(target).catch(() => undefined))?.isDirectory() === true;
    for (const path of isFolder ? await filesIn(target) : [join(target)]) {
      const before = await readExisting(path);
      const encryption = detectEncryption(before, path);
      if (encryption?.scheme === "sops") {
        replacements.set(path, { before, ...(await rekeySops(before, path, encryption.format, keyring)) });
      } else if (isFolder) {
        // An age file may be somebody's private one, which a catch-all rule would open to the team.
        if (encryption) skipped.add(path);
      } else if (encryption?.scheme === "age") {
        replacements.set(path, { before, ...(await rekeyAge(before, path, keyring)) });
      } else if (encryption) {
        throw cannotRekey(path, "it has a password, not recipients", "Use `ansible-vault rekey`.");
      } else {
        throw notEncrypted(path);
      }
    }
  }
  for (const { path, before, bytes } of replacements.values()) await replaceIfUnchanged(path, before, bytes);
  return {
    rekeyed: [...replacements.values()].map(({ path, added, removed }) => ({ path, added, removed })),
    skipped: [...skipped].filter((path) => !replacements.has(path)),
  };
}

async function rekeySops(before: Buffer, path: string, format: SopsFormat, keyring: Keyring): Promise<Replacement> {
  const { groups, scope } = (await readSops(before, path, format)).metadata;
  const old = groups.flat().map(describeKey);
  let { recipients } = await statedRule(path, keyring);
  // With no rule the file keeps its recipients. Falling back to the user's own key would lock the others out.
  if (recipients.length === 0) {
    const foreign = groups.length > 1 ? ["several key_groups (Shamir)"] : old.filter((key) => !isNativeRecipient(key));
    if (foreign.length > 0) throw unsupportedRecipients(path, "its metadata", foreign);
    recipients = old;
  }
  const { bytes } = await sealSops(await decrypt(before, path, keyring), path, format, { recipients, scope });
  const added = recipients.filter((recipient) => !old.includes(recipient));
  return { path, bytes, added, removed: old.filter((recipient) => !recipients.includes(recipient)) };
}

async function rekeyAge(before: Buffer, path: string, keyring: Keyring): Promise<Replacement> {
  const { recipients } = await statedRule(path, keyring);
  if (recipients.length === 0) {
    throw cannotRekey(path, "an age file does not name its recipients", "List them in .sops.yaml.");
  }
  const bytes = await encryptAge(await decrypt(before, path, keyring), recipients, isArmored(before));
  return { path, bytes, added: [], removed: [] };
}

async function filesIn(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isFile()) files.push(path);
    const skip = entry.name.startsWith(".") || entry.name === "node_modules";
    if (entry.isDirectory() && !skip) files.push(...(await filesIn(path)));
  }
  return files.sort();
}

function cannotRekey(path: string, reason: string, hint: string): HlxError {
  return new HlxError("cannot-rekey", `Cannot rekey ${path}: ${reason}.`, { file: path, hint });
}
