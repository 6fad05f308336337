import type { Socket } from "node:net";
import type { NomadError } from "../failure.ts";

/** An address as the last hop sees it. */
export type Target = { host: string; port: number } | { path: string };

/** A login to the last hop, by either client, that carries connections to one target. */
export interface Link {
  /** The last hop, for errors. */
  readonly name: string;
  /** The hosts on the way, for people. */
  readonly labels: string[];
  readonly lost: NomadError | undefined;
  onLost(watcher: (why: NomadError) => void): void;
  /** Resolves once the target is known to have taken the connection, and otherwise rejects with the host's reason. */
  carry(socket: Socket): Promise<void>;
  close(): void;
}
