import type { Address } from "../core/address.ts";
import type { Finding } from "../core/finding.ts";
import { listOf } from "../core/words.ts";
import { CONFIG_FILE, type Config, settingFor } from "../folder/config.ts";
import type { Entry } from "../ledger/entry.ts";

/** The ledger remembers protection, so a mistyped glob or a lost hlx.hcl does not end it. `protect = false` does. */
export function isProtected(config: Config, address: Address, entry: Entry | undefined): boolean {
  return settingFor(config, address, "protect") ?? entry?.protect ?? false;
}

/** Tells where hlx.hcl no longer says what the ledger remembers. */
export function protectionFindings(
  config: Config,
  entries: ReadonlyMap<Address, Entry>,
  isDeclared: (address: Address) => boolean,
): Finding[] {
  const remembered = [...entries].filter(([, entry]) => entry.protect).map(([address]) => address);
  const unmatched = remembered.filter(
    (address) => isDeclared(address) && settingFor(config, address, "protect") === undefined,
  );
  const ending = remembered.filter((address) => settingFor(config, address, "protect") === false);

  const findings: Finding[] = unmatched.map((address) => ({
    severity: "warning",
    code: "still-protected",
    address,
    file: CONFIG_FILE,
    message: `${address} stays protected, although no resource block says so any more.`,
    hint: `Restore the block. To end the protection, set protect = false, or run \`hlx forget ${address}\`.`,
  }));
  if (ending.length > 0) {
    const message = `protect = false ends the protection of ${listOf(ending, 20)}.`;
    findings.push({ severity: "note", code: "protection-ends", file: CONFIG_FILE, message });
  }
  return findings;
}
