import { type Address, scopeOf } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { listOf } from "../core/words.ts";
import { defaultNamespaceOf } from "../folder/config.ts";
import type { DesiredObject } from "../folder/desired.ts";
import { addressesOf } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import { kindFor } from "../kinds/index.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { DefaultNamespace } from "../ledger/origin.ts";
import { loadFolder, type Session } from "./session.ts";

export function defaultNamespaceIn({ config, env }: Session): DefaultNamespace {
  return { used: defaultNamespaceOf(config, env) ?? "default", configured: config.namespace };
}

/**
 * Refuses a run in which NOMAD_NAMESPACE, by being set or by being missing, would move objects to another namespace.
 * A move that hlx.hcl or an object's own file asks for goes ahead.
 */
export async function refuseStrayNamespace(session: Session, folder: Folder, ledger: Ledger): Promise<void> {
  const now = defaultNamespaceIn(session);
  const before = ledger.defaultNamespace;
  if (now.used === before?.used || isChosenInConfig(session, now, before)) return;

  const missing = await undeclared(folder, ledger);
  if (missing.length === 0) return;
  const isVariableSet = now.used !== (now.configured ?? "default");
  // The folder is loaded again with the old default. If the ledger lacks that, each missing object's own is tried.
  const candidates = before
    ? [before.used]
    : new Set(missing.filter(isNamespaced).map((each) => scopeOf(each).namespace));
  for (const namespace of candidates) {
    const asBefore = loadFolder({ ...session, env: { ...session.env, NOMAD_NAMESPACE: namespace } });
    const stillMissing = new Set(await undeclared(asBefore, ledger));
    let moved = missing.filter((address) => !stillMissing.has(address));
    // With neither a record nor the variable, an edited file may have dropped its own `namespace` on purpose.
    if (!before && !isVariableSet) moved = moved.filter((address) => isFileUnchanged(asBefore, ledger, address));
    if (moved.length > 0) throw strayNamespace(session, moved, namespace, now.used);
  }
}

/** Whether the new default namespace comes from an edit to hlx.hcl, and not from the environment. */
function isChosenInConfig({ env }: Session, now: DefaultNamespace, before: DefaultNamespace | undefined): boolean {
  if (now.used !== (now.configured ?? "default")) return false;
  if (now.configured !== undefined && env.NOMAD_NAMESPACE === now.configured) return true;
  if (now.configured !== undefined) return now.configured !== before?.configured;
  // The setting that gave the old namespace has been removed.
  return before !== undefined && before.used === before.configured;
}

function isNamespaced(address: Address): boolean {
  return kindFor(address)?.isNamespaced ?? false;
}

function isFileUnchanged(folder: Folder, ledger: Ledger, address: Address): boolean {
  const entry = ledger.get(address);
  const recorded = entry?.keylessDigest ?? entry?.digest;
  return folder.declared.get(entry?.file ?? "")?.some(({ digest }) => digest === recorded) ?? false;
}

/** The owned objects that the folder neither declares nor delivers into. */
async function undeclared(folder: Folder, ledger: Ledger): Promise<Address[]> {
  const addressesIn = (objects: DesiredObject[]): Address[] => objects.flatMap(addressesOf);
  const declared = new Set(addressesIn(folder.objects()));
  const missing: Address[] = [];
  for (const [address, { file }] of ledger.entries()) {
    if (declared.has(address)) continue;
    if (folder.declared.get(file)?.some(({ encrypted }) => encrypted?.guessed)) {
      // The address is inside the ciphertext. The digest of such a file covers the default namespace.
      if (isFileUnchanged(folder, ledger, address)) continue;
      // Without the key, planning reports the file and purges nothing.
      const opened = await folder.open(file).catch(() => undefined);
      if (!opened || addressesIn(opened).includes(address)) continue;
    }
    missing.push(address);
  }
  return missing;
}

function strayNamespace({ env, config }: Session, moved: Address[], from: string, to: string): HlxError {
  const isSet = env.NOMAD_NAMESPACE === to;
  const cause = isSet ? `NOMAD_NAMESPACE is "${to}"` : "NOMAD_NAMESPACE is not set";
  const message = `${cause}, but this project was applied with the default namespace "${from}". That would move ${listOf(moved, 3)} to "${to}", and purge the originals. Nothing was changed.`;
  const restore = from === (config.namespace ?? "default") ? "Unset NOMAD_NAMESPACE" : `Set NOMAD_NAMESPACE=${from}`;
  const move = config.namespace === to ? `set NOMAD_NAMESPACE=${to}` : `put namespace = "${to}" in hlx.hcl`;
  return new HlxError("stray-namespace", message, { hint: `${restore}. To move them on purpose, ${move}.` });
}
