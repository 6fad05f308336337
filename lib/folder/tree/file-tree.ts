import { sep } from "node:path";
import type { Repository } from "../../core/git.ts";
import type { Gap } from "../gaps.ts";

/** `other` is a pipe, a socket or a device. */
export type EntryType = "file" | "directory" | "symlink" | "other";

export interface TreeEntry {
  name: string;
  type: EntryType;
}

/**
 * Everything that loading a folder may ask of the world: the disk, a git commit, or files in memory.
 * Paths are absolute. A method that fails throws as `node:fs` would, with a `code` such as ENOENT.
 */
export interface FileTree {
  /** What is at a path, without following it if it is a symlink. Undefined if nothing is. */
  typeOf(path: string): EntryType | undefined;
  /** The path with every symlink in it resolved. */
  realPath(path: string): string;
  list(dir: string): TreeEntry[];
  /** It follows symlinks, and never blocks on a pipe. */
  read(path: string, maxBytes: number): Uint8Array | "too-large" | "not-a-file";
  /** Reads, in the background, paths that were just listed as files. It leaves out any that it has trouble with. */
  readMany?(paths: string[], maxBytes: number): Promise<Map<string, Uint8Array>>;
  /** The git repository that holds a folder. */
  repositoryOf(dir: string): Repository | undefined;
  /** What that repository has and this tree lacks. */
  gapsAround(dir: string): Gap[];
  /** For a tree that shows some files elsewhere than they are: where the file at a path really is. */
  storedAt?(path: string): string;
}

/** What a path leads to, through any symlinks. Undefined if it leads nowhere. */
export function targetType(tree: FileTree, path: string): EntryType | undefined {
  try {
    return tree.typeOf(tree.realPath(path));
  } catch {
    return undefined;
  }
}

export function exists(tree: FileTree, path: string): boolean {
  return targetType(tree, path) !== undefined;
}

export function isWithin(path: string, dir: string): boolean {
  return path === dir || path.startsWith(dir.endsWith(sep) ? dir : dir + sep);
}
