import { basename, dirname, join, relative, resolve } from "node:path";
import { HlxError } from "../core/error.ts";
import { type Gap, gapError } from "./gaps.ts";
import { type FileTree, isWithin } from "./tree/file-tree.ts";

/** The part of a file tree that a folder may read. A plan runs on pull requests, so the folder is not trusted. */
export class Boundary {
  readonly #roots: string[];
  #gaps: Gap[] | undefined;

  constructor(
    readonly tree: FileTree,
    roots: string[],
  ) {
    this.#roots = roots.map((root) => realPath(tree, resolve(root)));
  }

  /** What git has for this part of the tree, and the checkout lacks. */
  gaps(): Gap[] {
    this.#gaps ??= this.#roots.flatMap((root) => this.tree.gapsAround(root));
    return this.#gaps;
  }

  /** The path with symlinks resolved, if that is inside and was checked out. `shown` is how the user wrote it. */
  check(path: string, shown: string): string {
    const real = this.#confine(realPath(this.tree, path), shown);
    const gap = this.gaps().find((each) => accountsFor(each, real));
    if (gap) throw gapError(gap, shown);
    return real;
  }

  /** Whether a path lies inside, or gets where it does through a symlink that lies inside. */
  holds(path: string): boolean {
    for (let part = path; part !== dirname(part); part = dirname(part)) {
      const real = realPath(this.tree, part);
      if (this.#roots.some((root) => isWithin(real, root))) return true;
    }
    return false;
  }

  #confine(real: string, shown: string): string {
    const roots = this.#roots.filter((root) => isWithin(real, root));
    // CI keeps its credentials in .git/config.
    if (roots.some((root) => !/(^|[\\/])\.git([\\/]|$)/i.test(relative(root, real)))) return real;
    const where = roots.length > 0 ? "inside .git" : `outside ${this.#roots[0]}`;
    throw new HlxError("outside-folder", `${shown} leads ${where}, so hlx will not read it.`, {
      hint: "Move the file into the repository, or pass --allow-path with its folder.",
    });
  }
}

/** A gap accounts for what lies in it, and for the missing folders above it. */
function accountsFor(gap: Gap, path: string): boolean {
  if (isWithin(path, gap.path)) return true;
  return isWithin(gap.path, path) && !isWithin(gap.nearestFolder, path);
}

/** Resolves as much of a path as exists, so that a missing file is judged by where it would be. */
function realPath(tree: FileTree, path: string): string {
  try {
    return tree.realPath(path);
  } catch {
    return dirname(path) === path ? path : join(realPath(tree, dirname(path)), basename(path));
  }
}
