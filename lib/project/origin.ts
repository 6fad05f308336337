import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import { GitReader } from "../core/git-reader.ts";
import { CONFIG_FILE, type Config } from "../folder/config.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type Origin, originOf } from "../ledger/origin.ts";
import type { Revision } from "../ledger/revision.ts";
import type { Client } from "../nomad/client.ts";
import { lineageOf } from "./lineage.ts";
import { lastApplied } from "./revision.ts";

/** Shares of the ledger's objects, from 0 to 1. */
interface Overlap {
  /** The folder declares them. */
  declared: number;
  /** The folder declares them just as they were applied. */
  unchanged: number;
}

/** Two unrelated folders with one project name would each purge the other's objects. */
export async function refuseOtherFolder(client: Client, folder: Folder, ledger: Ledger, hint?: string): Promise<void> {
  const { config } = folder;
  const { origin: stored } = ledger;
  if (ledger.size === 0 || !stored) return;
  const here = originOf(config.dir, config.repository);
  const message = `The cluster already has a project named "${config.project}", from another folder: ${stored.label}.`;
  const rename = 'Give this folder its own name: put name = "…" in hlx.hcl.';

  if (stored.repository && here.repository) {
    if (stored.repository === here.repository) return;
    const overlap = overlapOf(folder, ledger);
    if (overlap.unchanged === 1 || hasMoved(config, stored, overlap, await lastApplied(client, ledger))) return;
    const moved = "If the project has moved here, apply it once as it was last applied, before any other change.";
    throw new HlxError("project-taken", `${message} This one is ${here.label}.`, {
      hint: hint ?? `${rename} ${moved}`,
    });
  }
  // With no remotes to compare, a name that someone chose settles it. A copy or a moved folder has most of the objects.
  if (config.named || stored.folder === here.folder || overlapOf(folder, ledger).declared > 0.5) return;
  const same = `If it is that same project, put name = "${config.project}" there.`;
  throw new HlxError("project-taken", message, { hint: hint ?? `${rename} ${same}` });
}

/** Notes this folder in the ledger; its next save stores that. */
export function recordOrigin({ dir, repository }: Config, ledger: Ledger): void {
  const stored = ledger.origin;
  const here = originOf(dir, repository);
  // A run from a copy with no remote must not open the project to every repository.
  ledger.origin = stored?.repository && !here.repository ? { ...stored, folder: here.folder } : here;
}

/** A move is worth a write of its own: the proof of it may be gone by the time that something else changes. */
export function hasNewRepository({ dir, repository }: Config, { origin, size }: Ledger): boolean {
  const here = originOf(dir, repository).repository;
  return size > 0 && here !== undefined && origin?.repository !== undefined && origin.repository !== here;
}

/** Whether a folder under another remote, or in another place in the repository, carries on the ledger's project. */
function hasMoved(
  { repository, dir }: Config,
  stored: Origin,
  overlap: Overlap,
  applied: Revision | undefined,
): boolean {
  if (!repository) return false;
  // Two folders of one repository share all of its history.
  const oldPlace = stored.path === undefined ? dir : join(repository.root, stored.path);
  if (oldPlace !== dir && existsSync(join(oldPlace, CONFIG_FILE))) return false;

  switch (lineageOf(repository, applied)) {
    case "behind":
      return true;
    case "same":
    case "ahead":
      // A fork has the history too, but goes on to declare other objects.
      return overlap.declared >= 0.5;
    case "unknown": {
      const isUnrelated = applied?.commit !== undefined && new GitReader(repository).hasFullHistory();
      return overlap.declared === 1 && !isUnrelated;
    }
  }
}

function overlapOf(folder: Folder, ledger: Ledger): Overlap {
  const objects = new Map(folder.objects().map((object) => [object.address, object]));
  const fedInto = new Set(folder.objects().flatMap(({ feeds = [] }) => feeds.map(({ into }) => into)));
  // An encrypted file may hide its object's address.
  const declarationOf = ([address, { file }]: [Address, Entry]) =>
    objects.get(address) ?? folder.declared.get(file)?.find(({ sealed }) => sealed);

  // What no file declared, such as a variable that only receives a token, says nothing about the folder.
  const entries = ledger.entries().filter(([address]) => objects.has(address) || !fedInto.has(address));
  const declared = entries.filter(declarationOf);
  const unchanged = declared.filter((owned) => declarationOf(owned)?.digest === owned[1].digest);
  return { declared: declared.length / entries.length, unchanged: unchanged.length / entries.length };
}
