import { existsSync, lstatSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { HlxError } from "../../core/error.ts";
import { findRepository, type Repository } from "../../core/git.ts";
import { GitReader, type IndexEntry } from "../../core/git-reader.ts";
import { hasFileEnding } from "../endings.ts";
import type { Gap } from "../gaps.ts";

/** The gaps of the checkout that holds `dir`, and of its submodules. */
export function findGaps(dir: string): Gap[] {
  const repository = findRepository(dir);
  const entries = repository && unusualEntries(repository);
  // An export of a repository has no index, but still lists its submodules.
  if (!repository || !entries) return emptySubmodules(repository?.root ?? dir);
  return entries.flatMap((entry) => gapsOf(entry, join(repository.root, entry.path)));
}

function gapsOf(entry: IndexEntry, path: string): Gap[] {
  const found = attempt(() => lstatSync(path));
  if (!found) {
    if (entry.skipWorktree) return [gap(path, mayBeFolder(entry), "sparse")];
    return entry.type === "submodule" ? [gap(path, true, "unfetched")] : [];
  }
  if (entry.type === "submodule") return submoduleGaps(path, entry.id);
  if (entry.type !== "symlink") return [];
  const target = targetWrittenIn(path, found);
  return target ? [gap(path, target.isDirectory(), "link")] : [];
}

/** Only its name tells where a symlink that is not on the disk leads. */
function mayBeFolder({ type, path }: IndexEntry): boolean {
  return type === "submodule" || (type === "symlink" && !hasFileEnding(path));
}

function submoduleGaps(path: string, pinned: string): Gap[] {
  if (isEmpty(path)) return [gap(path, true, "unfetched")];
  const submodule = findRepository(path);
  if (submodule?.root !== path) return emptySubmodules(path);
  // Someone who works in a submodule is ahead of its pinned commit, which is no gap.
  const { commit = pinned } = submodule;
  if (commit !== pinned && !new GitReader(submodule).isAncestor(pinned, commit)) return [gap(path, true, "outdated")];
  return findGaps(path);
}

/** Without support for symlinks, git writes a file whose text is the link's target. */
function targetWrittenIn(path: string, found: Stats): Stats | undefined {
  if (!found.isFile() || found.size === 0 || found.size > 4096) return undefined;
  const text = readFileSync(path, "utf8");
  if (text.includes("\n")) return undefined;
  return attempt(() => statSync(resolve(dirname(path), text)));
}

/** The entries that can be gaps. Undefined if git cannot tell. It runs git only if the index may have any. */
function unusualEntries(repository: Repository): IndexEntry[] | undefined {
  const index = attempt(() => readFileSync(join(repository.gitDir, "index")));
  if (!index || index.length < 12) return undefined;
  // Git stays with version 2 of the format until an entry needs a flag such as skip-worktree.
  const mayBeSparse = index.readUInt32BE(4) > 2;
  const isSplit = readdirSync(repository.gitDir).some((name) => name.startsWith("sharedindex."));
  // The modes of a symlink and a submodule, as stored. A chance match only costs a run of git.
  const hasLinks = ["0000a000", "0000e000"].some((mode) => index.includes(mode, 0, "hex"));
  if (!mayBeSparse && !isSplit && !hasLinks) return [];

  const entries = new GitReader(repository).index();
  if (!entries && mayBeSparse && existsSync(join(repository.gitDir, "info/sparse-checkout"))) {
    throw new HlxError("incomplete-checkout", "This is a sparse checkout, and git could not say what it leaves out.", {
      hint: "Install git, or use a full checkout.",
    });
  }
  return entries?.filter(({ type, skipWorktree }) => type !== "file" || skipWorktree);
}

function emptySubmodules(root: string): Gap[] {
  const file = join(root, ".gitmodules");
  if (!attempt(() => lstatSync(file))?.isFile()) return [];
  return [...readFileSync(file, "utf8").matchAll(/^\s*path\s*=\s*"?(.+?)"?\s*$/gm)]
    .map(([, path = ""]) => join(root, path))
    .filter(isEmpty)
    .map((path) => gap(path, true, "unfetched"));
}

function isEmpty(dir: string): boolean {
  return attempt(() => readdirSync(dir))?.every((name) => name === ".git") ?? false;
}

function gap(path: string, isDirectory: boolean, cause: Gap["cause"]): Gap {
  let nearestFolder = dirname(path);
  while (!existsSync(nearestFolder)) nearestFolder = dirname(nearestFolder);
  return { path, isDirectory, nearestFolder, cause };
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
