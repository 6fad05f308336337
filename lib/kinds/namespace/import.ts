import type { Candidate } from "../../import/importer.ts";
import { block, document, hcl1 } from "../../import/spec-text.ts";
import { listNamespaces, type NamespaceSpec } from "../../nomad/api/namespaces.ts";
import type { Cluster } from "../../nomad/cluster.ts";

export function namespacesToImport(cluster: Cluster): Promise<NamespaceSpec[]> {
  return cluster.once("namespaces to import", () => listNamespaces(cluster.client));
}

export async function importNamespaces(cluster: Cluster): Promise<Candidate[]> {
  return (await namespacesToImport(cluster))
    .filter(({ Name }) => Name !== "default")
    .map((live) => ({
      address: `namespace/${live.Name}`,
      place: ["namespaces", live.Name],
      recover: async ({ stem }) => ({ files: [{ file: `${stem}.namespace.hcl`, text: textOf(live) }] }),
    }));
}

function textOf(live: NamespaceSpec): string {
  const access = (name: string, of: NamespaceSpec["VaultConfiguration"]): string[] =>
    block(name, hcl1.attributes({ default: of?.Default, allowed: of?.Allowed, denied: of?.Denied }));
  const can = live.Capabilities;
  return document(
    hcl1.attributes({ name: live.Name, description: live.Description, quota: live.Quota }),
    hcl1.map("meta", live.Meta),
    block(
      "capabilities",
      hcl1.attributes({
        enabled_task_drivers: can?.EnabledTaskDrivers,
        disabled_task_drivers: can?.DisabledTaskDrivers,
        enabled_network_modes: can?.EnabledNetworkModes,
        disabled_network_modes: can?.DisabledNetworkModes,
      }),
    ),
    access("node_pool_config", live.NodePoolConfiguration),
    access("vault", live.VaultConfiguration),
    access("consul", live.ConsulConfiguration),
  );
}
