import { realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { HlxError } from "../core/error.ts";
import { findGaps, type Gap, gapError } from "./gaps.ts";

/** The part of the disk that a folder may read. A plan runs on pull requests, so the folder is not trusted. */
export class Boundary {
  readonly #roots: string[];
  #gaps: Gap[] | undefined;

  constructor(roots: string[]) {
    this.#roots = roots.map((root) => realPath(resolve(root)));
  }

  /** What git has for this part of the disk, and the checkout lacks. */
  gaps(): Gap[] {
    this.#gaps ??= this.#roots.flatMap(findGaps);
    return this.#gaps;
  }

  /** The path with symlinks resolved, if that is inside and was checked out. `shown` is how the user wrote it. */
  check(path: string, shown: string): string {
    const real = this.#confine(realPath(path), shown);
    // A gap also accounts for what lies in it, and for the missing folders above it.
    const gap = this.gaps().find(
      (each) => isWithin(real, each.path) || (isWithin(each.path, real) && !isWithin(each.nearestFolder, real)),
    );
    if (gap) throw gapError(gap, shown);
    return real;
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

function isWithin(path: string, dir: string): boolean {
  return path === dir || path.startsWith(dir.endsWith(sep) ? dir : dir + sep);
}

/** Resolves as much of a path as exists, so that a missing file is judged by where it would be. */
function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
  }
}
