// Builds the files of a release into dist/release: `npm run release [-- NAME…]`.
// HLX_RELEASE_URL says where they will be served from, for the install script.
import { mkdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { messageOf } from "../lib/core/error.ts";
import { build, ROOT } from "./build.ts";
import { writeRelease } from "./package.ts";

const TARGETS: Record<string, string> = {
  "linux-x64": "bun-linux-x64",
  "linux-arm64": "bun-linux-arm64",
  "linux-x64-musl": "bun-linux-x64-musl",
  "linux-arm64-musl": "bun-linux-arm64-musl",
  "darwin-x64": "bun-darwin-x64",
  "darwin-arm64": "bun-darwin-arm64",
  "windows-x64": "bun-windows-x64",
};

async function release(names: string[], dir: string): Promise<void> {
  const unknown = names.find((name) => !TARGETS[name]);
  if (unknown)
    throw new Error(`There is no build named ${unknown}. The builds are ${Object.keys(TARGETS).join(", ")}.`);
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(dir, { recursive: true });
  const binaries: Record<string, string> = {};
  for (const name of names) {
    const path = await build(join(dir, `hlx-${name}`), { target: TARGETS[name] });
    binaries[basename(path)] = path;
  }
  process.stdout.write(writeRelease(dir, binaries, process.env.HLX_RELEASE_URL));
  for (const path of Object.values(binaries)) rmSync(path);
}

const asked = Bun.argv.slice(2);
await release(asked.length > 0 ? asked : Object.keys(TARGETS), join(ROOT, "dist/release")).catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
