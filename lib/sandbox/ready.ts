import { HlxError, messageOf } from "../core/error.ts";
import type { Agent } from "./agent.ts";

const START_TIMEOUT_MS = 90_000;
const REQUEST_TIMEOUT_MS = 10_000;
const POLL_MS = 50;
const LOG_LINES = 15;

export interface Endpoint {
  address: string;
  token?: string;
  tls?: Bun.TLSOptions;
}

interface NodeSummary {
  Status: string;
  Drivers: Record<string, { Healthy: boolean } | undefined> | null;
}

/** Returns the management token. We choose it, so that a reply lost to a slow start loses nothing. */
export async function bootstrapAcl(server: Agent, endpoint: Endpoint): Promise<string> {
  const token = crypto.randomUUID();
  await waitUntil(server, "set up ACLs", async () => {
    await call(endpoint, "POST", "/v1/acl/bootstrap", { BootstrapSecret: token }).catch((error: unknown) => {
      if (!messageOf(error).includes("already done")) throw error;
    });
    return true;
  });
  return token;
}

/** A leader is not enough: variables need the keyring, and a client that joins before it exists stalls for 25 s. */
export function waitUntilWritable(server: Agent, endpoint: Endpoint): Promise<void> {
  return waitUntil(server, "accept writes", async () => {
    await call(endpoint, "PUT", "/v1/var/hlx-sandbox-probe", { Items: { ready: "yes" } });
    await call(endpoint, "DELETE", "/v1/var/hlx-sandbox-probe");
    return true;
  });
}

export function waitForNode(client: Agent, endpoint: Endpoint, drivers: string[]): Promise<void> {
  return waitUntil(client, `join with ${drivers.join(" and ")}`, async () => {
    const nodes: NodeSummary[] = JSON.parse(await call(endpoint, "GET", "/v1/nodes"));
    return nodes.some((node) => node.Status === "ready" && drivers.every((name) => node.Drivers?.[name]?.Healthy));
  });
}

/** Polls while an agent starts. Errors are expected meanwhile; if it dies or never gets there, its log says why. */
export async function waitUntil(agent: Agent, goal: string, check: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  let cause: unknown;
  while (agent.running() && Date.now() < deadline) {
    try {
      if (await check()) return;
    } catch (error) {
      cause = error;
    }
    await Bun.sleep(POLL_MS);
  }
  const problem = agent.running() ? `did not ${goal} in ${START_TIMEOUT_MS / 1000} s` : `ended before it could ${goal}`;
  const log = agent.log().trimEnd().split("\n").slice(-LOG_LINES).join("\n");
  throw new HlxError("sandbox-start", `The sandbox's Nomad ${agent.name} ${problem}. Its log ends:\n${log}`, {
    hint: "Fix what the log names, or set HLX_NOMAD_BIN to another Nomad (1.4 or newer).",
    cause,
  });
}

async function call({ address, token, tls }: Endpoint, method: string, path: string, body?: object): Promise<string> {
  const response = await fetch(address + path, {
    method,
    headers: token ? { "X-Nomad-Token": token } : {},
    body: body && JSON.stringify(body),
    tls,
    proxy: false,
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
  return text;
}
