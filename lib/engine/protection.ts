import type { Address } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { CONFIG_FILE, type Config, rulesFor } from "../folder/config.ts";
import type { Entry } from "../ledger/entry.ts";

/** The ledger remembers protection, so a mistyped glob or a lost hlx.hcl does not end it. `protect = false` does. */
export function isProtected(config: Config, address: Address, entry: Entry | undefined): boolean {
  return statedProtection(config, address, entry) ?? entry?.protect ?? false;
}

/** What the ledger should remember of an object's protection. */
export function protectionOf(
  config: Config,
  address: Address,
  entry: Entry | undefined,
): Pick<Entry, "protect" | "overruled"> {
  if (!isProtected(config, address, entry)) return { protect: undefined, overruled: undefined };
  const overruled = rulesFor(config, address).flatMap(({ protect, glob }) => (protect === false ? glob : []));
  return { protect: true, overruled: overruled.length > 0 ? overruled : undefined };
}

/**
 * What the last matching block says. A `protect = false` that stood while the object was protected was never meant
 * for it, so it does not come into force when the block that overruled it is lost.
 */
function statedProtection(config: Config, address: Address, entry: Entry | undefined): boolean | undefined {
  if (config.resources.length === 0) return undefined;
  const rules = rulesFor(config, address).filter(({ protect }) => protect !== undefined);
  for (const overruled of entry?.overruled ?? []) {
    const at = rules.findIndex(({ protect, glob }) => !protect && glob === overruled);
    if (at !== -1) rules.splice(at, 1);
  }
  return rules.at(-1)?.protect;
}

/** Tells where hlx.hcl no longer says what the ledger remembers. */
export function protectionFindings(
  config: Config,
  entries: ReadonlyMap<Address, Entry>,
  isDeclared: (address: Address) => boolean,
): Finding[] {
  const remembered = [...entries.keys()].filter((address) => entries.get(address)?.protect);
  const stated = (address: Address): boolean | undefined => statedProtection(config, address, entries.get(address));
  const unmatched = remembered.filter((address) => isDeclared(address) && stated(address) === undefined);
  const ending = remembered.filter((address) => stated(address) === false);

  const findings: Finding[] = unmatched.map((address) => ({
    severity: "warning",
    code: "still-protected",
    address,
    file: CONFIG_FILE,
    message: `${address} stays protected, although no resource block says so any more.`,
    hint: `Restore the block. To end the protection, add a block for it with protect = false, or run \`hlx forget ${address}\`.`,
  }));
  if (ending.length > 0) {
    const message = `protect = false ends the protection of ${listOf(ending, 20)}.`;
    findings.push({ severity: "note", code: "protection-ends", file: CONFIG_FILE, message });
  }
  return findings;
}
