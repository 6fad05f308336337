import { type Finding, hasErrors } from "../core/finding.ts";
import type { PlanOptions } from "../engine/plan.ts";
import type { Folder } from "../folder/folder.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { defaultNamespaceIn, refuseStrayNamespace } from "./default-namespace.ts";
import { findMissingEnv } from "./envs.ts";
import { hasNewRepository, recordOrigin, refuseOtherFolder } from "./origin.ts";
import type { Planned } from "./plan.ts";
import { recordRevision } from "./revision.ts";
import type { Session } from "./session.ts";

/** Throws unless this folder, with these settings, is the one that the ledger came from. Returns lesser doubts. */
export async function checkProvenance(
  session: Session,
  folder: Folder,
  ledger: Ledger,
  { destroy }: PlanOptions,
): Promise<Finding[]> {
  // A destroy goes by the ledger's addresses, so no setting can move them.
  if (!destroy) await refuseStrayNamespace(session, folder, ledger);
  await refuseOtherFolder(session.client, folder, ledger);
  const missingEnv = ledger.size === 0 ? await findMissingEnv(session) : undefined;
  return [...(session.warnings ?? []), ...(missingEnv ? [missingEnv] : [])];
}

/** Notes in the ledger where a run comes from. The run's first save stores that, before any object is written. */
export async function recordProvenance(
  session: Session,
  { plan, folder, ledger }: Planned,
  command: string,
  { targets, noPurge, destroy }: PlanOptions,
): Promise<void> {
  if (destroy) return;
  const isLoaded = !hasErrors(plan.findings) && plan.missingCredential.length === 0;
  // Only a person who applies the whole of an old folder means to go back to it.
  const isWhole = !targets?.length && !noPurge && isLoaded;
  const isRecorded = await recordRevision(session.client, folder, ledger, command === "apply" && isWhole);
  if (!isRecorded) return;
  recordOrigin(session.config, ledger);
  // An object that a stray namespace would move may be in a file that did not load.
  if (isLoaded) ledger.defaultNamespace = defaultNamespaceIn(session);
}

/** Whether the ledger should learn where a run comes from even though no object needs a write. */
export function hasNewProvenance({ plan, folder, ledger }: Planned, command: string): boolean {
  if (plan.destroy || plan.newerApply) return false;
  if (hasNewRepository(folder.config, ledger)) return true;
  // A commit that undoes an unapplied one changes nothing, but must still outrank a clone that is at that one.
  const [recorded, commit] = [ledger.revision?.commit, folder.config.repository?.commit];
  return command === "apply" && recorded !== undefined && commit !== undefined && commit !== recorded;
}
