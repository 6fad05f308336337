import { join } from "node:path";
import { $ } from "zx";
import { cachePath } from "../lib/core/cache.ts";
import { ROOT } from "./build.ts";
import { GO_LIBRARIES, goTool } from "./tools.ts";

/** Builds a program of tests/support/oracles/ into `dir`, and returns its path. */
export async function buildGoOracle(name: "levant" | "pack", dir: string): Promise<string> {
  const program = join(dir, name);
  const source = join(ROOT, "tests/support/oracles", `${name}.go`);
  const env = { GO111MODULE: "off", GOPATH: GO_LIBRARIES, GOCACHE: cachePath("go-build"), CGO_ENABLED: "0" };
  await $({ env: { PATH: process.env.PATH, ...env }, quiet: true })`${await goTool()} build -o ${program} ${source}`;
  return program;
}
