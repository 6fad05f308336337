import type { Address } from "../core/address.ts";
import type { DesiredObject } from "../folder/desired.ts";
import type { Requirement, RightsPurpose } from "../kinds/definition.ts";
import { KINDS, kindFor } from "../kinds/index.ts";
import { objectsOf } from "../kinds/shared/common.ts";
import { LEDGER_ROOT, type LedgerId, prefixOf } from "../ledger/storage.ts";

/** One capability in one block of ACL rules. With `path`, it is about variables in the namespace `label`. */
export interface Grant extends Pick<Requirement, "type" | "label" | "path"> {
  capability: string;
}

export interface NeededRights {
  grants: Grant[];
  /** What no policy can cover: Nomad keeps these for management tokens. */
  managementOnly: Address[];
}

export interface Purpose extends RightsPurpose {
  ledger: LedgerId;
}

/** The least that a token needs for these objects. `owned` adds those that only the ledger still knows. */
export function neededRights(objects: DesiredObject[], owned: Address[], purpose: Purpose): NeededRights {
  const addresses = [...new Set([...objects.map(({ address }) => address), ...owned])];
  const forAddresses = addresses.flatMap((address) => kindFor(address)?.rights.forAddress(address, purpose) ?? []);
  const forSpecs = KINDS.flatMap(({ name, rights }) =>
    objectsOf(name, objects).flatMap(({ spec }) => rights.forSpec?.(spec) ?? []),
  );
  return {
    grants: grantsOf([...ledgerRequirements(purpose), ...forAddresses, ...forSpecs], purpose),
    managementOnly: addresses.filter((address) => needsManagementToken(address, purpose)),
  };
}

function ledgerRequirements({ ledger, command }: Purpose): Requirement[] {
  const inNamespace = { type: "namespace", label: ledger.namespace } as const;
  // Other projects' ledgers are read too, to learn what they own.
  const readAll = { ...inNamespace, path: `${LEDGER_ROOT}*`, read: ["read"] };
  const writeOwn = { ...inNamespace, path: `${prefixOf(ledger)}*`, write: ["read", "write", "destroy"] };
  return command === "apply" ? [readAll, writeOwn] : [readAll];
}

/** Each capability once, in the order in which it was first required. */
function grantsOf(requirements: Requirement[], { command }: Purpose): Grant[] {
  const grants = new Map<string, Grant>();
  for (const { type, label, path, read = [], write = [] } of requirements) {
    const capabilities = command === "apply" ? [...read, ...write] : read;
    for (const capability of capabilities) {
      grants.set([type, label, path, capability].join(), { type, label, path, capability });
    }
  }
  return [...grants.values()];
}

function needsManagementToken(address: Address, { command }: Purpose): boolean {
  const when = kindFor(address)?.rights.managementToken;
  return when === "always" || (when === "to-apply" && command === "apply");
}
