import { sep } from "node:path";
import { codeOf, HlxError } from "../core/error.ts";
import type { Boundary } from "./boundary.ts";
import { hasFileEnding } from "./endings.ts";
import { type Gap, gapError } from "./gaps.ts";
import type { EntryType, TreeEntry } from "./tree/file-tree.ts";

const MAX_FILES = 200_000;
const MAX_DEPTH = 64;

export interface Walk {
  boundary: Boundary;
  /** Whether to take a file or enter a folder, by its path below the top. */
  accept(file: string, isDirectory: boolean): boolean;
  /** For what cannot be read. It may be a file or a folder. */
  onFault(file: string, error: HlxError, isDirectory: boolean): void;
}

/** The regular files under `top`, as sorted relative paths. It follows symlinks that stay inside the boundary. */
export function walk(top: string, { boundary, accept, onFault }: Walk): string[] {
  const { tree } = boundary;
  const files: string[] = [];
  const gapsByFolder = Map.groupBy(boundary.gaps(), ({ nearestFolder }) => nearestFolder);
  let seen = 0;

  /** Reports a gap if the walk would have reached it, had it been checked out. */
  const visitGap = (gap: Gap, prefix: string): void => {
    const names = gap.path.slice(gap.nearestFolder.length + 1).split(sep);
    const isReached = names.every((_, at) => {
      const isDirectory = at < names.length - 1 || gap.isDirectory;
      return accept(prefix + names.slice(0, at + 1).join("/"), isDirectory);
    });
    const file = prefix + names.join("/");
    if (isReached) onFault(file, gapError(gap, file), gap.isDirectory);
  };

  /** Where a symlink leads. Undefined, with a fault if it was wanted, when that is nowhere or out of bounds. */
  const follow = (link: string, file: string): { path: string; type: EntryType } | undefined => {
    let type: EntryType | undefined;
    try {
      type = tree.typeOf(tree.realPath(link)) ?? "other";
      return accept(file, type === "directory") ? { path: boundary.check(link, "This symlink"), type } : undefined;
    } catch (cause) {
      // A dangling link may have been a folder of jobs, which must not pass for removed.
      const mayBeFolder = type === undefined ? !hasFileEnding(file) : type === "directory";
      const error = cause instanceof HlxError ? cause : unreadable(cause);
      if (accept(file, mayBeFolder)) onFault(file, error, type === "directory");
      return undefined;
    }
  };

  const visit = (dir: string, prefix: string, ancestors: string[]): void => {
    if (ancestors.length > MAX_DEPTH) throw tooMany(`Folders are nested more than ${MAX_DEPTH} deep`, prefix);
    let entries: TreeEntry[];
    try {
      entries = tree.list(dir);
    } catch (cause) {
      onFault(prefix.slice(0, -1) || ".", unreadable(cause), true);
      return;
    }
    const gaps = gapsByFolder.get(dir) ?? [];
    for (const gap of gaps) visitGap(gap, prefix);
    const gapPaths = new Set(gaps.map(({ path }) => path));
    for (const entry of entries) {
      if (++seen > MAX_FILES) throw tooMany(`The folder holds more than ${MAX_FILES} files`, prefix);
      const file = prefix + entry.name;
      const path = dir + sep + entry.name;
      if (gaps.length > 0 && gapPaths.has(path)) continue;
      const target = entry.type === "symlink" ? follow(path, file) : { path, type: entry.type };
      if (!target || !accept(file, target.type === "directory")) continue;
      if (target.type === "file") files.push(file);
      else if (target.type !== "directory") onFault(file, notRegular(), false);
      else if (!ancestors.includes(target.path)) visit(target.path, `${file}/`, [...ancestors, target.path]);
    }
  };

  visit(top, "", [top]);
  return files.sort();
}

function tooMany(what: string, file: string): HlxError {
  const hint = "Point hlx at the folder that holds your Nomad files, or narrow it with `include` or .hlxignore.";
  return new HlxError("too-many-files", `${what}, which is past hlx's limit.`, { file, hint });
}

function notRegular(): HlxError {
  return new HlxError("unreadable", "This is not a regular file, but a pipe, a socket or a device.", {
    hint: "Put the file back, delete it, or list it in .hlxignore.",
  });
}

export function unreadable(cause: unknown): HlxError {
  const reasons: Record<string, string> = {
    ENOENT: "it does not exist, or is a symlink to nothing",
    ELOOP: "it is a symlink loop",
    EACCES: "permission denied",
  };
  const code = codeOf(cause) ?? "unknown error";
  return new HlxError("unreadable", `Cannot read this file: ${reasons[code] ?? code}.`, {
    hint: "Fix or delete it, or list it in .hlxignore.",
    cause,
  });
}
