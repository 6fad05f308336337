import { constants } from "node:fs";
import { access, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, parse, resolve } from "node:path";
import type { Environment } from "../core/environment.ts";
import { codeOf } from "../core/error.ts";
import { once } from "../core/once.ts";
import { Secret } from "./secret.ts";

export interface AgeKeys {
  identities: Secret[];
  /** Whether there are keys that only `sops` can use: a plugin's, a command's, or a locked key file. */
  needSops: boolean;
  /** Why a source of keys gave none. Told only when no other key helps. */
  problems: string[];
}

export type VaultPassword = { password: Secret<Buffer> } | { problem: string };

export interface VaultIdentity {
  id: string;
  read(): Promise<VaultPassword>;
}

/** The user's keys. They come from the environment alone, since the folder may be an untrusted branch. */
export interface Keyring {
  env(): Environment;
  ageKeys(): Promise<AgeKeys>;
  vaultIdentities(): VaultIdentity[];
}

/** Reads each source when it is first needed, and once. */
export function openKeyring(env: Environment): Keyring {
  return {
    env: () => env,
    ageKeys: once(() => readAgeKeys(env)),
    vaultIdentities: once(() => listVaultIdentities(env)),
  };
}

/** Where SOPS looks when nothing is set. */
export function defaultKeyFile(env: Environment): string {
  return join(userConfigFolder(env), "sops", "age", "keys.txt");
}

function userConfigFolder(env: Environment): string {
  const home = env.HOME || homedir();
  if (process.platform === "win32") return env.APPDATA || join(home, "AppData", "Roaming");
  return env.XDG_CONFIG_HOME || join(home, process.platform === "darwin" ? "Library/Application Support" : ".config");
}

export function identitiesIn(text: string): Secret[] {
  const found = text.replace(/^\s*#.*/gm, "").match(/AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]+/g) ?? [];
  return found.map((identity) => new Secret(identity));
}

async function readAgeKeys(env: Environment): Promise<AgeKeys> {
  const keys: AgeKeys = { identities: [], needSops: Boolean(env.SOPS_AGE_KEY_CMD), problems: [] };
  const add = (source: string, text: string): void => {
    const identities = identitiesIn(text);
    keys.identities.push(...identities);
    if (/AGE-PLUGIN-|BEGIN AGE ENCRYPTED FILE|^age-encryption\.org/.test(text)) keys.needSops = true;
    else if (identities.length === 0) keys.problems.push(`${source} holds no age key`);
  };
  const addFile = async (source: string, path: string, optional: boolean): Promise<void> => {
    try {
      add(source, await readFile(path, "utf8"));
    } catch (error) {
      if (!optional || codeOf(error) !== "ENOENT") keys.problems.push(`${source} cannot be read (${codeOf(error)})`);
    }
  };
  if (env.SOPS_AGE_KEY) add("SOPS_AGE_KEY", env.SOPS_AGE_KEY);
  // Named by variable, not by value: people put the key itself there by mistake.
  if (env.SOPS_AGE_KEY_FILE) await addFile("SOPS_AGE_KEY_FILE", env.SOPS_AGE_KEY_FILE, false);
  await addFile(defaultKeyFile(env), defaultKeyFile(env), true);
  return keys;
}

function listVaultIdentities(env: Environment): VaultIdentity[] {
  const defaultId = env.ANSIBLE_VAULT_IDENTITY || "default";
  const identity = (id: string, path: string, source: string): VaultIdentity => ({
    id,
    read: once(() => readVaultPassword(id, path, source, env)),
  });
  const entries = (env.ANSIBLE_VAULT_IDENTITY_LIST ?? "").split(",").map((entry) => entry.trim());
  const identities = entries.filter(Boolean).map((entry) => {
    const at = entry.indexOf("@");
    const id = at > 0 ? entry.slice(0, at) : defaultId;
    return identity(id, entry.slice(at + 1), `The source of "${id}" in ANSIBLE_VAULT_IDENTITY_LIST`);
  });
  const file = env.ANSIBLE_VAULT_PASSWORD_FILE;
  return file ? [...identities, identity(defaultId, file, "ANSIBLE_VAULT_PASSWORD_FILE")] : identities;
}

async function readVaultPassword(id: string, given: string, source: string, env: Environment): Promise<VaultPassword> {
  const path = resolve(given.replace(/^~(?=\/)/, () => env.HOME || homedir()));
  try {
    const content = await readFile(path);
    if (!(await isProgram(path, content))) return passwordFrom(content, /^[ \t-\r]+|[ \t-\r]+$/g, source);
    // Ansible tells a script named `*-client` which vault ID it wants.
    const args = parse(path).name.endsWith("-client") ? ["--vault-id", id] : [];
    const script = Bun.spawn([path, ...args], { env, stdin: "inherit", stdout: "pipe", stderr: "inherit" });
    const output = Buffer.from(await new Response(script.stdout).arrayBuffer());
    const status = await script.exited;
    if (status !== 0) return { problem: `${source} is a script that failed with status ${status}` };
    return passwordFrom(output, /^[\r\n]+|[\r\n]+$/g, source);
  } catch (error) {
    return { problem: `${source} cannot be read (${codeOf(error)})` };
  }
}

/** Some mounts mark every file executable, so the content must look like a program too. */
async function isProgram(path: string, content: Buffer): Promise<boolean> {
  if (content.toString("latin1", 0, 2) !== "#!" && !content.includes(0)) return false;
  return access(path, constants.X_OK).then(
    () => true,
    () => false,
  );
}

/** Ansible trims all white space from a file, but only line ends from a script's output. */
function passwordFrom(bytes: Buffer, padding: RegExp, source: string): VaultPassword {
  const password = Buffer.from(bytes.toString("latin1").replace(padding, ""), "latin1");
  return password.length > 0 ? { password: new Secret(password) } : { problem: `${source} gives an empty password` };
}
