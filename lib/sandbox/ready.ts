import { HlxError, messageOf } from "../core/error.ts";
import { type Endpoint, tryBootstrap, tryListNodes, tryVariableWrite } from "../nomad/api/starting-agent.ts";
import { OLDEST_NOMAD } from "../nomad/versions.ts";
import type { Agent } from "./agent.ts";

const START_TIMEOUT_MS = 90_000;
const POLL_MS = 50;
const LOG_LINES = 15;

/** Returns the management token. We choose it, so that a reply lost to a slow start loses nothing. */
export async function bootstrapAcl(server: Agent, endpoint: Endpoint): Promise<string> {
  const token = crypto.randomUUID();
  await waitUntil(server, "set up ACLs", async () => {
    await tryBootstrap(endpoint, token).catch((error: unknown) => {
      if (!messageOf(error).includes("already done")) throw error;
    });
    return true;
  });
  return token;
}

/** A leader is not enough: variables need the keyring, and a client that joins before it exists stalls for 25 s. */
export function waitUntilWritable(server: Agent, endpoint: Endpoint): Promise<void> {
  return waitUntil(server, "accept writes", async () => {
    await tryVariableWrite(endpoint, "hlx-sandbox-probe");
    return true;
  });
}

export function waitForNode(client: Agent, endpoint: Endpoint, drivers: string[]): Promise<void> {
  return waitUntil(client, `join with ${drivers.join(" and ")}`, async () => {
    const nodes = await tryListNodes(endpoint);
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
    hint: `Fix what the log names, or set HLX_NOMAD_BIN to another Nomad (${OLDEST_NOMAD} or newer).`,
    cause,
  });
}
