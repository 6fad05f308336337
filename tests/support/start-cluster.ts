import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Endpoint } from "../../lib/nomad/api/starting-agent.ts";
import { type Agent, driversOf, startClient, startServers } from "../../lib/sandbox/agent.ts";
import { DEFAULT_NOMAD_VERSION, findNomad } from "../../lib/sandbox/find.ts";
import { bootstrapAcl, waitForNode, waitUntil, waitUntilWritable } from "../../lib/sandbox/ready.ts";
import { openWorkspace, type Workspace } from "../../lib/sandbox/workspace.ts";
import { request } from "./api.ts";
import { makeCertificates } from "./certificates.ts";
import { type RunOptions, run } from "./process.ts";
import { until } from "./until.ts";

export const NOMAD_VERSION = process.env.HLX_TEST_NOMAD || DEFAULT_NOMAD_VERSION;

export function atLeast(minimum: string, version = NOMAD_VERSION) {
  return Bun.semver.satisfies(version, `>=${minimum}`);
}

export interface ClusterOptions {
  client?: boolean;
  /** On unless false. */
  acl?: boolean;
  /** Adds the exec driver, and so a client. */
  exec?: boolean;
  /** False leaves ACLs on with no token yet. */
  bootstrap?: boolean;
  /** For a region that takes its ACLs from another: a global management token. */
  token?: string;
  tls?: boolean;
  servers?: number;
  version?: string;
  serverConfig?: string;
  clientConfig?: string;
}

export type Cluster = Awaited<ReturnType<typeof startIn>>;

export async function startCluster(options: ClusterOptions = {}) {
  const workspace = await openWorkspace();
  try {
    return await startIn(workspace, options);
  } catch (error) {
    await workspace.close();
    throw error;
  }
}

async function startIn(workspace: Workspace, options: ClusterOptions) {
  const { acl = true, bootstrap = true, exec, version = NOMAD_VERSION } = options;
  const binary = await findNomad({ version });
  const certificates = options.tls ? await makeCertificates() : undefined;
  const tls = certificates?.tls;
  const settings = (role: "server" | "client", extra = "") => ({
    binary,
    acl,
    exec,
    config: `${certificates?.config(role) ?? ""}\n${extra}`.trim(),
  });
  const addressOf = (agent: Agent) => `${tls ? "https" : "http"}://127.0.0.1:${agent.ports.http}`;

  const servers = await startServers(workspace, settings("server", options.serverConfig), options.servers);
  let server = servers[0];
  let { token } = options;
  const endpoint = (agent = server) => ({ address: addressOf(agent), token, tls });
  const serverReady = (agent: Agent) =>
    acl && !token ? waitWithoutToken(agent, endpoint(agent), version) : waitUntilWritable(agent, endpoint(agent));

  async function leader() {
    const rpc = await request(endpoint(), "GET", "/v1/status/leader");
    return servers.find((agent) => agent.running() && rpc === `127.0.0.1:${agent.ports.rpc}`);
  }

  if (acl && bootstrap && !token) token = await bootstrapAcl(server, endpoint());
  for (const agent of servers) await serverReady(agent);
  if (servers.length > 1) {
    // Only voters count towards a quorum, and `address` should survive killLeader().
    const peers = () => request(endpoint(), "GET", "/v1/operator/raft/configuration");
    const voting = async () => (await peers()).Servers.filter((peer: { Voter: boolean }) => peer.Voter);
    if (token || !acl) await until(async () => (await voting()).length === servers.length, "every server to vote");
    // Before 1.9 the variables' key is copied outside Raft, and is lost if the leader dies before that.
    const hasKey = (agent: Agent) => readdirSync(join(agent.dataDir, "server/keystore")).length > 0;
    if (!atLeast("1.9", version)) await until(() => servers.every(hasKey), "every server to hold the key");
    const first = await until(leader, "a leader");
    server = servers.find((agent) => agent !== first) ?? server;
  }

  let client: Agent | undefined;
  if (options.client ?? exec) {
    const agent = await startClient(workspace, settings("client", options.clientConfig), servers);
    if (acl && !token) await waitUntil(agent, "join", async () => agent.log().includes("node registration complete"));
    else await waitForNode(agent, endpoint(), driversOf(options));
    client = agent;
  }

  const env = () => ({ NOMAD_ADDR: addressOf(server), ...(token && { NOMAD_TOKEN: token }), ...certificates?.env });

  /** Pass `{ token: "" }` for an anonymous call. */
  const api = (method: string, path: string, body?: unknown, as: { token?: string } = {}) =>
    request({ ...endpoint(), ...as }, method, path, body);

  return {
    /** With several servers this is a follower's, and it moves to another if killLeader() ends that one. */
    get address() {
      return addressOf(server);
    },
    get env() {
      return env();
    },
    addresses: servers.map(addressOf),
    /** Where a server of another region can join. */
    serf: `127.0.0.1:${server.ports.serf}`,
    token,
    tls,
    version,
    binary,
    dir: workspace.dir,
    atLeast: (minimum: string) => atLeast(minimum, version),
    api,
    get: (path: string) =>
      api("GET", path).catch((error) => {
        if (error.status !== 404) throw error;
      }),
    nomad: (args: string[], options: RunOptions = {}) =>
      run([binary, ...args], { ...options, env: { ...env(), NOMAD_CLI_SHOW_HINTS: "0", ...options.env } }),
    logs: () => [...servers, ...(client ? [client] : [])].map((agent) => agent.log()).join("\n"),

    async tokenFor(rules: string): Promise<string> {
      const name = `test-${crypto.randomUUID().slice(0, 8)}`;
      await api("POST", `/v1/acl/policy/${name}`, { Name: name, Rules: rules });
      return (await api("POST", "/v1/acl/token", { Name: name, Type: "client", Policies: [name] })).SecretID;
    },

    /** Kills the server at `address`, and brings it back along with any that killLeader() ended. */
    async restartServer() {
      const down = servers.filter((agent) => agent === server || !agent.running());
      await Promise.all(down.map((agent) => agent.restart()));
      for (const agent of down) await serverReady(agent);
    },

    /** Returns the dead leader's address, without waiting for the election. */
    async killLeader() {
      const victim = await until(leader, "a leader");
      await victim.stop();
      if (victim === server) server = servers.find((agent) => agent.running()) ?? server;
      return addressOf(victim);
    },

    /** Starts one more client, and waits until it can run tasks. */
    async addClient(name: string, config = "") {
      const agent = await startClient(workspace, settings("client", config), servers, name);
      const isReady = (node) => node.Name === name && node.Status === "ready" && node.Drivers?.raw_exec?.Healthy;
      await waitUntil(agent, "join", async () => (await api("GET", "/v1/nodes")).some(isReady));
      return agent;
    },

    /** Kills the client and its tasks. The servers notice when it misses a heartbeat. */
    stopClient: async () => await client?.stop(),
    stop: workspace.close,
  };
}

/** No variable can be written before the ACL bootstrap, but since 1.7 the keyring's public half is open to all. */
function waitWithoutToken(server: Agent, endpoint: Endpoint, version: string) {
  return waitUntil(server, "elect a leader", async () => {
    if (!(await request(endpoint, "GET", "/v1/status/leader"))) return false;
    return !atLeast("1.7", version) || (await request(endpoint, "GET", "/.well-known/jwks.json")).keys.length > 0;
  });
}
