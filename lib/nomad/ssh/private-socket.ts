import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf, messageOf } from "../../core/error.ts";
import { sshFailure } from "./failure.ts";

export interface PrivateSocket {
  path: string;
  close(): void;
}

/** A socket's whole path must fit in about 100 bytes. */
const MAX_PARENT_BYTES = 75;

/** Listens in a folder that only this user can enter. A TCP port would be open to everyone on the machine. */
export async function listenPrivately(accept: (socket: Socket) => void): Promise<PrivateSocket> {
  if (process.platform === "win32") {
    throw sshFailure(
      "ssh-unsupported",
      "The SSH tunnel needs a private unix socket, which hlx does not have on Windows.",
      "Run hlx in WSL, or open a tunnel with `ssh -L` and point NOMAD_ADDR at it, with `--ssh none`.",
    );
  }
  const parent = Buffer.byteLength(tmpdir()) > MAX_PARENT_BYTES ? "/tmp" : tmpdir();
  try {
    // mkdtemp makes it 0700.
    const dir = mkdtempSync(join(parent, "hlx-ssh-"));
    const path = join(dir, "nomad");
    const remove = (): void => rmSync(dir, { recursive: true, force: true });
    process.on("exit", remove);
    const janitor = startJanitor(path, dir);
    const server = createServer(accept);
    await new Promise<void>((resolve, reject) => server.on("error", reject).listen(path, resolve));
    const close = (): void => {
      server.close();
      remove();
      process.off("exit", remove);
      janitor?.kill("SIGKILL");
    };
    return { path, close };
  } catch (error) {
    const message = `Cannot make the tunnel's socket in ${parent} (${codeOf(error) ?? messageOf(error)}).`;
    throw sshFailure("ssh-socket", message, "Set TMPDIR to a folder that you can write to.");
  }
}

/** A process that a signal ends runs no exit handler. Its pipes still close, even under SIGKILL. */
function startJanitor(path: string, dir: string): Bun.Subprocess | undefined {
  try {
    const script = 'trap "" HUP INT TERM; read -r _; rm -f "$0"; rmdir "$1"';
    const janitor = Bun.spawn(["/bin/sh", "-c", script, path, dir], {
      cwd: "/",
      env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    janitor.unref();
    return janitor;
  } catch {
    // An image with no shell. Only a kill leaves the folder behind there, with a dead socket in it.
    return undefined;
  }
}
