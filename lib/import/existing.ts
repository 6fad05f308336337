import type { Address } from "../core/address.ts";
import { codeOf, HlxError } from "../core/error.ts";
import { errorsIn, type Finding, findingOf, throwAll } from "../core/finding.ts";
import { resolveEncrypted } from "../engine/encrypted.ts";
import { addressesOf } from "../folder/desired.ts";
import { Ledger } from "../ledger/ledger.ts";
import { type OtherProjects, readOtherProjects } from "../ledger/other-projects.ts";
import { unlessDenied } from "../nomad/failure.ts";
import { refuseOtherFolder } from "../project/origin.ts";
import { loadFolder, type Session } from "../project/session.ts";

/** What is managed before the import. */
export interface Existing {
  /** By this folder's files, the variables that tokens are delivered into included. */
  declared: Set<Address>;
  /** By this project's ledger. */
  owned: Address[];
  /** By other projects. */
  holders: OtherProjects["holders"];
  findings: Finding[];
}

export async function readExisting(session: Session): Promise<Existing> {
  const { client, ledgerId, config } = session;
  const folder = loadFolder(session);
  const [ledger, otherProjects] = await Promise.all([
    // A token that may not read the ledger can still import. The result warns that it may be partial.
    Ledger.open(client, ledgerId).catch((error: unknown) =>
      codeOf(error) === "permission-denied" ? undefined : Promise.reject(error),
    ),
    unlessDenied(readOtherProjects(client, ledgerId)),
  ]);
  const entries = ledger?.entries() ?? [];
  const resolved = await resolveEncrypted(folder, new Map(entries));
  const faults = [...folder.findings, ...resolved.findings, ...resolved.unopened.map((error) => findingOf(error))];
  throwAll(errorsIn(faults).map(unknownContent));

  const declared = new Set(resolved.desired.flatMap(addressesOf));
  const owned = entries.map(([address]) => address);
  const hint = `Choose another name with --project. To rebuild that project's folder, pass --project ${config.project}.`;
  if (ledger) await refuseOtherFolder(client, folder, ledger, hint);
  return { declared, owned, holders: otherProjects?.holders ?? new Map(), findings: otherProjects?.findings ?? [] };
}

/** Importing over such a file could declare its object twice. */
function unknownContent({ code, message, hint, file, line }: Finding): HlxError {
  const why = "Nothing was imported, because hlx cannot tell what the folder already declares.";
  return new HlxError(code, message, { file, line, hint: hint ? `${hint} ${why}` : why });
}
