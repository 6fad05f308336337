import { existsSync, readFileSync, rmSync } from "node:fs";
import { writeAtomically } from "../core/atomic-write.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { sendBootstrapSecret } from "../nomad/api/acl.ts";
import { Client } from "../nomad/client.ts";
import { Cluster } from "../nomad/cluster.ts";
import { nomadSaid } from "../nomad/failure.ts";
import { decrypt } from "../secrets/decrypt.ts";
import { encryptSops } from "../secrets/encrypt.ts";
import { type Keyring, openKeyring } from "../secrets/keyring.ts";
import { ruleFor } from "../secrets/rules.ts";
import { Secret } from "../secrets/secret.ts";
import type { Session } from "./session.ts";

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/;

/**
 * Bootstraps ACLs with a secret that is chosen here and saved first, so that no crash or lost reply can lose it.
 * Run again, it picks up the saved secret. Returns false if the cluster was bootstrapped with it already.
 */
export async function bootstrapAcls({ client, env }: Session, file: string): Promise<boolean> {
  const keyring = openKeyring(env);
  const isNew = !existsSync(file);
  if (isNew) await save(file, keyring);
  const anonymous = new Client({ ...client.settings, token: undefined }, client.options);
  try {
    // Reading it back proves that the key at hand opens the file, while there is still nothing to lose.
    const secret = await load(file, keyring);
    try {
      await sendBootstrapSecret(anonymous, secret);
      return true;
    } catch (error) {
      if (nomadSaid(error, /ACL support disabled/))
        throw new HlxError("acls-disabled", "This cluster has ACLs turned off.", {
          hint: "Set acl { enabled = true } on every agent, and restart them.",
        });
      if (!nomadSaid(error, /already done/)) throw error;
      if (await isManagementToken(client, secret)) return isNew;
      throw new HlxError("bootstrapped", "This cluster's ACLs were bootstrapped before, with another token.", {
        hint: "Use that token. If it is lost, follow the reset procedure in Nomad's ACL guide, then run this again.",
      });
    }
  } catch (error) {
    // Only an outright refusal shows that the secret is of no use.
    if (isNew && error instanceof HlxError && ["acls-disabled", "bootstrapped", "no-key"].includes(error.code))
      rmSync(file);
    throw error;
  }
}

async function save(file: string, keyring: Keyring): Promise<void> {
  const secret = crypto.randomUUID();
  const text = tokenFileText(file, secret);
  const encrypted = await encryptSops(Buffer.from(text), file, await ruleFor(file, keyring));
  if (Buffer.from(encrypted).includes(secret)) {
    throw new HlxError("not-encrypted", `The rule in .sops.yaml for ${file} would leave the token unencrypted.`, {
      hint: "Widen its encrypted_regex, or choose another file with --output.",
    });
  }
  await writeAtomically(file, encrypted, { exclusive: true, mode: 0o600 });
}

function tokenFileText(file: string, secret: string): string {
  if (/\.json$/i.test(file)) return JSON.stringify({ NOMAD_TOKEN: secret });
  return /\.ya?ml$/i.test(file) ? `NOMAD_TOKEN: ${secret}\n` : `NOMAD_TOKEN=${secret}\n`;
}

async function load(file: string, keyring: Keyring): Promise<string> {
  const text = Buffer.from(await decrypt(readFileSync(file), file, keyring)).toString();
  const secret = UUID.exec(/NOMAD_TOKEN.*/.exec(text)?.[0] ?? "")?.[0];
  if (secret) return secret;
  throw new HlxError("file-exists", `${file} exists and holds no NOMAD_TOKEN.`, {
    hint: "Choose another file with --output.",
  });
}

function isManagementToken({ settings, options }: Client, secret: string): Promise<boolean> {
  return new Cluster(new Client({ ...settings, token: new Secret(secret) }, options)).identity().then(
    ({ seesAll }) => seesAll,
    // Any other failure leaves it open, and a wrong "no" would delete the only copy of the token.
    (error: unknown) => (codeOf(error) === "bad-token" ? false : Promise.reject(error)),
  );
}
