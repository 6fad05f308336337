import { HlxError } from "../core/error.ts";
import { detectEncryption } from "./detect.ts";
import type { Keyring } from "./keyring.ts";
import { textOf } from "./text.ts";

/**
 * The plaintext in the file's own format. Throws `no-key` or `damaged-file`.
 * Each scheme is loaded when it is met, so importing this module costs nothing.
 */
export async function decrypt(bytes: Uint8Array, name: string, keyring: Keyring): Promise<Uint8Array> {
  const encryption = detectEncryption(bytes, name);
  switch (encryption?.scheme) {
    case "sops": {
      const { decryptSops } = await import("./sops/open.ts");
      return decryptSops(bytes, name, encryption.format, keyring);
    }
    case "age": {
      const { decryptAge } = await import("./age.ts");
      return decryptAge(bytes, name, keyring);
    }
    case "vault": {
      const { openVault } = await import("./vault.ts");
      return (await openVault(textOf(bytes), name, keyring)).plaintext;
    }
    case "vault-inline": {
      const { openInlineVault, revealInlineVault } = await import("./vault-inline.ts");
      return Buffer.from(revealInlineVault(await openInlineVault(textOf(bytes), name, keyring), false));
    }
    case undefined:
      throw notEncrypted(name);
  }
}

export function notEncrypted(name: string): HlxError {
  return new HlxError("not-encrypted", `${name} is not encrypted.`, {
    file: name,
    hint: `Encrypt it with \`hlx secret encrypt ${name}\`.`,
  });
}
