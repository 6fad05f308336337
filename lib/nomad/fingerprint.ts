import { digestOf } from "../core/digest.ts";
import type { Client } from "./client.ts";
import { NomadError } from "./failure.ts";

/** Tells one region of one cluster from all others, whichever address reaches it. Reading it needs no rights. */
export interface Fingerprint {
  /** The IDs of the keys that sign workload identities. A rotation adds one, and keeps the old. From Nomad 1.7. */
  keys: string[];
  /** Digests of the servers' Raft addresses. */
  servers: string[];
}

export async function readFingerprint(client: Client): Promise<Fingerprint> {
  const [keys, peers] = await Promise.all([readKeyIds(client), client.list<string>("/v1/status/peers")]);
  return { keys, servers: peers.map((peer) => digestOf(peer)) };
}

export function isSameCluster(a: Fingerprint, b: Fingerprint): boolean {
  // Separate networks reuse private addresses, and servers get replaced, so addresses decide only without keys.
  const part = a.keys.length > 0 && b.keys.length > 0 ? "keys" : "servers";
  return a[part].some((each) => b[part].includes(each));
}

async function readKeyIds(client: Client): Promise<string[]> {
  try {
    const { keys } = await client.get<{ keys?: { kid: string }[] }>("/.well-known/jwks.json");
    return keys?.map(({ kid }) => kid) ?? [];
  } catch (error) {
    // Older versions lack this path, and a proxy may pass only the API's.
    if (error instanceof NomadError) return [];
    throw error;
  }
}

/** The region that requests go to, if the token can tell. It is only shown, so a failure is no error. */
export async function readRegion(client: Client): Promise<string | undefined> {
  if (client.settings.region) return client.settings.region;
  const regions = await client.list<string>("/v1/regions").catch(() => []);
  if (regions.length === 1) return regions[0];
  const agent = await client.get<{ config?: { Region?: string } }>("/v1/agent/self").catch(() => undefined);
  return agent?.config?.Region;
}
