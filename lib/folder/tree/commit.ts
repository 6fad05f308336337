import { dirname, extname, join } from "node:path";
import { findRepository, type Repository } from "../../core/git.ts";
import { GitReader } from "../../core/git-reader.ts";
import type { Gap } from "../gaps.ts";
import { MemoryTree, systemError } from "./memory.ts";

/**
 * The files of a git commit, at the paths where a checkout would put them. The working tree is neither read nor
 * touched, and no filter runs, so a file is exactly its blob.
 */
export class CommitTree extends MemoryTree {
  readonly #repository: Repository;
  readonly #gaps: Gap[] = [];

  /** Undefined if the clone lacks the commit, or git is not installed. */
  static open(repository: Repository, commit: string): CommitTree | undefined {
    const tree = new CommitTree({ ...repository, commit });
    return tree.#addCommit(repository, commit) ? tree : undefined;
  }

  private constructor(repository: Repository) {
    super();
    this.#repository = repository;
  }

  override repositoryOf(): Repository {
    return this.#repository;
  }

  override gapsAround(): Gap[] {
    return this.#gaps;
  }

  #addCommit(repository: Repository, commit: string): boolean {
    const git = new GitReader(repository);
    const entries = git.tree(commit);
    if (!entries) return false;
    this.add(repository.root, "directory");
    // Each run of git costs milliseconds, so files of one ending in one folder are read together.
    const batches = Map.groupBy(entries, ({ path }) => `${dirname(path)}/*${extname(path)}`);
    for (const batch of batches.values()) {
      let blobs: Map<string, Uint8Array> | undefined;
      const blobIds = batch.filter(({ type }) => type !== "submodule").map(({ id }) => id);
      for (const { path: relativePath, type, id } of batch) {
        const path = join(repository.root, relativePath);
        const content = (): Uint8Array => {
          blobs ??= git.blobs(blobIds);
          const bytes = blobs.get(id);
          if (!bytes) throw systemError("ENOENT", path);
          return bytes;
        };
        if (type === "submodule") this.#addSubmodule(path, id);
        else this.add(path, type, content);
      }
    }
    return true;
  }

  #addSubmodule(path: string, commit: string): void {
    const submodule = findRepository(path);
    if (submodule?.root === path && this.#addCommit(submodule, commit)) return;
    this.add(path, "directory");
    this.#gaps.push({ path, isDirectory: true, nearestFolder: dirname(path), cause: "unfetched" });
  }
}
