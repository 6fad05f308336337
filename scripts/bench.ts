// Times the compiled binary beside a CLI loop and the bare API calls: `npm run bench [-- SIZE… --write]`.
// With --write, it puts the figures and the chart into docs/.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { $ } from "zx";
import { DEFAULT_NOMAD_VERSION, findNomad } from "../lib/sandbox/find.ts";
import { chartOf } from "./bench/chart.ts";
import { INSTANCES, measureInstances } from "./bench/instances.ts";
import { repairTime, sshDepth, startUp } from "./bench/latency.ts";
import { isMet, markdownOf, type Results, targetsOf } from "./bench/report.ts";
import { measureSize } from "./bench/sizes.ts";
import { build, ROOT } from "./build.ts";

const args = Bun.argv.slice(2);
const asked = args.filter((arg) => /^\d+$/.test(arg)).map(Number);
const scratch = mkdtempSync(join(tmpdir(), "hlx-bench-"));

async function compile(entry: string, name: string): Promise<string> {
  const path = join(scratch, name);
  await $({
    cwd: scratch,
    quiet: true,
  })`${process.execPath} build --compile --minify --bytecode --format=esm ${entry} --outfile ${path}`;
  return path;
}

function write(results: Results): void {
  const page = join(ROOT, "docs/performance.md");
  const figures = `$1\n${markdownOf(results)}\n$2`;
  writeFileSync(page, readFileSync(page, "utf8").replace(/(<!-- figures -->)[\s\S]*(<!-- end -->)/, figures));
  const thousand = results.sizes.find(({ size }) => size === 1000);
  if (thousand) writeFileSync(join(ROOT, "docs/performance.svg"), chartOf(thousand));
}

try {
  const hlx = await build();
  const nomad = await findNomad({ version: DEFAULT_NOMAD_VERSION, onProgress: console.error });
  const programs = { hlx, nomad, floor: await compile(join(ROOT, "scripts/bench/floor.ts"), "floor") };
  const hardware = `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB, ${process.platform}`;
  const machine = `Measured on ${hardware}, with Nomad ${DEFAULT_NOMAD_VERSION} and Bun ${Bun.version}.`;
  const results: Results = { machine, sizes: [], startUp: await startUp(hlx, compile, scratch) };
  for (const size of asked.length > 0 ? asked : [100, 1000, 10_000]) {
    console.error(`Measuring ${size} jobs`);
    results.sizes.push(
      await measureSize(size, programs, async (place) => {
        if (size !== 1000) return;
        results.sshDepth = await sshDepth(hlx, place);
        results.repairTime = await repairTime(hlx, place);
      }),
    );
  }
  if (results.sizes.some(({ size }) => size === INSTANCES)) {
    console.error(`Measuring ${INSTANCES} instances`);
    results.instances = await measureInstances(programs);
  }
  console.log(markdownOf(results));
  if (args.includes("--write")) write(results);
  if (!targetsOf(results).every(isMet)) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
