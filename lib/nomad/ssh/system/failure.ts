import type { Code } from "../../../core/codes/index.ts";
import { printable } from "../../../core/printable.ts";
import type { NomadError } from "../../failure.ts";
import { sshFailure } from "../failure.ts";
import { keepsNoKeys } from "../known-hosts.ts";
import { type Route, written } from "./process.ts";

/** ssh exits with 255 whatever went wrong, so only its words tell. The first that matches counts. */
const REFUSALS: [words: RegExp, code: Code, hint: string][] = [
  [/revoked by file|REVOKED HOST KEY/, "ssh-host-key-revoked", "Do not connect until that host has a new key."],
  [/revoked keys file/, "ssh-config", "Check that the file that RevokedHostKeys names is there, and can be read."],
  [
    /HOST IDENTIFICATION HAS CHANGED/,
    "ssh-host-key-changed",
    "Someone may be intercepting the connection. If the host's owner confirms this fingerprint, replace that line.",
  ],
  [
    /Host key verification failed/,
    "ssh-host-key-unknown",
    "Connect once with ssh, and check the fingerprint that it shows with the host's owner.",
  ],
  [
    /Permission denied \(|Too many authentication failures/,
    "ssh-auth",
    "Check the user's name. Give a key that the host accepts with --ssh-key, or load one with ssh-add.",
  ],
  [/Unable to negotiate/, "ssh-algorithms", "Allow one of the host's algorithms in ~/.ssh/config."],
  [/bad configuration option|Bad owner or permissions/i, "ssh-config", "Mend that file."],
];
/** The frame and the general advice of ssh's warnings, and what it says of the pipe to a jump host. */
const NOISE = /^(@+$|IT IS POSSIBLE|Someone could be|It is also possible|Please contact|kex_exchange_id)|UNKNOWN port/;
const MAX_LINES = 12;

/** Why ssh ended before it had logged in. */
export function loginFailure({ destinations, hops }: Route, log: string): NomadError {
  const message = `The system's ssh cannot log in to ${destinations.map(written).join(", then ")}${quoteLog(log)}`;
  const [, code, hint] = REFUSALS.find(([words]) => words.test(log)) ?? [];
  if (code === "ssh-host-key-unknown" && hops.some(keepsNoKeys))
    return sshFailure(code, message, "Your ssh configuration keeps no host keys. Pass a file with --ssh-known-hosts.");
  if (code && hint) return sshFailure(code, message, hint);
  return sshFailure("ssh-unreachable", message, "Check that ssh reaches it by itself; `ssh -v` says more.", "safe");
}

/** Ends a sentence with the last of what ssh said. */
export function quoteLog(log: string): string {
  const lines = log
    .split(/[\r\n]+/)
    .map((line) => line.replace(/^@ +| +@$/g, "").trim())
    .filter((line) => line !== "" && !NOISE.test(line));
  return lines.length === 0 ? "." : `:\n${lines.slice(-MAX_LINES).map(printable).join("\n")}`;
}
