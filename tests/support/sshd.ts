import { spawn } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { folder } from "./folder.ts";
import { run } from "./process.ts";
import { tool } from "./tools.ts";

export const SSH_USER = (await run(["id", "-un"])).stdout.trim();

export type SshKey = Awaited<ReturnType<typeof makeKey>>;
export type Sshd = Awaited<ReturnType<typeof startSshd>>;

export async function makeKey({ type = "ed25519", passphrase = "", format = "" } = {}) {
  const path = join(folder().dir, "key");
  const keygen = await tool("ssh-keygen");
  const options = [...(format ? ["-m", format] : []), ...(type === "rsa" ? ["-b", "2048"] : [])];
  const made = await run([keygen, "-q", "-t", type, "-a", "1", "-N", passphrase, "-C", "test", "-f", path, ...options]);
  if (made.code !== 0) throw new Error(`ssh-keygen failed: ${made.output}`);
  return {
    path,
    /** The type and the key, as in known_hosts and authorized_keys. */
    public: readFileSync(`${path}.pub`, "utf8").trim().split(" ").slice(0, 2).join(" "),
    fingerprint: (await run([keygen, "-l", "-f", `${path}.pub`])).stdout.split(" ")[1] ?? "",
  };
}

/** Writes a certificate beside the key, and returns its path. `options` are ssh-keygen's, such as `-h` for a host. */
export async function certify(key: SshKey, authority: SshKey, principal: string, options: string[] = []) {
  const args = ["-q", "-s", authority.path, "-I", "test", "-n", principal, ...options, `${key.path}.pub`];
  const signed = await run([await tool("ssh-keygen"), ...args]);
  if (signed.code !== 0) throw new Error(`ssh-keygen failed: ${signed.output}`);
  return `${key.path}-cert.pub`;
}

export interface SshdOptions {
  /** The keys that may log in. */
  keys: SshKey[];
  hostKeyTypes?: string[];
  /** Lines of sshd_config, which beat the usual ones. */
  config?: string;
}

/**
 * A real sshd on loopback, with its own configuration and host keys. Each connection gets an `sshd -i`, as under
 * inetd, so that a test can slow, freeze or cut it, and none outlives the test. Its PATH is one folder of stand-ins.
 */
export async function startSshd({ keys, hostKeyTypes = ["ed25519"], config = "" }: SshdOptions) {
  const program = await tool("sshd");
  // As root, sshd will not start without this empty folder to confine itself in.
  if (process.getuid?.() === 0) mkdirSync("/run/sshd", { recursive: true, mode: 0o755 });
  const hostKeys = await Promise.all(hostKeyTypes.map((type) => makeKey({ type })));
  const files = folder({ authorized_keys: keys.map((key) => key.public).join("\n") });
  const bin = join(files.dir, "bin");
  files.write(
    "sshd_config",
    `${config}
    ${hostKeys.map(({ path }) => `HostKey ${path}`).join("\n")}
    AuthorizedKeysFile ${files.dir}/authorized_keys
    SetEnv PATH=${bin} HOME=${files.dir}
    PasswordAuthentication no
    KbdInteractiveAuthentication no
    PermitUserRC no
    StrictModes no
    UsePAM no
    LogLevel VERBOSE\n`,
  );

  const sockets = new Set<Socket>();
  let log = "";
  const server = createServer({ noDelay: true }, (socket) => {
    if (sshd.refusing) return void socket.destroy();
    sshd.connections++;
    sockets.add(socket);
    const child = spawn(program, ["-i", "-e", "-f", join(files.dir, "sshd_config")], { env: {} });
    child.stderr.on("data", (text) => {
      log += text;
    });
    relay(socket, child.stdin);
    relay(child.stdout, socket);
    socket.on("close", () => {
      sockets.delete(socket);
      child.stdin.destroy();
    });
  });

  const frozen = new WeakSet<object>();
  function relay(from: Readable, to: Writable) {
    let queue: Promise<unknown> = Promise.resolve();
    const later = (act: () => unknown) => {
      const due = sshd.delayMs > 0 ? Bun.sleep(sshd.delayMs / 2) : undefined;
      queue = Promise.all([queue, due]).then(() => frozen.has(from) || frozen.has(to) || to.destroyed || act());
    };
    from.on("data", (bytes) => later(() => to.write(bytes)));
    from.on("end", () => later(() => to.end()));
    for (const stream of [from, to]) stream.on("error", () => stream.destroy());
  }

  await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening));
  const { port } = server.address() as AddressInfo;
  const sshd = {
    port,
    /** For --ssh. */
    hop: `${SSH_USER}@127.0.0.1:${port}`,
    hostKeys,
    /** Lines for known_hosts. */
    knownHosts: hostKeys.map((key) => `[127.0.0.1]:${port} ${key.public}\n`).join(""),
    /** How many it has accepted. */
    connections: 0,
    /** Added to each round trip. */
    delayMs: 0,
    /** While set, new connections are closed at once. */
    refusing: false,
    /** How many are still open. */
    open: () => sockets.size,
    log: () => log,
    /** Cuts the open connections. */
    drop() {
      for (const socket of sockets) socket.destroy();
    },
    /** The open connections stay open, and carry nothing more. */
    freeze() {
      for (const socket of sockets) frozen.add(socket);
    },
    /** Puts a shell script on the PATH of commands that run there. */
    install(name: string, script: string) {
      files.write(`bin/${name}`, `#!/bin/sh\n${script}\n`);
      chmodSync(join(bin, name), 0o755);
    },
    uninstall: (name: string) => files.remove(`bin/${name}`),
    /** The home of those commands. */
    dir: files.dir,
    stop() {
      sshd.drop();
      server.close();
    },
  };
  return sshd;
}

/** A home folder whose ~/.ssh knows these hosts and holds this key. Pass its `env` to hlx. */
export function sshHome(hosts: Sshd[], key?: SshKey, files: Record<string, string> = {}) {
  const home = folder({
    ".ssh/known_hosts": hosts.map(({ knownHosts }) => knownHosts).join(""),
    ...(key && { ".ssh/id_ed25519": readFileSync(key.path, "utf8") }),
    ...files,
  });
  // ssh refuses a key that others can read.
  if (key) chmodSync(join(home.dir, ".ssh/id_ed25519"), 0o600);
  return { ...home, env: { HOME: home.dir } };
}
