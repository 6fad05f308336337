import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve, sep } from "node:path";
import { HlxError } from "../core/error.ts";
import { findRepository, normalRemote } from "../core/git.ts";
import { Boundary } from "../folder/boundary.ts";
import { DISK } from "../folder/tree/disk.ts";

const GIT_TIMEOUT_MS = 5 * 60_000;
/** Enough, as a rule, to reach the commit that was applied last, which proves this one newer whatever the clocks say. */
const HISTORY_DEPTH = 50;

/** hlx's own credentials, and settings that would point git at another repository. */
const NOT_FOR_GIT = /^(NOMAD|SOPS|ANSIBLE)_|^GIT_(DIR|WORK_TREE|INDEX_FILE)$/;

/** The folder that `git clone` would make: `infra` for `git@host:team/infra.git`. */
function cloneNameOf(url: string): string {
  const lastPart = basename(url.replace(/(\/?\.git)?\/*$/, ""));
  return lastPart.replace(/^.*:|^\.+/g, "") || "cluster";
}

/**
 * A folder from a git repository. Each commit is cloned whole into a new private place, so that no run ever
 * reads a half-updated tree and takes the missing files for deletions.
 */
export class Checkout {
  #place: string | undefined;
  #root = "";
  #refs: string | undefined;

  constructor(
    private readonly url: string,
    private readonly ref: string | undefined,
    /** The folder within the repository. */
    private readonly dir: string,
    private readonly signal: AbortSignal,
  ) {}

  /** Returns the folder at the newest commit. It throws rather than return an old or empty one. */
  async update(): Promise<string> {
    const refs = await this.#git(["ls-remote", "--", this.url, this.ref ?? "HEAD"]);
    if (refs.trim() === "")
      throw this.#failure(this.ref ? `it has no branch or tag "${this.ref}"` : "it has no commits");
    if (refs !== this.#refs) {
      this.close();
      this.#place = realpathSync(mkdtempSync(join(tmpdir(), "hlx-git-")));
      // The project's default name is the folder's, which must be the same as in anyone's own clone.
      this.#root = join(this.#place, cloneNameOf(this.url));
      mkdirSync(this.#root);
      const branch = this.ref ? ["--branch", this.ref] : [];
      await this.#git([
        "clone",
        "--quiet",
        `--depth=${HISTORY_DEPTH}`,
        "--recurse-submodules",
        "--shallow-submodules",
        ...branch,
        "--",
        this.url,
        this.#root,
      ]);
      if (!findRepository(this.#root)?.commit) throw this.#failure("the clone has no commit");
      this.#refs = refs;
    }
    return new Boundary(DISK, [this.#root]).check(resolve(this.#root + sep, this.dir), this.dir);
  }

  close(): void {
    if (this.#place) rmSync(this.#place, { recursive: true, force: true });
    this.#place = this.#refs = undefined;
  }

  async #git(args: string[]): Promise<string> {
    if (!Bun.which("git"))
      throw new HlxError("no-git", "--git needs the git program, which is not on PATH.", { hint: "Install git." });
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_FOR_GIT.test(name)));
    const git = Bun.spawn(["git", "-c", "protocol.ext.allow=never", "-c", "core.autocrlf=false", ...args], {
      env: { ...env, GIT_TERMINAL_PROMPT: "0" },
      stdio: ["ignore", "pipe", "pipe"],
      timeout: GIT_TIMEOUT_MS,
      signal: this.signal,
    });
    const [output, errors, code] = await Promise.all([git.stdout.text(), git.stderr.text(), git.exited]);
    this.signal.throwIfAborted();
    if (code === 0) return output;
    const said = /^(?:fatal|error): (.*)/m.exec(errors)?.[1] ?? (errors.trim() || "git did not finish");
    throw this.#failure(said.replace(/:\/\/[^/\s]*@/g, "://"));
  }

  #failure(why: string): HlxError {
    return new HlxError(
      "git",
      `Cannot fetch ${normalRemote(this.url)}: ${why.replace(/\.$/, "")}. Nothing was changed.`,
      {
        hint: "Check the URL, --ref, and this user's git credentials.",
      },
    );
  }
}
