import { listOf } from "../core/words.ts";
import { listServerVersions } from "../nomad/api/agent.ts";
import { listPlugins } from "../nomad/api/volumes.ts";
import { bugsIn, KNOWN_BUGS } from "../nomad/known-bugs.ts";
import { type Check, ok, skipped, warning } from "./check.ts";
import { namesOf, nodesOf } from "./clients.ts";
import { token } from "./token.ts";

export const versions: Check = {
  id: "versions",
  title: "Versions",
  after: token,
  async run(context) {
    const cluster = await context.cluster();
    const nodes = (await nodesOf(context)).filter(({ Status }) => Status !== "down");
    const servers = await listServerVersions(cluster.client);
    const all = [...new Set([...servers, ...nodes.map(({ Version }) => Version)])];
    if (all.length === 0) return skipped("no agent tells its version.");
    const has = { acls: (await cluster.identity()).acls, csi: (await listPlugins(cluster))?.length !== 0 };
    const silenced = context.config?.silence ?? [];

    const problems = KNOWN_BUGS.flatMap((bug) => {
      if ((bug.needs && !has[bug.needs]) || silenced.includes(bug.code)) return [];
      const isAffected = (version: string): boolean => bugsIn(version).includes(bug);
      const onServers = servers.filter(isAffected);
      // Clients depend on the servers' code for what they ask of them.
      const clients =
        bug.agent === "client" ? nodes.filter(({ Version }) => onServers.length > 0 || isAffected(Version)) : [];
      const seen = [...new Set([...onServers, ...clients.map(({ Version }) => Version).filter(isAffected)])];
      if (seen.length === 0) return [];
      if (bug.minor) return { ...ok(`Known in ${listOf(seen)}: ${bug.symptom} ${bug.remedy}`), code: bug.code };
      const where = clients.length > 0 ? ` (clients: ${namesOf(clients)})` : "";
      return warning(bug.code, `Nomad ${listOf(seen)} has a bug${where}. ${bug.symptom}`, bug.remedy);
    });
    return [ok(`Nomad ${listOf(all)}.`), ...problems];
  },
};
