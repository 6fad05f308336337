import type { Repository } from "./git.ts";

export interface Commit {
  id: string;
  /** The committer's time, in seconds. */
  time: number;
  /** As the commit itself names them, so also those that a shallow clone lacks. */
  parents: string[];
}

/** One path in the index or in a commit's tree, relative to the repository's root. */
export interface GitEntry {
  path: string;
  type: "file" | "symlink" | "submodule";
  /** Of its blob, or for a submodule of its commit. */
  id: string;
}

export interface IndexEntry extends GitEntry {
  /** Git does not keep this path in the working tree, as in a sparse checkout. */
  skipWorktree: boolean;
}

const TIMEOUT_MS = 60_000;
const TYPES: Record<string, GitEntry["type"]> = { "120000": "symlink", "160000": "submodule" };

/**
 * Reads a repository with git's plumbing. A plan runs on pull requests, so nothing here may run a hook, a filter or
 * a file monitor, or fetch. Every answer is undefined if git is not installed or cannot read the repository.
 */
export class GitReader {
  constructor(private readonly repository: Repository) {}

  /** A commit and its newest ancestors, that commit first. */
  log(from: string, most: number): Commit[] | undefined {
    const records = this.#records("rev-list", "--header", `--max-count=${most}`, from, "--");
    return records?.map((record) => {
      const [header = ""] = record.split("\n\n", 1);
      return {
        id: header.slice(0, header.indexOf("\n")),
        time: Number(/^committer .* (\d+) [-+]\d+$/m.exec(header)?.[1] ?? 0),
        parents: header.match(/(?<=^parent )\w+/gm) ?? [],
      };
    });
  }

  /** True only if this clone holds the proof. A commit counts as its own ancestor. */
  isAncestor(ancestor: string, descendant: string): boolean {
    return this.#run("merge-base", "--is-ancestor", "--end-of-options", ancestor, descendant) !== undefined;
  }

  /** Whether the clone has all of its history, so that a commit which it lacks is no ancestor. */
  hasFullHistory(): boolean {
    return this.#run("rev-parse", "--is-shallow-repository")?.trim() === "false";
  }

  /** Every file of a commit. */
  tree(commit: string): GitEntry[] | undefined {
    return this.#records("ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit)?.map((record) => {
      const { fields, path } = splitRecord(record);
      const [mode = "", , id = ""] = fields;
      return { path, id, type: TYPES[mode] ?? "file" };
    });
  }

  /** The content of blobs, by ID. One that the clone lacks is left out. */
  blobs(ids: string[]): Map<string, Uint8Array> {
    const output = this.#spawn(["cat-file", "--batch"], `${ids.join("\n")}\n`) ?? Buffer.alloc(0);
    const blobs = new Map<string, Uint8Array>();
    // Each answer is a line "ID TYPE SIZE", the content and a newline, or else only a line "ID missing".
    for (let at = 0; at < output.length; ) {
      const contentStart = output.indexOf("\n", at) + 1;
      const [id = "", , size] = output.toString("latin1", at, contentStart - 1).split(" ");
      at = contentStart;
      if (size === undefined) continue;
      blobs.set(id, output.subarray(at, at + Number(size)));
      at += Number(size) + 1;
    }
    return blobs;
  }

  index(): IndexEntry[] | undefined {
    return this.#records("ls-files", "-z", "-t", "--stage")?.map((record) => {
      const { fields, path } = splitRecord(record);
      const [tag, mode = "", id = ""] = fields;
      return { path, id, type: TYPES[mode] ?? "file", skipWorktree: tag === "S" };
    });
  }

  #records(...args: string[]): string[] | undefined {
    return this.#run(...args)
      ?.split("\0")
      .filter((record) => record !== "");
  }

  #run(...args: string[]): string | undefined {
    return this.#spawn(args)?.toString();
  }

  #spawn(args: string[], input = ""): Buffer | undefined {
    const program = Bun.which("git");
    if (!program) return undefined;
    const { root, gitDir } = this.repository;
    // Naming the git directory also spares it the ownership check, which cron fails in another user's clone.
    const options = [`--git-dir=${gitDir}`, `--work-tree=${root}`, "--no-replace-objects", "--no-optional-locks"];
    const settings = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];
    const result = Bun.spawnSync([program, ...options, ...settings, ...args], {
      cwd: root,
      // A partial clone fetches what it lacks. Older git ignores the first of these, so no protocol is allowed either.
      env: { GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "none", GIT_CONFIG_NOSYSTEM: "1", PATH: process.env.PATH },
      stdio: [input ? Buffer.from(input) : "ignore", "pipe", "ignore"],
      timeout: TIMEOUT_MS,
    });
    return result.success ? result.stdout : undefined;
  }
}

/** Whether a blob holds exactly these bytes. The length of its ID tells which hash the repository uses. */
export function isBlobOf(id: string, bytes: Uint8Array): boolean {
  const hasher = new Bun.CryptoHasher(id.length === 40 ? "sha1" : "sha256");
  return hasher.update(`blob ${bytes.length}\0`).update(bytes).digest("hex") === id;
}

function splitRecord(record: string): { fields: string[]; path: string } {
  const tab = record.indexOf("\t");
  return { fields: record.slice(0, tab).split(" "), path: record.slice(tab + 1) };
}
