import { existsSync, symlinkSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { sshFailure } from "../failure.ts";
import { holdsKey } from "../key-file.ts";
import type { Hop } from "../route.ts";
import { runLocally, type SystemSsh } from "./program.ts";

/** In ssh_config the first value wins, so these beat the user's. */
const ENFORCED = [
  // hlx.hcl may name the host, and the token goes there: only one that the user already trusts will do.
  "StrictHostKeyChecking yes",
  "NoHostAuthenticationForLocalhost no",
  "VerifyHostKeyDNS no",
  "UpdateHostKeys no",
  // A shared connection would skip that check, and could outlive hlx.
  "ControlMaster no",
  "ControlPath none",
  "ControlPersist no",
  // What the user set up for their own sessions.
  "ClearAllForwardings yes",
  "ForwardAgent no",
  "ForwardX11 no",
  "PermitLocalCommand no",
  "RemoteCommand none",
  "RequestTTY no",
  // Below this level ssh does not say why a forward failed.
  "LogLevel INFO",
];
/** OpenSSH 8.7 brought these, and an older one stops at a keyword that it does not know. */
const ENFORCED_IF_KNOWN = ["ForkAfterAuthentication no", "StdinNull no", "SessionType default"];
const DEFAULT_KEYS = ["id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"];

/**
 * Writes the configuration for one run of ssh into the private folder `dir`, and returns its path. It is a file because
 * ssh hands `-F` on to the ssh of each jump host, and does not hand on `-o`. No text from hlx.hcl goes into it.
 */
export async function writeConfig(ssh: SystemSsh, hops: Hop[], dir: string): Promise<string> {
  const lines = [
    ...ENFORCED,
    ...(await ifKnown(ssh, ENFORCED_IF_KNOWN)),
    ...(ssh.isInteractive ? [] : ["BatchMode yes"]),
    ...(await knownHostsLines(ssh)),
    ...keysOf(ssh, dir).map((path) => `IdentityFile ${withoutTokens(path)}`),
    `Include ${quoted(join(ssh.home, ".ssh/config"))}`,
    "Include /etc/ssh/ssh_config",
    "ServerAliveInterval 5",
    // A person may be logging in to a ProxyCommand's service in a browser, which counts as connecting.
    ...(ssh.isInteractive ? [] : ["ConnectTimeout 15"]),
    ...homeDefaults(ssh, hops),
  ];
  const path = join(dir, "config");
  writeFileSync(path, `${lines.join("\n")}\n`, { mode: 0o600 });
  return path;
}

async function ifKnown(ssh: SystemSsh, lines: string[]): Promise<string[]> {
  const complaint = await runLocally(ssh, [...lines.flatMap((line) => ["-o", line]), "-V"]);
  return complaint === undefined ? lines : [];
}

async function knownHostsLines(ssh: SystemSsh): Promise<string[]> {
  if (ssh.knownHosts === undefined) return [];
  return [
    `UserKnownHostsFile ${withoutTokens(ssh.knownHosts)}`,
    "GlobalKnownHostsFile /dev/null",
    ...(await ifKnown(ssh, ["KnownHostsCommand none"])),
  ];
}

/** The folder's key goes by a link, so that its path is neither parsed by ssh nor shown in what ssh says. */
function keysOf({ keys, folderKey }: SystemSsh, dir: string): string[] {
  if (keys.length > 0 || folderKey === undefined || !holdsKey(folderKey)) return keys;
  const link = join(dir, "key-of-hlx.hcl");
  for (const suffix of ["", ".pub", "-cert.pub"]) {
    if (holdsKey(folderKey + suffix)) symlinkSync(folderKey + suffix, link + suffix);
  }
  return [link];
}

/** ssh takes the home folder from the account, and hlx from HOME. Where they differ, both clients follow HOME. */
function homeDefaults({ home, keys }: SystemSsh, hops: Hop[]): string[] {
  if (home === accountHome()) return [];
  const inHome = (name: string): string => join(home, ".ssh", name);
  const namesKeys = keys.length > 0 || hops.every(({ identityFiles }) => identityFiles.length > 0);
  const usualKeys = namesKeys ? [] : DEFAULT_KEYS.map(inHome).filter((path) => existsSync(path));
  return [
    `UserKnownHostsFile ${["known_hosts", "known_hosts2"].map(inHome).map(withoutTokens).join(" ")}`,
    ...usualKeys.map((path) => `IdentityFile ${withoutTokens(path)}`),
  ];
}

function accountHome(): string | undefined {
  try {
    return userInfo().homedir;
  } catch {
    // A container may run under an ID that has no account.
    return undefined;
  }
}

function withoutTokens(path: string): string {
  return quoted(path).replaceAll("%", "%%");
}

function quoted(path: string): string {
  if (!/["\\\p{Cc}]|\$\{/u.test(path)) return `"${path}"`;
  const hint = "Use a path without quotes, backslashes, control characters or a variable.";
  throw sshFailure("ssh-setting", `The path ${JSON.stringify(path)} cannot be given to ssh.`, hint);
}
