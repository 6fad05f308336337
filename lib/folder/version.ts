import { existsSync, lstatSync, readFileSync, readlinkSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { digestOfAll } from "../core/digest.ts";
import { findRepository, type Repository } from "../core/git.ts";
import { type GitEntry, GitReader, isBlobOf } from "../core/git-reader.ts";
import { CONFIG_FILE } from "./config.ts";
import type { Folder } from "./folder.ts";
import { storedName } from "./overlay.ts";
import { IGNORE_FILE } from "./select.ts";
import { withUnixLineEndings } from "./text.ts";
import { DISK } from "./tree/disk.ts";

interface FileRead {
  file: string;
  /** With symlinks resolved. */
  path: string;
  stored: Uint8Array;
}

/** A digest of the files that decide what the folder declares. It is the same in every checkout of them. */
export function contentDigest(folder: Folder): string {
  return digestOfAll(filesRead(folder).flatMap(({ file, stored }) => [file, withUnixLineEndings(stored)]));
}

/** Whether the folder differs from its commit. True also when that cannot be told. */
export function hasUncommittedEdits(folder: Folder): boolean {
  const { repository, dir, boundary } = folder.config;
  // `git status` would run the repository's filters, so the blobs are compared here.
  const committed = repository?.commit ? committedFiles(repository, repository.commit) : undefined;
  if (!committed) return true;

  const isEdited = ({ path, stored }: FileRead): boolean => {
    const id = committed.get(path)?.id;
    return id === undefined || !(isBlobOf(id, stored) || isBlobOf(id, withUnixLineEndings(stored)));
  };
  if (filesRead(folder).some(isEdited)) return true;

  const gaps = new Set(boundary.gaps().map(({ path }) => path));
  const isDeletedOrRelinked = ([path, { type, id }]: [string, GitEntry]): boolean => {
    if (!path.startsWith(dir + sep) || gaps.has(path)) return false;
    if (type !== "symlink" || !existsSync(path)) return !existsSync(path);
    return !lstatSync(path).isSymbolicLink() || !isBlobOf(id, readlinkSync(path, "buffer"));
  };
  return [...committed].some(isDeletedOrRelinked);
}

/**
 * When anything last changed among the files that were read, `others`, and the folders that hold them.
 * Milliseconds. Copying can preserve a modification time, but never the time of the last change of status.
 */
export function lastTouched(folder: Folder, others: string[]): number {
  const { dir } = folder.config;
  const paths = new Set([dir]);
  for (const file of [...filesRead(folder).map((each) => each.file), ...others]) {
    for (let path = join(dir, storedName(folder.config, file)); path.startsWith(dir + sep); path = dirname(path))
      paths.add(path);
  }
  return [...paths].reduce((latest, path) => Math.max(latest, existsSync(path) ? lstatSync(path).ctimeMs : 0), 0);
}

const filesOfFolders = new WeakMap<Folder, FileRead[]>();

function filesRead(folder: Folder): FileRead[] {
  return filesOfFolders.getOrInsertComputed(folder, findFilesRead);
}

/** Files from beyond the repository, such as a --var-file, belong to the run and not to the folder. */
function findFilesRead(folder: Folder): FileRead[] {
  const { dir, repository, boundary } = folder.config;
  const storedAt = (path: string): string => boundary.tree.storedAt?.(path) ?? path;
  const settings = [CONFIG_FILE, IGNORE_FILE]
    .map((file) => ({ file, path: storedAt(join(dir, file)) }))
    .filter(({ path }) => existsSync(path))
    .map(({ file, path }) => ({ file, path, stored: readFileSync(path) }));
  const sources = folder.sources().map(({ file, path, stored }) => ({ file, stored, path: storedAt(path) }));
  const realPath = realPathFinder();
  return [...settings, ...sources]
    .map(({ file, path, stored }) => ({ file, stored, path: realPath(path) }))
    .filter(({ path }) => path.startsWith((repository?.root ?? dir) + sep))
    .sort((a, b) => (a.file < b.file ? -1 : 1));
}

/** Resolves the symlinks in paths that exist. It asks about each folder once, and about a file only if that is a link. */
function realPathFinder(): (path: string) => string {
  const folders = new Map<string, { real: string; files: Set<string> } | undefined>();
  const survey = (dir: string): { real: string; files: Set<string> } | undefined => {
    try {
      const files = DISK.list(dir).filter(({ type }) => type === "file");
      return { real: DISK.realPath(dir), files: new Set(files.map(({ name }) => name)) };
    } catch {
      return undefined;
    }
  };
  return (path) => {
    const nameAt = path.lastIndexOf(sep);
    const dir = path.slice(0, nameAt);
    const folder = folders.getOrInsertComputed(dir, survey);
    if (folder?.files.has(path.slice(nameAt + 1))) return folder.real + path.slice(nameAt);
    return existsSync(path) ? DISK.realPath(path) : path;
  };
}

/** By absolute path, with the files of the submodules that were fetched. */
function committedFiles(repository: Repository, commit: string): Map<string, GitEntry> | undefined {
  const entries = new GitReader(repository).tree(commit);
  if (!entries) return undefined;
  const files = new Map<string, GitEntry>();
  for (const entry of entries) {
    const path = join(repository.root, entry.path);
    if (entry.type !== "submodule") {
      files.set(path, entry);
      continue;
    }
    const submodule = findRepository(path);
    if (submodule?.root !== path) continue;
    for (const [inner, each] of committedFiles(submodule, entry.id) ?? []) files.set(inner, each);
  }
  return files;
}
