import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf, type HlxError, messageOf } from "../../core/error.ts";
import { sshFailure } from "./failure.ts";

export interface PrivateFolder {
  dir: string;
  remove(): void;
}

/**
 * A socket's whole path must fit in about 100 bytes, with the 17 that ssh adds to its own. ssh also puts the path of
 * its configuration into a shell command without quotes.
 */
const FIT_PARENT = /^\/[\w./-]{0,60}$/;

/** A folder for sockets that only this user can enter. It is removed however hlx ends. */
export function makePrivateFolder(): PrivateFolder {
  if (process.platform === "win32") {
    throw sshFailure(
      "ssh-unsupported",
      "The SSH tunnel needs a private unix socket, which hlx does not have on Windows.",
      "Run hlx in WSL, or open a tunnel with `ssh -L` and point NOMAD_ADDR at it, with `--ssh none`.",
    );
  }
  const parent = FIT_PARENT.test(tmpdir()) ? tmpdir() : "/tmp";
  let dir: string;
  try {
    // mkdtemp makes it 0700.
    dir = mkdtempSync(join(parent, "hlx-ssh-"));
  } catch (error) {
    throw socketFailure(parent, error);
  }
  const janitor = startJanitor(dir);
  const remove = (): void => {
    rmSync(dir, { recursive: true, force: true });
    process.off("exit", remove);
    janitor?.kill("SIGKILL");
  };
  process.on("exit", remove);
  return { dir, remove };
}

export function socketFailure(dir: string, cause: unknown): HlxError {
  const message = `Cannot make the tunnel's socket in ${dir} (${codeOf(cause) ?? messageOf(cause)}).`;
  return sshFailure("ssh-socket", message, "Set TMPDIR to a folder that you can write to.");
}

/** A process that a signal ends runs no exit handler. Its pipes still close, even under SIGKILL. */
function startJanitor(dir: string): Bun.Subprocess | undefined {
  try {
    const janitor = Bun.spawn(["/bin/sh", "-c", 'trap "" HUP INT TERM; read -r _; rm -rf "$0"', dir], {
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
