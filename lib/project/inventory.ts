import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { assembleFolder } from "../folder/assemble.ts";
import type { InventoryItem, KindDefinition } from "../kinds/definition.ts";
import { KINDS } from "../kinds/index.ts";
import { type Holder, readOtherProjects } from "../ledger/other-projects.ts";
import { readOtherRegions } from "../ledger/other-regions.ts";
import { Cluster } from "../nomad/cluster.ts";
import { isDenied, isOutage } from "../nomad/failure.ts";
import type { Session } from "./session.ts";

export interface InventoryRow {
  address: Address;
  /** Several if envs share it, or projects are in conflict over it. */
  owners: Holder[];
}

/** Every object in the region, with the ledgers that hold it. */
export async function takeInventory(session: Session): Promise<{ rows: InventoryRow[]; findings: Finding[] }> {
  const { client, config, ledgerId } = session;
  const cluster = new Cluster(client);
  const { seesAll } = await cluster.identity();
  const [here, regions] = await Promise.all([readOtherProjects(client), readOtherRegions(cluster, config, ledgerId)]);
  const everywhere = [here, ...regions.flatMap((each) => ("projects" in each ? each.projects : []))];

  const rows: InventoryRow[] = [];
  const hidden: string[] = [];
  for (const kind of KINDS) {
    const items = await itemsOf(kind, cluster, session);
    if (!items) hidden.push(kind.name);
    const ledgers = kind.sync.isReplicated || kind.sync.isPerEnv ? everywhere : [here];
    const held = ledgers.flatMap(({ holders }) =>
      [...holders].filter(([address]) => address.startsWith(`${kind.name}/`)),
    );
    const byAddress = Map.groupBy(held, ([address]) => address);
    for (const { address, isRecordedIn } of items ?? []) {
      const matches = (isRecordedIn ? held : (byAddress.get(address) ?? [])).flatMap(([recorded, holders]) =>
        holders.filter(({ entry }) => isRecordedIn?.(entry) ?? true).map((holder) => ({ recorded, holder })),
      );
      rows.push({ address: matches[0]?.recorded ?? address, owners: matches.map(({ holder }) => holder) });
    }
  }

  const gaps = [
    ...(seesAll ? [] : ["This is not a management token, so objects and ledgers that it may not see are left out."]),
    ...(hidden.length > 0 ? [`These kinds could not be listed: ${listOf(hidden, 20)}.`] : []),
    ...regions.flatMap((each) =>
      "whyUnread" in each ? `Region ${each.region} cannot be read: ${each.whyUnread}.` : [],
    ),
  ];
  const findings = gaps.map((message): Finding => ({ severity: "warning", code: "not-checked", message }));
  return {
    rows: rows.sort((a, b) => (a.address < b.address ? -1 : 1)),
    findings: [...findings, ...everywhere.flatMap((each) => each.findings)],
  };
}

/** Undefined if the token may not list the kind. Empty if the cluster does not have it, as with ACLs off. */
async function itemsOf(kind: KindDefinition, cluster: Cluster, session: Session): Promise<InventoryItem[] | undefined> {
  try {
    const listing = await kind.sync.list(cluster, assembleFolder(session.config, [], {}, session.env));
    if (!(listing instanceof Map)) return undefined;
    const listed = [...listing.keys()];
    return kind.inventory ? await kind.inventory(listed, cluster) : listed.map((address) => ({ address }));
  } catch (error) {
    if (isDenied(error)) return undefined;
    if (
      error instanceof HlxError &&
      !isOutage(error) &&
      (error.code === "unsupported" || !(await cluster.identity()).acls)
    )
      return [];
    throw error;
  }
}
