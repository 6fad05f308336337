import { realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { HlxError } from "../core/error.ts";

/** The part of the disk that a folder may read. A plan runs on pull requests, so the folder is not trusted. */
export class Boundary {
  readonly #roots: string[];

  constructor(roots: string[]) {
    this.#roots = roots.map((root) => realPath(resolve(root)));
  }

  /** The path with symlinks resolved, if that is inside. `shown` is how the user wrote it. */
  check(path: string, shown: string): string {
    const real = realPath(path);
    const roots = this.#roots.filter(
      (root) => real === root || real.startsWith(root.endsWith(sep) ? root : root + sep),
    );
    // CI keeps its credentials in .git/config.
    if (roots.some((root) => !/(^|[\\/])\.git([\\/]|$)/i.test(relative(root, real)))) return real;
    const where = roots.length > 0 ? "inside .git" : `outside ${this.#roots[0]}`;
    throw new HlxError("outside-folder", `${shown} leads ${where}, so hlx will not read it.`, {
      hint: "Move the file into the repository, or pass --allow-path with its folder.",
    });
  }
}

/** Resolves as much of a path as exists, so that a missing file is judged by where it would be. */
function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
  }
}
