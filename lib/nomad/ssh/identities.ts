import { existsSync } from "node:fs";
import { join } from "node:path";
import { createAgent, type ParsedKey, type SigningRequestOptions } from "ssh2";
import { sshFailure } from "./failure.ts";
import { type AskPassphrase, holdsKey, type KeyFile, readFolderKey, readKeyFile } from "./key-file.ts";
import type { Hop } from "./route.ts";

/** A key to offer to a host. */
export interface Identity {
  name: string;
  publicKey: ParsedKey;
  /** A string says why it cannot sign. */
  sign(data: Buffer, hash: SigningRequestOptions["hash"]): Promise<Buffer | string>;
}

export interface KeySources {
  home: string;
  /** From `--ssh-key`. */
  keys: string[];
  folderKey?: string;
  ask?: AskPassphrase;
}

const DEFAULT_KEYS = ["id_ed25519", "id_ecdsa", "id_rsa"];

/** The user's keys. Each file is read and unlocked once, so later hops and reconnections ask for nothing. */
export class Identities {
  /** Why a key of `--ssh-key` is of no use here, although the system's ssh may read it. */
  readonly unreadable: string | undefined;
  readonly #named: (KeyFile | string)[];
  readonly #files = new Map<string, KeyFile | string>();

  constructor(private readonly sources: KeySources) {
    const { keys, folderKey, ask } = sources;
    this.#named = keys.map((path) => {
      const key = this.#read(path);
      if (typeof key !== "string" || holdsKey(path)) return key;
      throw sshFailure("ssh-key", key, "Give --ssh-key the path of a private key.");
    });
    this.unreadable = this.#named.find((key) => typeof key === "string");
    if (folderKey && keys.length === 0) this.#named.push(readFolderKey(folderKey, ask));
  }

  /** Keys chosen for this host go first, since a server gives up after a few. `problems` is for a failed login. */
  async for(hop: Hop): Promise<{ identities: Identity[]; problems: string[] }> {
    const held = hop.agent ? await heldBy(hop.agent) : [];
    const problems = held ? [] : [`The SSH agent at ${hop.agent} does not answer.`];
    const chosen = [...this.#named, ...hop.identityFiles.map((path) => this.#read(path))];
    const usual = chosen.some((each) => typeof each !== "string")
      ? []
      : DEFAULT_KEYS.map((name) => join(this.sources.home, ".ssh", name)).filter((path) => existsSync(path));

    const identities: Identity[] = [];
    const add = (identity: Identity): void => {
      if (!identities.some(({ publicKey }) => isSame(publicKey, identity.publicKey))) identities.push(identity);
    };
    const addFiles = async (files: (KeyFile | string)[]): Promise<void> => {
      for (const file of files) {
        const publicKey = typeof file === "string" ? file : (file.publicKey ?? (await file.unlock()));
        if (typeof publicKey === "string") problems.push(publicKey);
        else if (typeof file !== "string") {
          const inAgent = held?.find((each) => isSame(each.publicKey, publicKey));
          add({ name: file.name, publicKey, sign: inAgent?.sign ?? signer(file) });
        }
      }
    };
    await addFiles(chosen);
    if (!hop.identitiesOnly) held?.forEach(add);
    await addFiles(usual.map((path) => this.#read(path)));
    return { identities, problems };
  }

  #read(path: string): KeyFile | string {
    const key = this.#files.get(path) ?? readKeyFile(path, this.sources.ask);
    this.#files.set(path, key);
    return key;
  }
}

export function isSame(a: ParsedKey, b: ParsedKey): boolean {
  return a.getPublicSSH().equals(b.getPublicSSH());
}

function signer(file: KeyFile): Identity["sign"] {
  return async (data, hash) => {
    const key = await file.unlock();
    if (typeof key === "string") return key;
    const signature: unknown = key.sign(data, hash);
    return Buffer.isBuffer(signature) ? signature : `Signing with ${file.name} failed.`;
  };
}

/** Undefined when the agent does not answer. */
function heldBy(socket: string): Promise<Identity[] | undefined> {
  const agent = createAgent(socket);
  const identityOf = (publicKey: ParsedKey): Identity => {
    const name = `the agent's key ${publicKey.comment || publicKey.type}`;
    const sign: Identity["sign"] = (data, hash) =>
      new Promise((resolve) =>
        agent.sign(publicKey, data, { hash }, (_error, signature) =>
          resolve(signature ?? `The agent would not sign with ${name}.`),
        ),
      );
    return { name, publicKey, sign };
  };
  return new Promise((resolve) =>
    agent.getIdentities((error, keys) => resolve(error ? undefined : (keys as ParsedKey[]).map(identityOf))),
  );
}
