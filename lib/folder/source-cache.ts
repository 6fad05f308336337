import { relative, sep } from "node:path";
import { type Marks, marksOfFile } from "../secrets/marks.ts";
import type { Boundary } from "./boundary.ts";
import { Source } from "./source.ts";
import { refuseStandIn } from "./stand-in.ts";

/** Reads each of a folder's files once, so that a run sees one version of it. */
export class SourceCache {
  /** Files that others include or take inputs from. They are not objects of their own. */
  readonly used = new Set<string>();
  readonly #sources = new Map<string, Source>();

  constructor(
    readonly top: string,
    readonly boundary: Boundary,
    private readonly marks: Marks,
    private readonly readAhead?: ReadonlyMap<string, Uint8Array>,
  ) {}

  /** `path` must have been checked against the boundary, or been named on the command line. */
  read(path: string, file: string = this.nameOf(path)): Source {
    const source = this.#sources.get(file) ?? this.#load(file, path);
    this.#sources.set(file, source);
    return source;
  }

  /** Takes in a file that was read elsewhere. */
  keep(source: Source): void {
    this.#sources.set(source.file, source);
  }

  cached(file: string): Source | undefined {
    return this.#sources.get(file);
  }

  nameOf(path: string): string {
    return relative(this.top, path).replaceAll(sep, "/");
  }

  #load(file: string, path: string): Source {
    const content = this.readAhead?.get(path);
    const source = content ? new Source(file, path, content) : Source.read(this.boundary.tree, file, path);
    refuseStandIn(file, source.stored);
    if (this.marks.files.length === 0) return source;
    // A link to a marked file is as secret as the file.
    const { tree } = this.boundary;
    const names = [file, this.nameOf(tree.realPath(path)), this.nameOf(tree.storedAt?.(path) ?? path)];
    source.marks = [...new Set(names)].flatMap((name) => marksOfFile(this.marks, name));
    return source;
  }
}
