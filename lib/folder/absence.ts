import { join, posix } from "node:path";
import { type Address, scopeOf } from "../core/address.ts";
import { HlxError } from "../core/error.ts";
import type { Finding } from "../core/finding.ts";
import { hasMisspeltEnding, isLeftover, isSetAside, isTypo } from "./endings.ts";
import type { Folder } from "./folder.ts";
import { OTHER_ENDING } from "./select.ts";
import { exists, type FileTree, targetType } from "./tree/file-tree.ts";

type Accident = Pick<Finding, "code" | "message" | "hint" | "file" | "address">;

/**
 * Asked about an object that `file` declared at the last apply and that the folder no longer declares.
 * Returns an error if that looks like an accident, and undefined if someone removed it on purpose.
 */
export function accidentBehindAbsence(folder: Folder, address: Address, file: string): Finding | undefined {
  // The error of an instance lies in its template, and not in the file that declared the job.
  const told = folder.errorOf(file);
  if (told) return { ...told, address };
  const accident = folder.declared.has(file) ? cutShort(folder, address, file) : lost(folder, address, file);
  return accident && { severity: "error", address, file, ...accident };
}

/** The file still loads. That is an edit, unless what it now declares is only the start of a file. */
function cutShort(folder: Folder, address: Address, file: string): Accident | undefined {
  const remnant = folder.declared.get(file)?.find(({ mayBeCutShort }) => mayBeCutShort);
  // Under the same name, it has only moved to another namespace.
  if (!remnant || scopeOf(remnant.address).name === scopeOf(address).name) return undefined;
  return {
    code: "cut-short",
    // The error is the remnant's, so that --keep-going does not create it either.
    address: remnant.address,
    message: `This file declared ${address} at the last apply. Now it looks cut off before its items.`,
    hint: "Restore the rest of it. If these keys are the items, indent them under `items:`.",
  };
}

function lost(folder: Folder, address: Address, file: string): Accident | undefined {
  const declaredIt = `${file} declared ${address} at the last apply.`;
  if (folder.unrecognised.has(file)) {
    return {
      code: "unrecognised",
      message: `This file declared ${address} at the last apply. Now it is ${folder.skipped.get(file)}.`,
      hint: `Fix the file. To purge ${address}, delete the file instead.`,
    };
  }
  if (isLeftOut(folder, file)) return undefined;

  const { dir, repository, boundary } = folder.config;
  const { tree } = boundary;
  const obstacle = obstacleOnPath(tree, dir, file);
  if (obstacle) {
    // Loading may have told of it already, with a better reason.
    const told = folder.findings.find((finding) => finding.severity === "error" && finding.file === obstacle.path);
    if (told) return { ...told, address };
    return {
      code: "unreadable",
      file: obstacle.path,
      message: `${declaredIt} Now ${obstacle.path} is ${obstacle.what}.`,
      hint: `Restore it. To purge ${address}, delete ${obstacle.path} instead.`,
    };
  }

  const renamed = misnamedCopy(folder, address, file);
  if (renamed) {
    return {
      code: "misnamed",
      file: renamed,
      message: `${declaredIt} It seems to have been renamed to ${renamed}, which hlx does not read.`,
      hint: `Correct the name. To purge ${address}, delete the file or end its name in .disabled.`,
    };
  }

  if (repository && exists(tree, join(repository.gitDir, "index.lock"))) {
    return {
      code: "incomplete-checkout",
      message: `${declaredIt} It is missing, and a git command is under way here or was interrupted.`,
      hint: "Wait for git to finish. If none is running, delete .git/index.lock and check out again.",
    };
  }
  if (repository?.commit && !exists(tree, join(repository.gitDir, "index"))) {
    return {
      code: "incomplete-checkout",
      message: `${declaredIt} It is missing, and this clone's files were never checked out.`,
      hint: "Run `git checkout HEAD -- .` in it.",
    };
  }
  return undefined;
}

/** Whether `include`, `exclude` or .hlxignore passes over the file, or over a folder that holds it. */
function isLeftOut({ skipped, unrecognised }: Folder, file: string): boolean {
  const isRuledOut = (path: string): boolean =>
    skipped.has(path) && !unrecognised.has(path) && skipped.get(path) !== OTHER_ENDING;
  return pathsDownTo(file).some((path) => isRuledOut(path) || (path !== file && isRuledOut(`${path}/`)));
}

/** `a`, `a/b` and `a/b/c` for `a/b/c`. */
function pathsDownTo(path: string): string[] {
  const names = path.split("/");
  return names.map((_, at) => names.slice(0, at + 1).join("/"));
}

/** After a deletion the path just ends. Anything else in the place of the file, or of a folder above it, hides it. */
function obstacleOnPath(tree: FileTree, top: string, file: string): { path: string; what: string } | undefined {
  for (const path of pathsDownTo(file)) {
    if (tree.typeOf(join(top, path)) === undefined) return undefined;
    const type = targetType(tree, join(top, path));
    if (type === undefined) return { path, what: "a symlink to nothing" };
    if (path === file && type !== "file") return { path, what: "not a regular file" };
    if (path !== file && type !== "directory") return { path, what: "not a folder" };
  }
  return undefined;
}

/** A skipped file that is named much as the lost one was, and that would declare the object under the old name. */
function misnamedCopy(folder: Folder, address: Address, file: string): string | undefined {
  const unread = [...folder.skipped]
    .filter(([path, reason]) => reason === OTHER_ENDING || folder.unrecognised.has(path))
    .map(([path]) => path);
  return unread
    .filter((path) => !folder.isUsed(path) && isTypoOfName(path, file))
    .find((path) => {
      try {
        return folder.readAs(path, file).some((object) => object.address === address || object.encrypted?.guessed);
      } catch (error) {
        if (!(error instanceof HlxError)) throw error;
        return hasMisspeltEnding(path);
      }
    });
}

function isTypoOfName(path: string, old: string): boolean {
  if (isSetAside(path)) return false;
  const [now, was] = [posix.parse(path), posix.parse(old)];
  const isSameFolder = now.dir === was.dir;
  if (isLeftover(now.base)) return isSameFolder && now.base.includes(was.base);
  const isSameStem = now.base.split(".")[0] === was.base.split(".")[0];
  if (hasMisspeltEnding(path)) return isSameFolder || isSameStem;
  // Any word after the whole of the old name, such as `.paused`, switches the file off on purpose.
  if (path.startsWith(old) && /^[._-]\w/.test(path.slice(old.length))) return false;
  if (isSameFolder) return isSameStem || isTypo(now.base, was.base);
  return now.base === was.base && isTypo(now.dir, was.dir);
}
