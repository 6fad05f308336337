import { HlxError } from "../core/error.ts";

/** A path that the repository has and this checkout lacks. Nobody deleted it, so it must not pass for deleted. */
export interface Gap {
  /** Absolute. */
  path: string;
  isDirectory: boolean;
  /** The deepest folder above it that is on the disk. */
  nearestFolder: string;
  cause: keyof typeof CAUSES;
}

const CAUSES = {
  sparse: {
    what: "is in git, but this sparse checkout leaves it out",
    hint: "Add it with `git sparse-checkout add`, or run `git sparse-checkout disable`.",
  },
  unfetched: {
    what: "needs a git submodule that was not fetched",
    hint: "Run `git submodule update --init --recursive`. If hlx needs nothing in it, list it in .hlxignore.",
  },
  outdated: {
    what: "needs a git submodule that is not at the commit which the repository names, nor at a later one",
    hint: "Run `git submodule update --recursive`. To use the commit that it is at, `git add` the submodule.",
  },
  link: {
    what: "is a symlink in git, but was checked out as a text file",
    hint: "Clone again with `git clone -c core.symlinks=true`.",
  },
};

export function gapError({ cause }: Gap, shown: string): HlxError {
  const { what, hint } = CAUSES[cause];
  return new HlxError("incomplete-checkout", `${shown} ${what}.`, { hint });
}
