// Builds a binary for each platform into dist/release, with SHA256SUMS: `npm run release [-- NAME…]`.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { messageOf } from "../lib/core/error.ts";
import { build, ROOT } from "./build.ts";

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
  let sums = "";
  for (const name of names) {
    const path = await build(join(dir, `hlx-${name}`), TARGETS[name]);
    const line = `${Bun.CryptoHasher.hash("sha256", readFileSync(path), "hex")}  ${basename(path)}\n`;
    process.stdout.write(line);
    sums += line;
  }
  writeFileSync(join(dir, "SHA256SUMS"), sums);
}

const asked = Bun.argv.slice(2);
await release(asked.length > 0 ? asked : Object.keys(TARGETS), join(ROOT, "dist/release")).catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
