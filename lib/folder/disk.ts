import { relative, sep } from "node:path";
import type { Boundary } from "./boundary.ts";
import { Source } from "./source.ts";

/** Reads each of a folder's files once, so that a run sees one version of it. */
export class Disk {
  /** Files that others include or take inputs from. They are not objects of their own. */
  readonly used = new Set<string>();
  readonly #sources = new Map<string, Source>();

  constructor(
    readonly top: string,
    readonly boundary: Boundary,
  ) {}

  /** `path` must have been checked against the boundary, or been named on the command line. */
  read(path: string, file: string = this.nameOf(path)): Source {
    const source = this.#sources.get(file) ?? Source.read(file, path);
    this.#sources.set(file, source);
    return source;
  }

  cached(file: string): Source | undefined {
    return this.#sources.get(file);
  }

  nameOf(path: string): string {
    return relative(this.top, path).replaceAll(sep, "/");
  }
}
