import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, posix, resolve } from "node:path";
import { codeOf, HlxError } from "../core/error.ts";
import type { FileContent, FileHost } from "../hcl/files.ts";
import type { Disk } from "./disk.ts";
import type { Source } from "./source.ts";
import { walk } from "./walk.ts";

/** The filesystem as one file's functions see it. It notes every answer, for that file's digest. */
export class Includes implements FileHost {
  readonly answers: (string | Uint8Array)[] = [];
  readonly encrypted = new Set<Source>();
  /** The secret files that were read in the clear: decrypted ones, and those marked as sensitive. */
  readonly opened = new Set<Source>();

  constructor(
    private readonly disk: Disk,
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
    const included = this.disk.read(found);
    if (included !== this.source) this.disk.used.add(included.file);
    this.answers.push(path, included.stored);
    if (included.isSecret) (included.isCiphertext ? this.encrypted : this.opened).add(included);
    if (included.isCiphertext) return "encrypted";
    return { bytes: included.bytes, secret: included.isSecret, file: included.file };
  }

  exists(path: string): boolean {
    const found = this.#locate(path);
    this.answers.push("exists", path, String(found !== undefined));
    if (found === undefined || statSync(found).isFile()) return found !== undefined;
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
    const { boundary } = this.disk;
    const walked =
      found && statSync(found).isDirectory() ? walk(boundary.check(found, dir), { boundary, accept, onFault }) : [];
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
    this.disk.boundary.check(beside, `"${written}"`);
    if (existsSync(beside)) return beside;
    const fromTop = resolve(this.disk.top, path);
    try {
      this.disk.boundary.check(fromTop, written);
    } catch (error) {
      if (codeOf(error) === "incomplete-checkout") throw error;
      return undefined;
    }
    return existsSync(fromTop) ? fromTop : undefined;
  }
}
