import type { Client } from "../client.ts";

export const LEADER_PATH = "/v1/status/leader";

interface Member {
  Status: string;
  Tags: { build?: string };
}

/** The leader's address, or "" if there is none. With `stale`, the agent answers from what it knows itself. */
export function readLeader(client: Client, query: { region?: string; stale?: true } = {}): Promise<string> {
  return client.get<string>(LEADER_PATH, query);
}

/** The version of each server that is alive. */
export async function listServerVersions(client: Client): Promise<string[]> {
  const reply = await client.get<{ Members: Member[] | null } | null>("/v1/agent/members");
  const alive = (reply?.Members ?? []).filter(({ Status }) => Status === "alive");
  return alive.flatMap(({ Tags }) => (Tags.build ? [Tags.build] : []));
}
