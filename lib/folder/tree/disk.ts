import {
  closeSync,
  constants,
  type Dirent,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
} from "node:fs";
import { findRepository } from "../../core/git.ts";
import { findGaps } from "./disk-gaps.ts";
import type { EntryType, FileTree } from "./file-tree.ts";

/** This machine's files, as they are now. */
export const DISK: FileTree = {
  typeOf(path) {
    try {
      return entryType(lstatSync(path));
    } catch {
      return undefined;
    }
  },

  realPath: (path) => realpathSync.native(path),

  list: (dir) =>
    readdirSync(dir, { withFileTypes: true }).map((entry) => ({ name: entry.name, type: entryType(entry) })),

  read(path, maxBytes) {
    // Opening a named pipe would otherwise block for ever.
    const descriptor = openSync(path, constants.O_RDONLY | (constants.O_NONBLOCK ?? 0));
    try {
      const stats = fstatSync(descriptor);
      if (!stats.isFile()) return "not-a-file";
      return stats.size > maxBytes ? "too-large" : readFileSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  },

  async readMany(paths, maxBytes) {
    const results = await Promise.allSettled(
      paths.map((path) =>
        Bun.file(path)
          .slice(0, maxBytes + 1)
          .bytes(),
      ),
    );
    const contents = new Map<string, Uint8Array>();
    results.forEach((result, at) => {
      const isWhole = result.status === "fulfilled" && result.value.length <= maxBytes;
      if (isWhole) contents.set(paths[at] as string, result.value);
    });
    return contents;
  },

  repositoryOf: findRepository,
  gapsAround: findGaps,
};

function entryType(entry: Pick<Dirent, "isFile" | "isDirectory" | "isSymbolicLink">): EntryType {
  if (entry.isFile()) return "file";
  if (entry.isDirectory()) return "directory";
  return entry.isSymbolicLink() ? "symlink" : "other";
}
