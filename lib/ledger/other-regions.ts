import { HlxError } from "../core/error.ts";
import type { Config } from "../folder/config.ts";
import { listServers } from "../nomad/api/agent.ts";
import { Client } from "../nomad/client.ts";
import { Cluster } from "../nomad/cluster.ts";
import { unlessDenied } from "../nomad/failure.ts";
import { readRegion } from "../nomad/fingerprint.ts";
import { isSameAddress } from "../nomad/settings.ts";
import { type OtherProjects, readOtherProjects } from "./other-projects.ts";
import type { LedgerId } from "./storage.ts";

/** The ledgers of one of the other regions of a federation, or in a few words why they cannot be read. */
export type OtherRegion = { region: string } & ({ projects: OtherProjects } | { whyUnread: string });

/** Empty for a cluster of one region. */
export async function readOtherRegions(cluster: Cluster, config: Config, own: LedgerId): Promise<OtherRegion[]> {
  const { client } = cluster;
  const [reachable, servers] = await Promise.all([cluster.regions(), unlessDenied(listServers(client))]);
  // Nomad's list of regions drops one as soon as its servers fail, so that list alone would hide it.
  const ofServers = (servers?.all ?? []).filter(({ status }) => status !== "left").map(({ region }) => region);
  const ofEnvs = config.envs.flatMap(({ address, region }) =>
    region !== undefined && isSameAddress(client.settings.address, address) ? region : [],
  );
  const known = new Set([...reachable, ...ofServers, ...ofEnvs]);
  if (known.size < 2) return [];

  const here = reachable.length === 1 ? reachable[0] : await readRegion(client);
  const read = async (region: string): Promise<OtherRegion> => {
    if (!reachable.includes(region)) return { region, whyUnread: "none of its servers is alive" };
    const there = new Cluster(new Client({ ...client.settings, region }, client.options));
    try {
      // A list shows nothing, and gives no error, to a token that may see nothing.
      await there.identity();
      // A token that cannot tell its own region would take its own ledger for another's.
      return { region, projects: await readOtherProjects(there.client, here === undefined ? own : undefined, region) };
    } catch (error) {
      if (!(error instanceof HlxError)) throw error;
      const isLocalToken = error.code === "bad-token" || error.code === "permission-denied";
      return { region, whyUnread: isLocalToken ? "the token is not a global one" : "it does not answer" };
    }
  };
  return Promise.all([...known].filter((region) => region !== here).map(read));
}
