import { join } from "node:path";
import type { Repository } from "../../core/git.ts";
import type { Gap } from "../gaps.ts";
import { type EntryType, type FileTree, isWithin, type TreeEntry, targetType } from "./file-tree.ts";

export interface Overlays {
  /** The folder that they are laid over. */
  top: string;
  /** The chosen env's, if it has one. */
  own?: string;
  /** Those of every env. */
  all: string[];
}

/**
 * A folder as one env sees it. A file in the env's overlay appears at the same path below the top, in place of any
 * that is there. The overlays themselves are left out of every listing, so no env comes upon another's files.
 */
export class OverlayTree implements FileTree {
  constructor(
    private readonly base: FileTree,
    private readonly overlays: Overlays,
  ) {}

  storedAt(path: string): string {
    const above = this.#inOverlay(path);
    return above !== undefined && this.base.typeOf(above) !== undefined ? above : path;
  }

  typeOf(path: string): EntryType | undefined {
    return this.base.typeOf(this.storedAt(path));
  }

  realPath(path: string): string {
    const stored = this.storedAt(path);
    const real = this.base.realPath(stored);
    return real === stored ? path : real;
  }

  list(dir: string): TreeEntry[] {
    const above = this.#inOverlay(dir);
    if (above === undefined || targetType(this.base, above) !== "directory") return this.#listStored(dir);
    const below = targetType(this.base, dir) === "directory" ? this.#listStored(dir) : [];
    const entries = new Map(below.map((entry) => [entry.name, entry]));
    for (const entry of this.#listStored(above)) entries.set(entry.name, entry);
    return [...entries.values()];
  }

  read(path: string, maxBytes: number): ReturnType<FileTree["read"]> {
    return this.base.read(this.storedAt(path), maxBytes);
  }

  repositoryOf(dir: string): Repository | undefined {
    return this.base.repositoryOf(dir);
  }

  gapsAround(dir: string): Gap[] {
    const { top, own, all } = this.overlays;
    return this.base.gapsAround(dir).flatMap((gap) => {
      const overlay = all.find((each) => isWithin(gap.path, each));
      if (overlay === undefined) return gap;
      // A walk finds a gap from its nearest folder, and never enters an overlay.
      const outOfSight = { ...gap, nearestFolder: isWithin(gap.nearestFolder, overlay) ? gap.nearestFolder : overlay };
      if (overlay !== own) return outOfSight;
      const laid = (path: string): string => top + path.slice(own.length);
      return [outOfSight, { ...gap, path: laid(gap.path), nearestFolder: laid(outOfSight.nearestFolder) }];
    });
  }

  /** What lies behind a linked folder counts as linked itself, so that a walk checks where each entry leads. */
  #listStored(dir: string): TreeEntry[] {
    const entries = this.base.list(dir).filter(({ name }) => !this.overlays.all.includes(join(dir, name)));
    return this.base.realPath(dir) === dir ? entries : entries.map(({ name }) => ({ name, type: "symlink" }));
  }

  #inOverlay(path: string): string | undefined {
    const { top, own, all } = this.overlays;
    if (own === undefined || !isWithin(path, top) || all.some((each) => isWithin(path, each))) return undefined;
    return own + path.slice(top.length);
  }
}
