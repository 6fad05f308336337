import type { Address } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { type Holder, type OtherProjects, readOtherProjects } from "../ledger/other-projects.ts";
import { type OtherRegion, readOtherRegions } from "../ledger/other-regions.ts";
import { LEDGER_ROOT, type LedgerId, labelOf, ledgerIdOf } from "../ledger/storage.ts";
import { readRights } from "../nomad/rights.ts";
import type { RunContext } from "./context.ts";

/** Who else owns an object, as far as can be seen. */
export interface Holders {
  holders: Holder[];
  /** Why an owner may have gone unseen, as in "region eu cannot be read: it does not answer". */
  blindSpot?: string;
  findings: Finding[];
}

export function ledgerIdIn({ folder: { config } }: RunContext): LedgerId {
  return ledgerIdOf(config);
}

/** The other ledgers that hold an address: in this region, and for a replicated object in all. Each is read once a run. */
export async function holdersOf(address: Address, context: RunContext): Promise<Holders> {
  const own = ledgerIdIn(context);
  const sync = context.kind(address)?.sync;
  const here = await otherProjects(context);
  const regions = sync?.isReplicated ? await otherRegions(context) : [];
  const everywhere = [here, ...regions.flatMap((each) => ("projects" in each ? each.projects : []))];

  const holders = everywhere.flatMap((projects) => projects.holders.get(address) ?? []);
  const unreadRegions = regions.flatMap((each) =>
    "whyUnread" in each ? `region ${each.region} cannot be read: ${each.whyUnread}` : [],
  );
  const unreadEnvs = everywhere
    .flatMap(({ unreadable }) => unreadable.filter((id) => isSibling(id, own)))
    .map((id) => `the ledger of ${labelOf(id)} cannot be read`);
  return {
    holders: sync?.isPerEnv ? holders.filter(({ id }) => !isSibling(id, own)) : holders,
    blindSpot: sync?.isPerEnv ? undefined : [...unreadRegions, ...unreadEnvs][0],
    findings: everywhere.flatMap(({ findings }) => findings),
  };
}

/** Two envs of one project, or one env in two regions. They may share an object. */
export function isSibling(other: LedgerId, own: LedgerId): boolean {
  if (other.project !== own.project) return false;
  return other.env === own.env ? other.namespace === own.namespace : other.env !== undefined && own.env !== undefined;
}

/** A ledger can be in any namespace, and Nomad hides one from a token without a word. */
export async function seesAllLedgers({ cluster, seesAll }: RunContext): Promise<boolean> {
  if (seesAll) return true;
  const rights = await readRights(cluster);
  // "*" stands for a namespace that no rule names, and `default` is where most ledgers are.
  return ["*", "default"].every((namespace) => rights.variable({ namespace, name: `${LEDGER_ROOT}*/head` }, "read"));
}

export function describeHolder({ id, region }: Holder): string {
  return `project ${labelOf(id)}${region === undefined ? "" : ` in region ${region}`}`;
}

function otherProjects(context: RunContext): Promise<OtherProjects> {
  const { cluster } = context;
  return cluster.once("other projects", () => readOtherProjects(cluster.client, ledgerIdIn(context)));
}

export function otherRegions(context: RunContext): Promise<OtherRegion[]> {
  const { cluster, folder } = context;
  return cluster.once("other regions", () => readOtherRegions(cluster, folder.config, ledgerIdIn(context)));
}
