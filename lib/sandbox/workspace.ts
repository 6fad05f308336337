import { chmod, mkdtemp, realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HlxError } from "../core/error.ts";
import { type PortBlock, reservePorts } from "./ports.ts";
import { superviseFolder, type Watched } from "./watchdog.ts";

/** The folder and the ports that the agents of one cluster share. */
export interface Workspace {
  dir: string;
  ports: PortBlock;
  processes: Watched[];
  /** Ends every agent and task, and removes the folder. */
  close(): Promise<void>;
}

export async function openWorkspace(): Promise<Workspace> {
  if (process.platform === "win32") {
    throw new HlxError("sandbox-platform", "The sandbox runs on Linux and macOS", { hint: "Run it under WSL." });
  }
  const ports = await reservePorts();
  // Nomad puts sockets deep under its data folder, and a socket's path holds about 100 bytes.
  const parent = /^[\w/.-]{1,16}$/.test(tmpdir()) ? tmpdir() : "/tmp";
  const dir = await realpath(await mkdtemp(join(parent, "hlx-")));
  const janitor = superviseFolder(dir);
  // Tasks that run as another user must be able to reach their own folders.
  await chmod(dir, 0o711);

  const processes: Watched[] = [];
  return {
    dir,
    ports,
    processes,
    async close(): Promise<void> {
      await Promise.all(processes.map((watched) => watched.stop()));
      await janitor.stop();
      ports.release();
    },
  };
}
