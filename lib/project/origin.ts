import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Address } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Repository } from "../core/git.ts";
import { GitReader } from "../core/git-reader.ts";
import { CONFIG_FILE, type Config } from "../folder/config.ts";
import { ownDigestOf } from "../folder/desired.ts";
import type { Folder } from "../folder/folder.ts";
import type { Entry } from "../ledger/entry.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { type Origin, originOf } from "../ledger/origin.ts";
import type { Client } from "../nomad/client.ts";
import { lineageOf, sharesHistory } from "./lineage.ts";
import { lastApplied } from "./revision.ts";

interface Overlap {
  /** The share of the ledger's objects that the folder declares, from 0 to 1. */
  declared: number;
  /** The folder declares all of them just as they were applied, and nothing else. */
  isExact: boolean;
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
    if (stored.repository === here.repository || (await hasMoved(client, folder, ledger, stored))) return;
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
async function hasMoved(client: Client, folder: Folder, ledger: Ledger, stored: Origin): Promise<boolean> {
  const { repository, dir } = folder.config;
  if (!repository || isStillAtOldPlace(folder.config, repository, ledger, stored)) return false;
  const overlap = overlapOf(folder, ledger);
  if (overlap.isExact) return true;

  const applied = await lastApplied(client, ledger);
  const lineage = lineageOf(repository, applied);
  if (lineage === "behind") return true;
  // A fork has the history too, but goes on to declare other objects.
  if (overlap.declared < 0.5) return false;
  if (lineage !== "unknown") return true;

  // An SSH alias or a mirror gives one repository a second host.
  const isOnlyAnotherHost = withoutHost(stored.label) === withoutHost(originOf(dir, repository).label);
  if (applied?.commit && new GitReader(repository).hasFullHistory())
    return isOnlyAnotherHost && sharesHistory(repository, applied);
  return isOnlyAnotherHost || overlap.declared === 1;
}

function withoutHost(label: string): string {
  return label.slice(label.indexOf("/") + 1);
}

/** Two folders of one repository share all of its history, so only the old one's absence shows a move. */
function isStillAtOldPlace({ dir }: Config, { root, remote }: Repository, ledger: Ledger, stored: Origin): boolean {
  // Ledgers of early releases have the place only as the end of their label.
  const fromLabel = `${stored.label}/`.startsWith(`${remote}/`) ? `.${stored.label.slice(remote?.length)}` : undefined;
  const path = stored.path ?? fromLabel;
  if (path === undefined || join(root, path) === dir) return false;
  const files = [CONFIG_FILE, ...ledger.entries().map(([, { file }]) => file)];
  return files.some((file) => existsSync(join(root, path, file)));
}

function overlapOf(folder: Folder, ledger: Ledger): Overlap {
  const objects = new Map(folder.objects().map((object) => [object.address, object]));
  const deliveredInto = new Set(folder.objects().flatMap(({ deliveries = [] }) => deliveries.map(({ into }) => into)));
  // An encrypted file may hide its object's address.
  const declarationOf = ([address, { file }]: [Address, Entry]) =>
    objects.get(address) ?? folder.declared.get(file)?.find(({ encrypted }) => encrypted);

  // What no file declared, such as a variable that only receives a token, says nothing about the folder.
  const entries = ledger.entries().filter(([address]) => objects.has(address) || !deliveredInto.has(address));
  const declared = entries.filter(declarationOf);
  const unchanged = declared.filter((owned) => declarationOf(owned)?.digest === ownDigestOf(owned[1]));
  const isExact = unchanged.length === entries.length && objects.size <= entries.length;
  return { declared: declared.length / entries.length, isExact };
}
