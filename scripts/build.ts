// Compiles hlx into one binary: dist/hlx, or HLX_TEST_BIN if that is set.
import { readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { digestOf } from "../lib/core/digest.ts";
import { messageOf } from "../lib/core/error.ts";
import { installFile } from "../lib/sandbox/cache.ts";

export const ROOT = resolve(import.meta.dir, "..");
export const DEFAULT_OUTFILE = resolve(process.env.HLX_TEST_BIN || join(ROOT, "dist/hlx"));

const FLAGS = [
  "--compile",
  "--minify",
  // Collects garbage sooner. At 10,000 jobs that saves a fifth of the memory, and at 1,000 it costs no time.
  "--compile-exec-argv=--smol",
  // Otherwise the binary would read .env and run bunfig.toml's preloads from whatever folder it is started in.
  "--no-compile-autoload-dotenv",
  "--no-compile-autoload-bunfig",
  // ssh2's optional addons would be this machine's, whatever the target.
  "--external=cpu-features",
  "--external=*.node",
];

/** With these, a library costs start-up time only in the commands that load it. */
const BYTECODE_FLAGS = ["--bytecode", "--format=esm", "--splitting"];
/** Machine code needs no warming up. Bun calls its compiler for that experimental, so no release is built with it. */
const AHEAD_OF_TIME_FLAGS = ["--aot"];

export interface BuildOptions {
  /** A Bun target such as `bun-linux-arm64`, in place of this machine. */
  target?: string;
  /** Compile to machine code. It works for this machine only. */
  isAheadOfTime?: boolean;
}

/** Tells one build from another, so that none trusts what another has cached. */
function digestOfCode(): string {
  const files = [...new Bun.Glob("{cmd,lib}/**/*").scanSync(ROOT), "package-lock.json"].sort();
  return digestOf(Bun.version, ...files.flatMap((file) => [file, readFileSync(join(ROOT, file))]));
}

/** Returns the binary's path. The old binary is replaced in one step, since tests may be running it. */
export async function build(
  outfile: string = DEFAULT_OUTFILE,
  { target, isAheadOfTime }: BuildOptions = { isAheadOfTime: process.env.HLX_BUILD_AOT === "1" },
): Promise<string> {
  const path = resolve(target?.includes("windows") ? outfile.replace(/(\.exe)?$/, ".exe") : outfile);
  await installFile(path, async (scratch) => {
    const built = join(scratch, basename(path));
    const flags = [
      ...FLAGS,
      ...(isAheadOfTime ? AHEAD_OF_TIME_FLAGS : BYTECODE_FLAGS),
      `--define=HLX_BUILD="${digestOfCode()}"`,
      ...(target ? [`--target=${target}`] : []),
      `--outfile=${built}`,
    ];
    const child = Bun.spawn([process.execPath, "--no-env-file", "build", ...flags, "cmd/main.ts"], {
      cwd: ROOT,
      stdio: ["ignore", "ignore", "pipe"],
    });
    const [complaint, code] = await Promise.all([child.stderr.text(), child.exited]);
    if (code !== 0) throw new Error(`The build failed:\n${complaint.trimEnd()}`);
    return built;
  });
  return path;
}

if (import.meta.main) {
  try {
    console.log(`Built ${await build()}`);
  } catch (error) {
    console.error(messageOf(error));
    process.exitCode = 1;
  }
}
