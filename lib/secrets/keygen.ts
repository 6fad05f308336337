import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { generateX25519Identity, identityToRecipient } from "age-encryption";
import { writeAtomically } from "../core/atomic-write.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { recipientsOf } from "./age.ts";
import { defaultKeyFile, identitiesIn, type Keyring } from "./keyring.ts";
import { Secret } from "./secret.ts";

export interface OwnKey {
  /** The public key, `age1…`. */
  recipient: string;
  /** The private key's file, or `SOPS_AGE_KEY`. */
  location: string;
  created: boolean;
}

/** The user's age key, or the one in `file`, made first if there is none. Nothing is ever overwritten. */
export async function ensureKey(keyring: Keyring, file?: string): Promise<OwnKey> {
  const env = keyring.env();
  if (!file && env.SOPS_AGE_KEY) return existingKey(env.SOPS_AGE_KEY, "SOPS_AGE_KEY");
  const location = file ?? (env.SOPS_AGE_KEY_FILE || defaultKeyFile(env));
  if (location.includes("AGE-SECRET-KEY-")) {
    throw new HlxError("no-key", "A private key was given where the path of a key file belongs.", {
      hint: "Put the key itself in SOPS_AGE_KEY.",
    });
  }
  try {
    return await existingKey(await readFile(location, "utf8"), location);
  } catch (error) {
    if (error instanceof HlxError) throw error;
    if (codeOf(error) !== "ENOENT") throw unusable(location, `cannot be read (${codeOf(error)})`);
  }

  // The keyring reads its keys once. It does so here, before the file exists, and is then given the new key below.
  const known = file ? [] : (await keyring.ageKeys()).identities;
  const identity = await generateX25519Identity();
  const recipient = await identityToRecipient(identity);
  // If this fails, so does the write, which explains it.
  await mkdir(dirname(location), { recursive: true, mode: 0o700 }).catch(() => undefined);
  const text = `# created: ${new Date().toISOString()}\n# public key: ${recipient}\n${identity}\n`;
  await writeAtomically(location, text, { mode: 0o600, exclusive: true });
  known.unshift(new Secret(identity));
  return { recipient, location, created: true };
}

async function existingKey(text: string, location: string): Promise<OwnKey> {
  const [recipient] = await recipientsOf(identitiesIn(text));
  if (!recipient) throw unusable(location, "exists, but holds no age key that hlx can use");
  return { recipient, location, created: false };
}

function unusable(location: string, reason: string): HlxError {
  return new HlxError("no-key", `${location} ${reason}.`, {
    hint: "hlx leaves it alone. Make a key elsewhere with `hlx secret keygen --output FILE`.",
  });
}
