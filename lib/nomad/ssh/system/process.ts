import { closeSync, openSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { sshFailure } from "../failure.ts";
import { makePrivateFolder, type PrivateFolder } from "../private-folder.ts";
import { addressOf, type Destination, type Hop } from "../route.ts";
import { writeConfig } from "./config.ts";
import { type SystemSsh, surroundingsOf } from "./program.ts";

/** The hosts as they were written, which is how ssh gets them, and as hlx reads their configuration. */
export interface Route {
  destinations: Destination[];
  hops: Hop[];
}

export interface Invocation {
  /** `dir` is the run's private folder. */
  options(dir: string): string[];
  /** What to run on the last host, and its input. */
  remote?: { command: string; input: string };
}

/**
 * Becomes ssh, leaving a watcher on the pipe from hlx, which closes however hlx ends. The watcher then ends ssh and any
 * ProxyCommand: as a `group` or as a `tree`, which `$0` says. `$1` is ssh's input. Ctrl-C is ignored, since hlx needs
 * the tunnel to release its lock.
 */
const SUPERVISOR = `trap "" INT QUIT
end_group() { kill 0; }
end_tree() { for child in $(pgrep -P "$1"); do end_tree "$child"; done; kill "$1"; }
exec 3<&0 <"$1"
shift
(trap "" HUP TERM; read -r _ <&3; "end_$0" $$) >/dev/null 2>&1 &
exec "$@" 3<&-`;

/** One run of the system's ssh, which does not outlive hlx. */
export class SshProcess {
  readonly exited: Promise<number>;
  #lastLog: Buffer | undefined;

  private constructor(
    private readonly child: Bun.Subprocess<"pipe", "pipe">,
    private readonly folder: PrivateFolder,
  ) {
    this.exited = child.exited.finally(() => this.stop());
  }

  static async start(ssh: SystemSsh, route: Route, { options, remote }: Invocation): Promise<SshProcess> {
    const hosts = hostArguments(route.destinations);
    const folder = makePrivateFolder();
    const [logPath, inputPath] = [join(folder.dir, "log"), join(folder.dir, "input")];
    const log = openSync(logPath, "a");
    try {
      await Bun.write(inputPath, remote?.input ?? "");
      const config = await writeConfig(ssh, route.hops, folder.dir);
      const command = [ssh.program, "-F", config, "-E", logPath, ...options(folder.dir), ...hosts];
      if (remote) command.push(remote.command);
      // To ask a question, ssh must share hlx's terminal. Otherwise it gets a process group, which ends as one.
      const ended = ssh.isInteractive ? "tree" : "group";
      const child = Bun.spawn(["/bin/sh", "-c", SUPERVISOR, ended, inputPath, ...command], {
        ...surroundingsOf(ssh),
        detached: !ssh.isInteractive,
        // ssh says "touch your key" only if stderr is a terminal, and a ProxyCommand may print a link to follow.
        stdio: ["pipe", "pipe", ssh.isInteractive ? "inherit" : log],
      });
      return new SshProcess(child, folder);
    } catch (error) {
      folder.remove();
      throw error;
    } finally {
      closeSync(log);
    }
  }

  get dir(): string {
    return this.folder.dir;
  }

  get stdout(): ReadableStream<Uint8Array> {
    return this.child.stdout;
  }

  get isOver(): boolean {
    return this.#lastLog !== undefined;
  }

  /** A position in the log, for `said`. */
  mark(): number {
    return this.#lastLog?.length ?? statSync(join(this.dir, "log"), { throwIfNoEntry: false })?.size ?? 0;
  }

  /** The log is a file, so it already holds the reason for anything that ssh has been seen to do. */
  said(since = 0): string {
    return (this.#lastLog ?? this.#readLog()).subarray(since).toString();
  }

  stop(): void {
    if (this.isOver) return;
    this.#lastLog = this.#readLog();
    void this.child.stdin.end();
    this.child.unref();
    this.folder.remove();
  }

  #readLog(): Buffer {
    try {
      return readFileSync(join(this.dir, "log"));
    } catch {
      // Something that cleans the temporary folder may have taken it.
      return Buffer.alloc(0);
    }
  }
}

export function written({ user, host, port }: Destination): string {
  const address = port === undefined ? host.replace(/^.*:.*$/, "[$&]") : addressOf({ host, port });
  return user === undefined ? address : `${user}@${address}`;
}

/** ssh puts hosts and users into shell commands unquoted. `parseDestination` lets only one special sign through. */
function hostArguments(destinations: Destination[]): string[] {
  const unsafe = destinations.find(({ user }) => user?.includes("$"));
  if (unsafe) {
    const message = `${JSON.stringify(written(unsafe))} has a $ in its user, which ssh could hand to a shell.`;
    throw sshFailure("ssh-setting", message, "Leave the user out of the hop, and set User in ~/.ssh/config.");
  }
  const last = destinations.at(-1);
  if (!last) throw sshFailure("ssh-setting", "No SSH hop is given.", "Write one as [user@]host[:port].");
  const jumps = destinations.slice(0, -1);
  return [
    ...(jumps.length > 0 ? ["-J", jumps.map(written).join(",")] : []),
    ...(last.user === undefined ? [] : ["-l", last.user]),
    ...(last.port === undefined ? [] : ["-p", String(last.port)]),
    "--",
    last.host,
  ];
}
