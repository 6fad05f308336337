// Finds the files that an instance names.
import { dirname, join, posix, resolve } from "node:path";
import { matchesGlob } from "../../core/address.ts";
import { HlxError } from "../../core/error.ts";
import { isTypo } from "../endings.ts";
import type { Source } from "../source.ts";
import type { SourceCache } from "../source-cache.ts";
import { exists, targetType } from "../tree/file-tree.ts";
import { walk } from "../walk.ts";
import { isInstanceFile } from "./names.ts";

const WILDCARD = /[*?[{]/;

/** The paths of one instance file. As with `file()`, they are relative to its folder, or else to the top folder. */
export class InstancePaths {
  readonly #bases: string[];
  /** The elements of a `for_each` mostly name the same files. */
  readonly #located = new Map<string, string | undefined>();

  constructor(
    private readonly sources: SourceCache,
    instanceFile: Source,
  ) {
    this.#bases = [...new Set([dirname(instanceFile.path), sources.top])];
  }

  /** The absolute path, or undefined if nothing is there. Throws if it leads out of bounds. */
  locate(written: string): string | undefined {
    if (!this.#located.has(written)) this.#located.set(written, this.#search(written));
    return this.#located.get(written);
  }

  #search(written: string): string | undefined {
    const { boundary } = this.sources;
    for (const base of this.#bases) {
      const path = resolve(base, written);
      // A path that climbs is meant from the instance file, and may well leave the repository from the top.
      if (base !== this.#bases[0] && written.startsWith("..")) continue;
      boundary.check(path, `"${written}"`);
      if (exists(boundary.tree, path)) return path;
    }
    return undefined;
  }

  isFolder(path: string): boolean {
    return targetType(this.sources.boundary.tree, path) === "directory";
  }

  /** The absolute paths of the files that a glob matches. */
  match(glob: string): string[] {
    const wildcard = glob.search(WILDCARD);
    if (wildcard < 0) return [];
    const cut = glob.lastIndexOf("/", wildcard) + 1;
    const pattern = glob.slice(cut);
    const dir = this.locate(glob.slice(0, cut) || ".");
    if (dir === undefined || !this.isFolder(dir)) return [];
    const matches = (require("picomatch") as typeof import("picomatch"))(pattern);
    const depth = pattern.includes("**") ? Number.POSITIVE_INFINITY : pattern.split("/").length;
    const ending = /(\.\w+)+$/.exec(pattern)?.[0] ?? "";
    return this.filesIn(dir, { matches, ending, depth }).map((file) => join(dir, file));
  }

  /** The matching files under a folder, relative to it. One that a typo in its `ending` keeps out is an error. */
  filesIn(dir: string, { matches, ending, depth = Number.POSITIVE_INFINITY }: FileFilter): string[] {
    const { boundary } = this.sources;
    const nameOf = (file: string): string => this.sources.nameOf(join(dir, file));
    const misnamed: string[] = [];
    const files = walk(boundary.check(dir, this.sources.nameOf(dir)), {
      boundary,
      accept(file, isDirectory) {
        if (/^\.|^node_modules$/.test(posix.basename(file))) return false;
        if (isDirectory) return file.split("/").length < depth;
        if (matches(file)) return true;
        if (hasTypoInEnding(file, ending, matches)) misnamed.push(file);
        return false;
      },
      onFault(file, error) {
        error.place.file = nameOf(file);
        throw error;
      },
    });
    const [typo] = misnamed;
    if (typo === undefined) return files;
    throw new HlxError("misnamed", `This file is left out of its instance, and its ending is very like ${ending}.`, {
      file: nameOf(typo),
      hint: "Correct its name. To leave it out on purpose, end its name in .disabled.",
    });
  }

  /** Those of the `known` files that a path or a glob names, or would name but for a typo or a move. */
  mayMean(written: string, known: string[]): string[] {
    const meant = this.#bases.map((base) => this.sources.nameOf(resolve(base, written)));
    const isNear = (file: string, path: string): boolean =>
      matchesGlob(path, file) ||
      file.startsWith(`${path}/`) ||
      isTypo(path, file) ||
      posix.basename(path) === posix.basename(file);
    return known.filter((file) => !isInstanceFile(file) && meant.some((path) => isNear(file, path)));
  }
}

export interface FileFilter {
  matches(file: string): boolean;
  /** What the names of matching files end in, such as `.nomad.tpl`. Empty if they have no common ending. */
  ending: string;
  depth?: number;
}

function hasTypoInEnding(file: string, ending: string, matches: FileFilter["matches"]): boolean {
  // An editor's backup is one character from the real name too.
  if (ending === "" || file.endsWith("~")) return false;
  return [-1, 0, 1].some((extra) => {
    const cut = file.length - ending.length - extra;
    return cut > 0 && isTypo(file.slice(cut), ending) && matches(file.slice(0, cut) + ending);
  });
}
