import { type Address, kindOf } from "../../core/address.ts";
import { errorsIn, type Finding } from "../../core/finding.ts";
import { accidentBehindAbsence } from "../../folder/absence.ts";
import type { Folder } from "../../folder/folder.ts";
import type { Entry } from "../../ledger/entry.ts";
import type { Graph } from "../graph.ts";
import type { Kind } from "../kind.ts";
import type { PlanOptions } from "../plan.ts";
import { isProtected } from "../protection.ts";
import type { Scope } from "../scope.ts";
import type { Orphan } from "./decide.ts";

export interface Orphans {
  /** With what the folder, the ledger and the flags tell. Their users and successors are not yet known. */
  orphans: Orphan[];
  /** Owned objects that are undeclared only because their file is broken or missing by accident. */
  broken: Address[];
  findings: Finding[];
}

interface OrphanSearch {
  folder: Folder;
  graph: Graph;
  entries: ReadonlyMap<Address, Entry>;
  kinds: readonly Kind[];
  scope: Scope;
  options: PlanOptions;
  /** What loading the folder found. */
  faults: Finding[];
}

/** Finds the owned objects that the folder does not declare. It asks the cluster nothing. */
export function findOrphans({ folder, graph, entries, kinds, scope, options, faults }: OrphanSearch): Orphans {
  const found: Orphans = { orphans: [], broken: [], findings: [] };
  const faultyFiles = new Set(errorsIn(faults).map(({ file }) => file));
  for (const address of [...entries.keys()].filter((owned) => !graph.objects.has(owned))) {
    const entry = entries.get(address) as Entry;
    if (faultyFiles.has(entry.file)) {
      found.broken.push(address);
      continue;
    }
    const isKnownKind = kinds.some(({ name }) => name === kindOf(address));
    const isAbsentOnPurpose = options.destroy || options.only !== undefined;
    const accident = isKnownKind && !isAbsentOnPurpose ? accidentBehindAbsence(folder, address, entry.file) : undefined;
    if (accident) {
      found.broken.push(address);
      found.findings.push(accident);
      continue;
    }
    const isAllowed = options.allowMassPurge || options.destroy || scope.isReplaced(address);
    const isOfMassPurge = entry.massPurge && !isAllowed;
    const orphan = { ...orphanOf(address, entry, folder, scope), isKnownKind, isOfMassPurge };
    found.orphans.push(orphan);
    found.findings.push(...findingsAbout(orphan, entry));
  }
  return found;
}

export function orphanOf(address: Address, entry: Entry | undefined, folder: Folder, scope: Scope): Orphan {
  return {
    address,
    dependencies: entry?.after ?? [],
    isKnownKind: true,
    isTargeted: scope.isTargeted(address),
    isSuspended: scope.isSuspended(address),
    isProtected: isProtected(folder.config, address, entry),
    isReplaced: scope.isReplaced(address),
    users: [],
    successors: [],
  };
}

function findingsAbout({ address, isKnownKind, isProtected }: Orphan, { file }: Entry): Finding[] {
  const warning = { severity: "warning", address, file } as const;
  if (!isKnownKind) {
    const message = `The ledger holds ${address}, of a kind that this hlx does not know.`;
    return [{ ...warning, code: "unknown-kind", message, hint: "Upgrade hlx." }];
  }
  if (isProtected) {
    const message = `${address} is protected, so it is not purged, nor is what it depends on.`;
    const hint = `To purge it, give it a block with protect = false in hlx.hcl. To keep it unmanaged, run \`hlx forget ${address}\`.`;
    return [{ ...warning, code: "protected", message, hint }];
  }
  return [];
}
