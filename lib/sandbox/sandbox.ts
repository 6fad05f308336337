import { driversOf, startClient, startServers } from "./agent.ts";
import { bootstrapAcl, waitForNode, waitUntilWritable } from "./ready.ts";
import { openWorkspace } from "./workspace.ts";

export interface SandboxOptions {
  binary: string;
  /** Also start a client, so that jobs really run on this machine. */
  client?: boolean;
  /** On unless false. */
  acl?: boolean;
  /** Give the client the exec driver beside raw_exec. Needs root on Linux. */
  exec?: boolean;
  serverConfig?: string;
  clientConfig?: string;
}

export interface Sandbox {
  address: string;
  /** The management token, unless ACLs are off. */
  token: string | undefined;
  /** Holds the agents' data and logs. */
  dir: string;
  stop(): Promise<void>;
}

/** Starts a throwaway Nomad on loopback. It goes away on `stop()`, or when this process ends in any way. */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { binary, acl = true, exec } = options;
  const workspace = await openWorkspace();
  try {
    const [server] = await startServers(workspace, { binary, acl, config: options.serverConfig });
    if (!server) throw new Error("No server was started");
    const address = `http://127.0.0.1:${server.ports.http}`;
    const token = acl ? await bootstrapAcl(server, { address }) : undefined;
    await waitUntilWritable(server, { address, token });
    if (options.client) {
      const client = await startClient(workspace, { binary, acl, exec, config: options.clientConfig }, [server]);
      await waitForNode(client, { address, token }, driversOf(options));
    }
    return { address, token, dir: workspace.dir, stop: workspace.close };
  } catch (error) {
    await workspace.close();
    throw error;
  }
}
