import { mkdir } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { writeAtomically } from "../core/atomic-write.ts";
import { mapLimited } from "../core/concurrency.ts";
import type { Environment } from "../core/environment.ts";
import { codeOf } from "../core/error.ts";
import { ensureKey, type OwnKey } from "../secrets/keygen.ts";
import { openKeyring } from "../secrets/keyring.ts";
import { type Rule, ruleFor } from "../secrets/rules.ts";
import { sealSops } from "../secrets/sops/seal.ts";
import type { NewFile } from "./importer.ts";
import { isRealFolder } from "./names.ts";

export interface Encrypted {
  files: number;
  /** Where the recipients came from, in words. */
  origins: string[];
  /** Set if there was no key to encrypt to, so that one was made. */
  newKey?: OwnKey;
}

interface Stored {
  file: string;
  data: string | Uint8Array;
}

/**
 * In place of the rule's own choice of values, which could leave an item readable by its name, or hide the path
 * from a plan that has no key.
 */
const ITEMS_ONLY = { encrypted_regex: "^items$" };

/** Writes one round after another. It encrypts all in memory first, so that a bad rule or key leaves nothing behind. */
export async function writeFiles(dir: string, rounds: NewFile[][], env: Environment): Promise<Encrypted> {
  const keyring = openKeyring(env);
  const origins = new Set<string>();
  let making: Promise<OwnKey> | undefined;
  const ruleOf = (file: string): Promise<Rule> =>
    ruleFor(join(dir, file), keyring).catch(async (error: unknown) => {
      if (codeOf(error) !== "no-recipients") throw error;
      making ??= ensureKey(keyring);
      await making;
      return ruleFor(join(dir, file), keyring);
    });

  const store = async ({ file, text, encrypt }: NewFile): Promise<Stored> => {
    if (!encrypt) return { file, data: text };
    const { recipients, origin } = await ruleOf(file);
    origins.add(origin);
    const format = encrypt === "items" ? "yaml" : "binary";
    return { file, data: (await sealSops(Buffer.from(text), file, format, { recipients, scope: ITEMS_ONLY })).bytes };
  };
  const write = async ({ file, data }: Stored): Promise<void> => {
    const path = join(dir, file);
    if (!isRealFolder(dir, posix.dirname(file))) await mkdir(dirname(path), { recursive: true });
    await writeAtomically(path, data, { exclusive: true });
  };
  const stored = await mapLimited(rounds, 1, (round) => mapLimited(round, 8, store));
  for (const round of stored) await mapLimited(round, 16, write);
  return { files: rounds.flat().filter(({ encrypt }) => encrypt).length, origins: [...origins], newKey: await making };
}
