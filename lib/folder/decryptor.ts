import type { Data } from "../core/data.ts";
import type { Environment } from "../core/environment.ts";
import { HlxError } from "../core/error.ts";
import { once } from "../core/once.ts";
import { detectEncryption } from "../secrets/detect.ts";
import { textOf } from "../secrets/text.ts";
import type { Source } from "./source.ts";

const loadDecrypt = once(() => import("../secrets/decrypt.ts"));
const loadPeek = once(() => import("../secrets/sops/peek.ts"));

/** Decrypts each file at most once. It looks for keys only when the first file needs one. */
export class Decryptor {
  readonly #started = new Map<Source, Promise<void>>();
  readonly #keyring = once(async () => (await import("../secrets/keyring.ts")).openKeyring(this.env));

  constructor(private readonly env: Environment) {}

  /** Gives the source its plaintext. Throws `no-key` if no key at hand fits. */
  decrypt(source: Source): Promise<void> {
    const started = this.#started.get(source) ?? this.#decrypt(source);
    this.#started.set(source, started);
    return started;
  }

  /** What a SOPS file in YAML holds, unverified and for masking only. Undefined if it must be decrypted to tell. */
  async peek(source: Source): Promise<Data | undefined> {
    const { encryption } = source;
    if (!source.isCiphertext || encryption?.scheme !== "sops" || encryption.format !== "yaml") return undefined;
    const { peekAtSops } = await loadPeek();
    return peekAtSops(textOf(source.stored), source.file, await this.#keyring());
  }

  async #decrypt(source: Source): Promise<void> {
    const { decrypt } = await loadDecrypt();
    try {
      const plain = await decrypt(source.stored, source.file, await this.#keyring());
      if (detectEncryption(plain, source.file) && !isSopsTree(source)) throw encryptedTwice();
      source.setPlaintext(plain);
    } catch (error) {
      if (error instanceof HlxError) error.place.file ??= source.file;
      throw error;
    }
  }
}

/** Such a file is decrypted value by value, so what looks like ciphertext in it afterwards is one of its values. */
function isSopsTree({ encryption }: Source): boolean {
  return encryption?.scheme === "sops" && encryption.format !== "binary";
}

function encryptedTwice(): HlxError {
  return new HlxError("ciphertext", "This file is still ciphertext once decrypted, which hlx will not deploy.", {
    hint: "It was encrypted twice. Take one layer off with `hlx secret decrypt`.",
  });
}
