import { HlxError } from "../core/error.ts";
import type { Config } from "../folder/config.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { isSameFolder, originOf } from "../ledger/origin.ts";

/**
 * Two unrelated folders that are both named `cluster` would each purge the other's objects.
 * `countDeclared` gives how many of the ledger's objects this folder declares.
 */
export function refuseOtherFolder(config: Config, ledger: Ledger, countDeclared: () => number, hint: string): void {
  const { origin, size } = ledger;
  if (config.named || size === 0 || !origin) return;
  if (isSameFolder(origin, originOf(config.dir, config.repository), () => countDeclared() / size)) return;
  const message = `The cluster already has a project named "${config.project}", from another folder: ${origin.label}.`;
  throw new HlxError("project-taken", message, { hint });
}
