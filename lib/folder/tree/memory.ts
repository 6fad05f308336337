import { basename, dirname, join, resolve } from "node:path";
import type { Repository } from "../../core/git.ts";
import type { Gap } from "../gaps.ts";
import type { EntryType, FileTree, TreeEntry } from "./file-tree.ts";

/** As on Linux. */
const MAX_SYMLINK_HOPS = 40;

interface MemoryEntry {
  type: EntryType;
  /** A file's bytes, or the path that a symlink holds. It is asked for only when needed. */
  content?: () => Uint8Array;
  children?: Set<string>;
}

/** Files that are on no disk. The folders above each file exist with it. */
export class MemoryTree implements FileTree {
  readonly #entries = new Map<string, MemoryEntry>();

  /** `files` holds each file's text, by absolute path. */
  constructor(files: Record<string, string> = {}) {
    for (const [path, text] of Object.entries(files)) this.add(path, "file", () => Buffer.from(text));
  }

  add(path: string, type: EntryType, content?: () => Uint8Array): void {
    if (this.#entries.has(path)) return;
    this.#entries.set(path, type === "directory" ? { type, children: new Set() } : { type, content });
    const parent = dirname(path);
    if (parent === path) return;
    this.add(parent, "directory");
    this.#entries.get(parent)?.children?.add(basename(path));
  }

  typeOf(path: string): EntryType | undefined {
    try {
      return this.#entries.get(join(this.realPath(dirname(path)), basename(path)))?.type;
    } catch {
      return undefined;
    }
  }

  realPath(path: string): string {
    return this.#resolve(path, { hops: 0 });
  }

  list(dir: string): TreeEntry[] {
    const real = this.realPath(dir);
    const children = this.#entries.get(real)?.children;
    if (!children) throw systemError("ENOTDIR", dir);
    return [...children].map((name) => ({ name, type: this.#entries.get(join(real, name))?.type ?? "other" }));
  }

  read(path: string, maxBytes: number): Uint8Array | "too-large" | "not-a-file" {
    const bytes = this.#entries.get(this.realPath(path))?.content?.();
    if (!bytes) return "not-a-file";
    return bytes.length > maxBytes ? "too-large" : bytes;
  }

  repositoryOf(_dir: string): Repository | undefined {
    return undefined;
  }

  gapsAround(_dir: string): Gap[] {
    return [];
  }

  #resolve(path: string, followed: { hops: number }): string {
    if (dirname(path) === path) return path;
    const parent = this.#resolve(dirname(path), followed);
    const here = join(parent, basename(path));
    const entry = this.#entries.get(here);
    if (!entry) throw systemError("ENOENT", path);
    if (entry.type !== "symlink") return here;
    if (++followed.hops > MAX_SYMLINK_HOPS) throw systemError("ELOOP", path);
    const target = Buffer.from(entry.content?.() ?? []).toString();
    return this.#resolve(resolve(parent, target), followed);
  }
}

export function systemError(code: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${path}`), { code });
}
