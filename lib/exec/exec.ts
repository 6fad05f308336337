import type { HlxError } from "../core/error.ts";
import type { Session } from "../project/session.ts";
import { runChild } from "./child.ts";
import { environmentFor } from "./environment.ts";
import { openLocalPort } from "./local-port.ts";

export interface Executed {
  exitCode: number;
  /** Why the tunnel could not carry the program's last connection. The program saw only that it was cut. */
  tunnelFailure?: HlxError;
}

/** Runs a program with the session's way to Nomad in its environment. A tunnel stays up for as long as it runs. */
export async function execInSession({ client, config, env }: Session, command: string[]): Promise<Executed> {
  const { tunnel } = client.options;
  // Connecting first lets hlx ask for a passphrase, or explain a refusal, before the program has the terminal.
  const local = tunnel && (await openLocalPort(await tunnel.socket()));
  try {
    const exitCode = await runChild(command, environmentFor(env, config, client.settings, local?.port));
    return { exitCode, tunnelFailure: tunnel?.failure() };
  } finally {
    local?.close();
  }
}
