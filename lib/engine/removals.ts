import { type Address, kindOf } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { errorsIn } from "../core/finding.ts";
import { accidentBehindAbsence } from "../folder/absence.ts";
import { settingFor } from "../folder/config.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Graph } from "./graph.ts";
import { closure, type Edges, narrowed, reversed } from "./order.ts";

/** The ledger remembers protection, so that deleting a file together with its `resource` block purges nothing. */
function isProtected(folder: Folder, address: Address, entry: Entry | undefined): boolean {
  return settingFor(folder.config, address, "protect") ?? entry?.protect ?? false;
}

export interface Orphans {
  /** Owned, no longer declared, and free to go. */
  leaving: Set<Address>;
  /** Undeclared only because their file does not load. */
  broken: Set<Address>;
  findings: Finding[];
}

/** Sorts the owned objects that the folder does not declare. */
export function findOrphans(
  folder: Folder,
  graph: Graph,
  entries: Map<Address, Entry>,
  faults: Finding[],
  known: (kind: string) => boolean,
): Orphans {
  const orphans: Orphans = { leaving: new Set(), broken: new Set(), findings: [] };
  const faulty = new Set(errorsIn(faults).map(({ file }) => file));
  const kept: Address[] = [];
  for (const [address, entry] of entries) {
    if (graph.objects.has(address)) continue;
    const { file } = entry;
    const report = (severity: Finding["severity"], code: string, message: string, hint: string): void => {
      orphans.findings.push({ severity, code, address, file, message, hint });
    };
    const accident = graph.objects === NOTHING ? undefined : accidentBehindAbsence(folder, address, file);
    if (faulty.has(file)) orphans.broken.add(address);
    else if (!known(kindOf(address))) {
      report(
        "warning",
        "unknown-kind",
        `The ledger holds ${address}, of a kind that this hlx does not know.`,
        "Upgrade hlx.",
      );
    } else if (accident) {
      orphans.broken.add(address);
      orphans.findings.push(accident);
    } else if (isProtected(folder, address, entry)) {
      kept.push(address);
      const hint = `To purge it, set protect = false in hlx.hcl. To keep it unmanaged, run \`hlx forget ${address}\`.`;
      report("warning", "protected", `${address} is protected, so it is not purged, nor is what it depends on.`, hint);
    } else orphans.leaving.add(address);
  }
  if (kept.length > 0) for (const address of closure(kept, ledgerEdges(entries))) orphans.leaving.delete(address);
  return orphans;
}

const NOTHING: Graph["objects"] = new Map();

/** What a destroy plans against. */
export const EMPTY_GRAPH: Graph = { objects: NOTHING, edges: new Map(), findings: [] };

export function ledgerEdges(entries: Map<Address, Entry>): Edges {
  return new Map([...entries].map(([address, { after = [] }]) => [address, after]));
}

/** Removals run against the order of creation: each waits for those that depended on it. */
export function removalOrder(
  entries: Map<Address, Entry>,
  kinds: string[],
  kept: (address: Address) => boolean,
): Map<Address, Address[]> {
  const rank = (address: Address): number => kinds.indexOf(kindOf(address));
  const sorted = [...entries].sort(([a], [b]) => rank(b) - rank(a) || (a < b ? -1 : 1));
  return narrowed(reversed(ledgerEdges(new Map(sorted))), kept);
}
