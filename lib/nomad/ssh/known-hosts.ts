import { createHash, createHmac } from "node:crypto";
import type { ServerHostKeyAlgorithm } from "ssh2";
import type { HlxError } from "../../core/error.ts";
import { sshFailure } from "./failure.ts";
import { matchesPatterns } from "./patterns.ts";
import type { Hop } from "./route.ts";
import { readOptional } from "./user-config.ts";

/** One line of known_hosts. */
export interface KnownKey {
  marker?: string;
  type: string;
  key: Buffer;
  place: string;
  /** The line names the host without its port. It can vouch for a key, but a different key is then no change. */
  isPortless?: boolean;
}

type Host = Pick<Hop, "knownAs" | "knownHostsFiles">;

/** Best first. Plain `ssh-rsa` signs with SHA-1, which OpenSSH refuses too. */
const ALGORITHMS: [algorithm: ServerHostKeyAlgorithm, keyType: string][] = [
  ["ssh-ed25519", "ssh-ed25519"],
  ["ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"],
  ["ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"],
  ["ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"],
  ["rsa-sha2-512", "ssh-rsa"],
  ["rsa-sha2-256", "ssh-rsa"],
];

/** The lines about this host, and every revocation: a key that is revoked for one host is good for none. */
export function knownKeys({ knownAs, knownHostsFiles }: Host): KnownKey[] {
  const exact = linesAbout(knownAs, knownHostsFiles);
  const [, host] = /^\[(.+)\]:\d+$/.exec(knownAs) ?? [];
  if (host === undefined || exact.some(({ marker }) => !marker)) return exact;
  // As in OpenSSH, a host that is not listed with its port may be listed without.
  const portless = linesAbout(host, knownHostsFiles).filter(({ marker }) => marker !== "@revoked");
  return [...exact, ...portless.map((each) => ({ ...each, isPortless: true }))];
}

function linesAbout(knownAs: string, knownHostsFiles: string[]): KnownKey[] {
  return knownHostsFiles.flatMap((file) =>
    readOptional(file)
      .split("\n")
      .flatMap((line, index) => {
        const words = line.trim().split(/\s+/);
        const marker = words[0]?.startsWith("@") ? words.shift() : undefined;
        const [hosts, type, key] = words;
        if (!hosts || !type || !key || hosts.startsWith("#")) return [];
        if (marker !== "@revoked" && !namesHost(hosts, knownAs)) return [];
        return { marker, type, key: Buffer.from(key, "base64"), place: `${file}:${index + 1}` };
      }),
  );
}

/** `hosts` is the first field of a line: a list of patterns, or one hashed name. */
function namesHost(hosts: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|(.+)$/.exec(hosts) ?? [];
  if (!salt) return matchesPatterns(hosts.toLowerCase().split(","), name);
  return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === hash;
}

/** A server shows one of its several keys: the first of these that it has. So those that can be checked go first. */
export function hostKeyAlgorithms(known: KnownKey[]): ServerHostKeyAlgorithm[] {
  const isKnown = (type: string): number => Number(known.some((each) => !each.marker && each.type === type));
  return ALGORITHMS.toSorted(([, a], [, b]) => isKnown(b) - isKnown(a)).map(([algorithm]) => algorithm);
}

/** `UserKnownHostsFile /dev/null` is common for short-lived hosts. To connect once with ssh then records nothing. */
export function keepsNoKeys({ knownHostsFiles: [file] }: Host): boolean {
  return file === undefined || file === "/dev/null";
}

/** Why `key` cannot be trusted, or undefined if it can. */
export function distrust(key: Buffer, known: KnownKey[], hop: Host, name: string): HlxError | undefined {
  const type = key.subarray(4, 4 + key.readUInt32BE(0)).toString();
  const shown = `${type} SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
  const revoked = known.find((each) => each.marker === "@revoked" && each.key.equals(key));
  if (revoked) {
    const message = `${name} showed a host key that ${revoked.place} revokes: ${shown}.`;
    return sshFailure("ssh-host-key-revoked", message, "Do not connect until that host has a new key.");
  }
  const trusted = known.filter(({ marker }) => !marker);
  if (trusted.some((each) => each.key.equals(key))) return undefined;
  const expected = trusted.filter(({ isPortless }) => !isPortless);
  const other = expected.find((each) => each.type === type) ?? expected[0];
  if (other) {
    return sshFailure(
      "ssh-host-key-changed",
      `The host key of ${name} has changed. It showed ${shown}, which is not the key at ${other.place}.`,
      "Someone may be intercepting the connection. If the host's owner confirms this fingerprint, replace that line.",
    );
  }
  const remedy = keepsNoKeys(hop)
    ? "Your ssh configuration keeps no keys for it, so pass --ssh-known-hosts a file with this line"
    : `Then connect once with ssh, or add this line to ${hop.knownHostsFiles[0]}`;
  const authority = known.find(({ marker }) => marker === "@cert-authority");
  const certificates = authority
    ? ` The built-in client cannot check host certificates, so ${authority.place} does not count.`
    : "";
  return sshFailure(
    "ssh-host-key-unknown",
    `The host key of ${name} is not known: ${shown}.${certificates}`,
    `Check this fingerprint with the host's owner. ${remedy}:\n${hop.knownAs} ${type} ${key.toString("base64")}`,
  );
}
