import { isatty } from "node:tty";
import type { Environment } from "../core/environment.ts";
import { HlxError } from "../core/error.ts";
import { Client } from "./client.ts";
import { readSettings } from "./settings.ts";
import type { Access, SshClient } from "./ssh/access.ts";

export interface ConnectionFlags {
  trace?: (line: string) => void;
  ssh?: string;
  sshKey?: string[];
  sshKnownHosts?: string;
  sshClient?: SshClient;
}

/** What the folder says about the way to its cluster. The flags and the environment beat it. */
export interface ConnectionDefaults {
  dir?: string;
  address?: string;
  region?: string;
  ssh?: { hops: string[]; key?: string };
}

/** Nothing is dialled until the first request. */
export async function connect(
  env: Environment,
  flags: ConnectionFlags,
  defaults: ConnectionDefaults = {},
): Promise<Client> {
  const { trace } = flags;
  const settings = readSettings(env, defaults);
  const hops = chosenHops(env, flags, defaults);
  if (!hops) return new Client(settings, { trace });
  const { SshTunnel } = await import("./ssh/tunnel.ts");
  const tunnel = new SshTunnel(await sshAccess(env, flags, defaults), hops, settings, trace);
  return new Client(settings, { trace, tunnel });
}

export async function sshAccess(env: Environment, flags: ConnectionFlags, folder: ConnectionDefaults): Promise<Access> {
  const [{ openAccess }, { askHidden }] = await Promise.all([import("./ssh/access.ts"), import("../core/prompt.ts")]);
  return openAccess(env, {
    client: flags.sshClient,
    keys: flags.sshKey,
    knownHosts: flags.sshKnownHosts,
    folderKey: folder.ssh?.key ? { path: folder.ssh.key, dir: folder.dir ?? "." } : undefined,
    ask: isatty(0) ? askHidden : undefined,
  });
}

function chosenHops(
  env: Environment,
  flags: ConnectionFlags,
  { ssh }: ConnectionDefaults,
): { written: string[]; source: string } | undefined {
  const given = flags.ssh ?? (env.HLX_SSH || undefined);
  if (given === "none") return undefined;
  if (given !== undefined) return { written: given.split(","), source: flags.ssh === undefined ? "HLX_SSH" : "--ssh" };
  if (ssh?.hops.length === 0) {
    throw new HlxError("ssh-setting", "The ssh block has no hops.", {
      file: "hlx.hcl",
      hint: 'Write hops = ["user@host"], or remove the block.',
    });
  }
  return ssh && { written: ssh.hops, source: "hlx.hcl" };
}
