import { basename, resolve } from "node:path";
import { HlxError } from "../../core/error.ts";
import { detectEncryption } from "../detect.ts";
import { encryptAndReport } from "../encrypt.ts";
import type { Keyring } from "../keyring.ts";
import { type Rule, ruleFor } from "../rules.ts";
import { readExisting, replaceIfUnchanged } from "./files.ts";

export type Encrypted = { path: string } & ({ already: true } | { already: false; rule: Rule; clear: string[] });

/** Encrypts in place. Nothing is written unless every file can be. */
export async function encryptFiles(paths: string[], keyring: Keyring): Promise<Encrypted[]> {
  const results: Encrypted[] = [];
  const writes: (() => Promise<void>)[] = [];
  for (const path of new Set(paths)) {
    const before = await readExisting(path);
    if (detectEncryption(before, path)) {
      results.push({ path, already: true });
      continue;
    }
    await refuseLockout(path, before, keyring);
    const rule = await ruleFor(path, keyring);
    const { bytes, clear } = await encryptAndReport(before, path, rule);
    writes.push(() => replaceIfUnchanged(path, before, bytes));
    results.push({ path, already: false, rule, clear });
  }
  for (const write of writes) await write();
  return results;
}

/** A wide glob can catch the two files that are needed to open the others. */
async function refuseLockout(path: string, content: Buffer, keyring: Keyring): Promise<void> {
  const { identities } = await keyring.ageKeys();
  const isKeyFile =
    /^AGE-SECRET-KEY-/m.test(content.toString("latin1")) && identities.some((key) => content.includes(key.reveal()));
  const { SOPS_CONFIG: chosen } = keyring.env();
  const isConfig = basename(path) === ".sops.yaml" || (Boolean(chosen) && resolve(path) === resolve(chosen ?? ""));
  if (!isKeyFile && !isConfig) return;
  throw new HlxError("cannot-encrypt", `${path} ${isKeyFile ? "holds your own key" : "is SOPS's configuration"}.`, {
    file: path,
    hint: "It must stay readable. Leave it out.",
  });
}
