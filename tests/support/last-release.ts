// The last release, built from this repository's history, for tests of what an upgrade finds in a cluster.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { cachePath } from "../../lib/core/cache.ts";
import { installFile } from "../../lib/sandbox/cache.ts";
import { ROOT } from "../../scripts/build.ts";
import { type Env, run } from "./process.ts";

/** The last commit that wrote ledgers and saved plans with the fields of tests/fixtures/format-1 alone. */
const COMMIT = "9519f9d9a9a84a70d3fceff2c2efd8f02c3167de";

/** The path of its binary. The first call on a machine builds it. */
export async function lastRelease(): Promise<string> {
  const binary = cachePath("releases", `hlx-${COMMIT.slice(0, 7)}`);
  if (!existsSync(binary)) await installFile(binary, buildIn);
  return binary;
}

/** Runs the last release in a folder. A failure throws, with the output. */
export async function runLastRelease(args: string[], { cwd, env }: { cwd: string; env: Env }) {
  const result = await run([await lastRelease(), ...args], { cwd, env });
  if (result.code !== 0) throw new Error(`The last release's ${args[0]} exited with ${result.code}:\n${result.output}`);
  return result;
}

async function buildIn(scratch: string): Promise<string> {
  const archive = join(scratch, "source.tar");
  const source = join(scratch, "source");
  mkdirSync(source);
  // Under sudo, git would refuse a checkout that another user owns.
  const git = ["git", "-c", `safe.directory=${ROOT}`];
  const hint = `The tests need commit ${COMMIT}. In a shallow clone, run \`git fetch --unshallow\`.`;
  await must([...git, "archive", `--output=${archive}`, COMMIT], ROOT, hint);
  await must(["tar", "-xf", archive], source, "The last release could not be unpacked.");
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  await must([process.execPath, "--no-env-file", "scripts/build.ts"], source, "The last release could not be built.");
  return join(source, "dist/hlx");
}

async function must(command: string[], cwd: string, complaint: string): Promise<void> {
  const { code, output } = await run(command, { cwd });
  if (code !== 0) throw new Error(`${complaint}\n${output}`);
}
