import { homedir } from "node:os";
import { dirname, join, posix, resolve } from "node:path";
import { codeOf, HlxError } from "../core/error.ts";
import type { FileContent, FileHost } from "../hcl/files.ts";
import type { Source } from "./source.ts";
import type { SourceCache } from "./source-cache.ts";
import { exists, targetType } from "./tree/file-tree.ts";
import { walk } from "./walk.ts";

/** The filesystem as one file's functions see it. It notes every answer, for that file's digest. */
export class Includes implements FileHost {
  /** Each question and its answer, in order. These go into the digest. */
  readonly answers: (string | Uint8Array)[] = [];
  readonly encrypted = new Set<Source>();
  /** The secret files that were read in the clear: decrypted ones, and those marked as sensitive. */
  readonly opened = new Set<Source>();

  constructor(
    private readonly sources: SourceCache,
    private readonly source: Source,
  ) {}

  read(path: string): FileContent | "encrypted" {
    const found = this.#locate(path);
    if (found === undefined) {
      this.answers.push("missing", path);
      throw new HlxError("file-missing", `There is no file "${path}".`, {
        hint: "Paths are relative to this file's folder, or else to the top folder.",
      });
    }
    const included = this.sources.read(found);
    if (included !== this.source) this.sources.used.add(included.file);
    this.answers.push(path, included.stored);
    if (included.isSecret) (included.isCiphertext ? this.encrypted : this.opened).add(included);
    if (included.isCiphertext) return "encrypted";
    return { bytes: included.bytes, secret: included.isSecret, file: included.file };
  }

  exists(path: string): boolean {
    const found = this.#locate(path);
    this.answers.push("exists", path, String(found !== undefined));
    if (found === undefined) return false;
    if (targetType(this.sources.boundary.tree, found) === "file") return true;
    throw new HlxError("evaluation", `"${path}" is not a regular file.`);
  }

  list(dir: string, depth = Infinity): string[] {
    const found = this.#locate(dir);
    // A bad link matters only if the pattern takes it, and then reading it says what is wrong.
    const badLinks: string[] = [];
    const onFault = (file: string, error: HlxError, isDirectory: boolean): void => {
      if (!isDirectory) badLinks.push(file);
      else
        throw new HlxError(error.code, `fileset() cannot look in "${posix.join(dir, file)}". ${error.message}`, {
          hint: error.code === "unreadable" ? "Fix it, or narrow the pattern." : error.hint,
        });
    };
    const accept = (file: string, isDirectory: boolean): boolean =>
      !/(^|\/)\.git$/.test(file) && (!isDirectory || file.split("/").length < depth);
    const { boundary } = this.sources;
    const isFolder = found !== undefined && targetType(boundary.tree, found) === "directory";
    const walked = isFolder ? walk(boundary.check(found, dir), { boundary, accept, onFault }) : [];
    const files = [...walked, ...badLinks.sort()];
    this.answers.push("list", dir, files.join("\0"));
    return files;
  }

  absolute(path: string): string {
    return this.#noted(resolve(dirname(this.source.path), path));
  }

  home(): string {
    return this.#noted(homedir());
  }

  #noted(answer: string): string {
    this.answers.push(answer);
    return answer;
  }

  #locate(written: string): string | undefined {
    const path = /^~(\/|$)/.test(written) ? join(homedir(), written.slice(1)) : written;
    const beside = resolve(dirname(this.source.path), path);
    this.sources.boundary.check(beside, `"${written}"`);
    if (exists(this.sources.boundary.tree, beside)) return beside;
    const fromTop = resolve(this.sources.top, path);
    try {
      this.sources.boundary.check(fromTop, written);
    } catch (error) {
      if (codeOf(error) === "incomplete-checkout") throw error;
      return undefined;
    }
    return exists(this.sources.boundary.tree, fromTop) ? fromTop : undefined;
  }
}
