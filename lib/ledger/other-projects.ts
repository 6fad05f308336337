import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import type { VariableStub } from "../nomad/api/variables.ts";
import { listVariablesUnder } from "../nomad/api/variables.ts";
import type { Client } from "../nomad/client.ts";
import { isOutage } from "../nomad/failure.ts";
import type { Entry } from "./entry.ts";
import { Ledger } from "./ledger.ts";
import { LEDGER_ROOT, type LedgerId, labelOf, parseLedgerPath, prefixOf } from "./storage.ts";

/** A ledger that holds an address. */
export interface Holder {
  id: LedgerId;
  entry: Entry;
  /** Missing for the region of this run. */
  region?: string;
}

export interface OtherProjects {
  holders: Map<Address, Holder[]>;
  /** The ledgers that could not be read, and a finding for each. */
  unreadable: LedgerId[];
  findings: Finding[];
}

/** What every project on the cluster but `own` has in its ledger. */
export async function readOtherProjects(client: Client, own?: LedgerId, region?: string): Promise<OtherProjects> {
  const stubs = await listVariablesUnder(client, "*", LEDGER_ROOT);
  const otherProjects: OtherProjects = { holders: new Map(), unreadable: [], findings: [] };
  const read = async ({ Path, Namespace }: VariableStub): Promise<void> => {
    const id = parseLedgerPath(Path);
    if (id?.part !== "head" || (Namespace === own?.namespace && prefixOf(id) === prefixOf(own))) return;
    try {
      const ledger = await Ledger.open(client, { ...id, namespace: Namespace });
      for (const [address, entry] of ledger.entries()) {
        const others = otherProjects.holders.get(address) ?? [];
        otherProjects.holders.set(address, [...others, { id: ledger.id, entry, region }]);
      }
    } catch (error) {
      if (!(error instanceof HlxError) || isOutage(error)) throw error;
      otherProjects.unreadable.push({ project: id.project, env: id.env, namespace: Namespace });
      const message = `What project ${labelOf(id)} owns could not be checked. ${error.message}`;
      otherProjects.findings.push({ severity: "warning", code: "neighbour-unreadable", message });
    }
  };
  await Promise.all(stubs.map(read));
  return otherProjects;
}

export function ownedElsewhere(address: Address, owner: LedgerId, own: LedgerId): HlxError {
  const message = `${address} belongs to project ${labelOf(owner)}.`;
  return new HlxError("owned-elsewhere", message, { hint: wayToOwn(address, owner, own) });
}

function wayToOwn(address: Address, owner: LedgerId, own: LedgerId): string {
  if (owner.project !== own.project || owner.env === own.env)
    return `To move it here, run \`hlx apply --take-over ${address}\`.`;
  if (owner.env === undefined)
    return `To work on that, leave out --env. To move it to this env, add \`--take-over ${address}\`.`;
  return `To work on that env, pass \`--env ${owner.env}\`.`;
}
