import type { Area } from "./entry.ts";

export const SECRET_CODES = {
  title: "Encrypted files",
  codes: {
    "no-key": { meaning: "No key at hand decrypts a file, which stops an apply that changes it, but not a plan." },
    ciphertext: { meaning: "A value is still encrypted." },
    "damaged-file": { meaning: "An encrypted file is truncated or was tampered with." },
    "invalid-secret-file": { meaning: "A file to encrypt or decrypt is not valid in its format." },
    "unsupported-encryption": { meaning: "The file is encrypted in a format that hlx does not read." },
    "not-encrypted": { meaning: "A file that must be encrypted is not, or would not be." },
    "nothing-encrypted": { meaning: "The rule in `.sops.yaml` selects no value of the file." },
    "no-recipients": { meaning: "There is no key to encrypt the file to." },
    "invalid-recipient": { meaning: "A recipient is not an age public key." },
    "unknown-recipients": { meaning: "The file does not say who its age recipients are." },
    "unsupported-recipient": { meaning: "The file or its rule has recipients that only `sops` can encrypt to." },
    "cannot-encrypt": { meaning: "The file must not be encrypted, or would not decrypt again." },
    "cannot-rekey": { meaning: "The file cannot be encrypted to new keys." },
    "cannot-set": { meaning: "`secret set` cannot put a value in this file." },
    "invalid-key": { meaning: "The key given to `secret set` is not a name alone." },
    "invalid-value": { meaning: "The value given to `secret set` is empty or is not UTF-8 text." },
    "unreadable-file": { meaning: "The file given to a `secret` command cannot be read." },
    "file-changed": { meaning: "Something else changed the file meanwhile, so it was not written." },
    "editor-failed": { meaning: "The editor did not start, or ended with a failure." },
  },
} satisfies Area;
