#!/usr/bin/env node
// What `npm install --global` puts on PATH. It runs hlx's source under the Bun that npm installed beside it,
// since a git install cannot compile a binary and one tarball must serve every platform.
import { spawn, spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { constants, devNull } from "node:os";
import { dirname, join } from "node:path";
import { isatty } from "node:tty";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);

/** Bun's install script copies one of its platform packages into place. Where scripts are off, try those directly. */
function findBun() {
  const manifest = require.resolve("bun/package.json");
  const { bin, optionalDependencies } = require(manifest);
  const candidates = [join(dirname(manifest), bin.bun)];
  for (const name of Object.keys(optionalDependencies)) {
    try {
      const dir = dirname(createRequire(manifest).resolve(`${name}/package.json`));
      candidates.push(join(dir, "bin", process.platform === "win32" ? "bun.exe" : "bun"));
    } catch {}
  }
  return candidates.find((path) => spawnSync(path, ["--version"], { stdio: "ignore" }).status === 0);
}

const bun = findBun();
if (!bun) {
  console.error(
    "error: npm installed no Bun that runs on this machine.\n  → Use one of hlx's release binaries instead.",
  );
  process.exit(1);
}

// Left to itself, Bun would read .env and run bunfig.toml's preloads from the folder being planned.
const main = fileURLToPath(new URL("main.ts", import.meta.url));
const args = ["--no-env-file", "--no-install", `--config=${devNull}`, main, ...process.argv.slice(2)];
const child = spawn(bun, args, { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // A terminal sends Ctrl-C to hlx itself, and a second one would make it quit at once.
  process.on(signal, () => (signal === "SIGINT" && isatty(0)) || child.kill(signal));
}
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
