import type { Area } from "./entry.ts";

export const SSH_CODES = {
  title: "SSH",
  codes: {
    "ssh-setting": { meaning: "An SSH hop is missing or malformed.", retryable: true, multiline: true },
    "ssh-config": {
      meaning: "The user's SSH configuration has something that hlx cannot follow.",
      retryable: true,
      multiline: true,
    },
    "ssh-program": {
      meaning: "The system's `ssh` is missing, or cannot open the tunnel.",
      retryable: true,
      multiline: true,
    },
    "ssh-key": { meaning: "A private key cannot be used.", retryable: true, multiline: true },
    "ssh-unreachable": { meaning: "A hop does not answer.", retryable: true, multiline: true },
    "ssh-algorithms": { meaning: "A hop shares no algorithm with hlx.", retryable: true, multiline: true },
    "ssh-host-key-unknown": { meaning: "A hop's host key is not in `known_hosts`.", retryable: true, multiline: true },
    "ssh-host-key-changed": {
      meaning: "A hop's host key differs from the one in `known_hosts`.",
      retryable: true,
      multiline: true,
    },
    "ssh-host-key-revoked": { meaning: "A hop's host key is marked as revoked.", retryable: true, multiline: true },
    "ssh-auth": { meaning: "A hop refused the login.", retryable: true, multiline: true },
    "ssh-forward": { meaning: "A hop does not forward the connection to Nomad.", retryable: true, multiline: true },
    "ssh-exec": { meaning: "A node did not run `doctor`'s checks.", retryable: true, multiline: true },
    "ssh-lost": { meaning: "The connection to a hop broke.", retryable: true, multiline: true },
    "ssh-closed": { meaning: "The tunnel was used after it had closed.", retryable: true, multiline: true },
    "ssh-socket": { meaning: "The tunnel's private socket cannot be made.", retryable: true, multiline: true },
    "ssh-unsupported": {
      meaning: "The tunnel does not work on this operating system.",
      retryable: true,
      multiline: true,
    },
  },
} satisfies Area;
