import type { Client } from "../client.ts";

export const LEADER_PATH = "/v1/status/leader";

interface Member {
  Status: string;
  Tags: { build?: string; region?: string };
}

/** The leader's address, or "" if there is none. With `stale`, the agent answers from what it knows itself. */
export function readLeader(client: Client, query: { region?: string; stale?: true } = {}): Promise<string> {
  return client.get<string>(LEADER_PATH, query);
}

export interface Server {
  region: string;
  /** `alive`, `leaving`, `left` or `failed`. */
  status: string;
  version?: string;
}

/** The servers of every region, and those of the region that requests go to. */
export async function listServers(client: Client): Promise<{ all: Server[]; own: Server[] }> {
  const reply = await client.get<{ ServerRegion?: string; Members: Member[] | null } | null>("/v1/agent/members");
  const all = (reply?.Members ?? []).map(({ Status, Tags }) => ({
    region: Tags.region ?? "",
    status: Status,
    version: Tags.build,
  }));
  const region = client.settings.region ?? reply?.ServerRegion;
  return { all, own: region ? all.filter((server) => server.region === region) : all };
}

/** The version of each of the region's servers that is alive. */
export async function listServerVersions(client: Client): Promise<string[]> {
  const alive = (await listServers(client)).own.filter(({ status }) => status === "alive");
  return alive.flatMap(({ version }) => version ?? []);
}
