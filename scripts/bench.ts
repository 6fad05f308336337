// Times the compiled binary beside the bare API calls: `npm run bench [-- CASE… | --write]`.
// With --write, it runs every case and puts the figures and the chart into docs/.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, loadavg, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { $ } from "zx";
import { DEFAULT_NOMAD_VERSION, findNomad } from "../lib/sandbox/find.ts";
import { APPLY, measureCliLoop, measureFirstApply, measureFull, measureQuiet } from "./bench/cases.ts";
import { chartOf } from "./bench/chart.ts";
import { type Fixture, writeFixture } from "./bench/fixture.ts";
import { measureInstances } from "./bench/instances.ts";
import { repairTime, sshDepth, startUp } from "./bench/latency.ts";
import { type Place, type Sample, timed } from "./bench/measure.ts";
import { areAllMet, markdownOf, type Results, rowsOf } from "./bench/report.ts";
import { type Programs, settle, withServer } from "./bench/server.ts";
import { build, ROOT } from "./build.ts";

const CASES = ["quiet", "full", "apply", "aot", "growth", "instances", "cli", "latency"];
const SIZE = 1000;

const args = Bun.argv.slice(2);
const writes = args.join() === "--write";
if (!writes && args.some((arg) => !CASES.includes(arg))) {
  console.error(`Give --write alone, or any of these cases: ${CASES.join(", ")}.`);
  process.exit(2);
}
const asked = new Set(writes || args.length === 0 ? CASES : args);
// Growth is measured against these.
if (asked.has("growth")) asked.add("quiet").add("full").add("apply");

const scratch = mkdtempSync(join(tmpdir(), "hlx-bench-"));
const started = performance.now();

function announce(what: string): void {
  console.error(`${Math.round((performance.now() - started) / 1000)} s, load ${loadavg()[0]?.toFixed(1)}: ${what}`);
}

async function compile(entry: string, name: string): Promise<string> {
  const path = join(scratch, name);
  await $({
    cwd: scratch,
    quiet: true,
  })`${process.execPath} build --compile --minify --bytecode --format=esm ${entry} --outfile ${path}`;
  return path;
}

function fixtureOf(size: number): Promise<Fixture> {
  return writeFixture(join(scratch, `jobs-${size}`), size);
}

/** Runs `work` once hlx has applied the folder to a fresh server. */
function onceApplied<T>(
  programs: Programs,
  fixture: Fixture,
  work: (place: Place, apply: Sample) => Promise<T>,
): Promise<T> {
  announce(`applying ${fixture.size} jobs`);
  return withServer(programs, fixture, async (place) => {
    const apply = await timed([programs.hlx, ...APPLY], place);
    await settle(place);
    return work(place, apply);
  });
}

async function measure(programs: Programs, results: Results): Promise<void> {
  const { hlx } = programs;
  const runs = (name: string): boolean => {
    if (asked.has(name)) announce(name);
    return asked.has(name);
  };
  const fixture = await fixtureOf(SIZE);
  if (["quiet", "full", "latency"].some((name) => asked.has(name))) {
    await onceApplied(programs, fixture, async (place) => {
      if (runs("quiet")) results.quiet = await measureQuiet(programs, place, 11);
      if (runs("full")) results.full = await measureFull(programs, place, 3);
      if (!runs("latency")) return;
      results.latency = {
        startUp: await startUp(hlx, compile, scratch),
        sshDepth: await sshDepth(hlx, place),
        repairTime: await repairTime(hlx, place),
      };
    });
  }
  if (runs("apply")) results.apply = await measureFirstApply(programs, fixture, 3);
  if (runs("aot")) {
    const compiled = { ...programs, hlx: await build(join(scratch, "hlx-aot"), { isAheadOfTime: true }) };
    results.aheadOfTime = await onceApplied(compiled, fixture, async (place) => ({
      quiet: await measureQuiet(compiled, place, 11),
      full: await measureFull(compiled, place, 3),
    }));
    results.aheadOfTime.apply = await measureFirstApply(compiled, fixture, 3);
  }
  if (runs("cli")) results.cliLoop = await measureCliLoop(programs, fixture);
  if (runs("instances")) results.instances = await measureInstances(programs, join(scratch, "instances"), SIZE);
  if (!runs("growth")) return;
  const tenth = await fixtureOf(SIZE / 10);
  results.tenth = {
    apply: await measureFirstApply(programs, tenth, 3),
    full: await onceApplied(programs, tenth, (place) => measureFull(programs, place, 3)),
  };
  results.tenfold = await onceApplied(programs, await fixtureOf(SIZE * 10), async (place, apply) => ({
    apply,
    quiet: await measureQuiet(programs, place, 3),
  }));
}

function write(results: Results): void {
  const page = join(ROOT, "docs/performance.md");
  const figures = `$1\n${markdownOf(results)}\n$2`;
  writeFileSync(page, readFileSync(page, "utf8").replace(/(<!-- figures -->)[\s\S]*(<!-- end -->)/, figures));
  writeFileSync(join(ROOT, "docs/performance.svg"), chartOf(rowsOf(results)));
}

try {
  const hardware = `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB, ${process.platform}`;
  const software = `Nomad ${DEFAULT_NOMAD_VERSION} and Bun ${Bun.version}`;
  const load = `The load average was ${loadavg()[0]?.toFixed(1)} at the start.`;
  const results: Results = { machine: `Measured on ${hardware}, with ${software}. ${load}` };
  const programs = {
    hlx: await build(join(scratch, "hlx"), {}),
    nomad: await findNomad({ version: DEFAULT_NOMAD_VERSION, onProgress: console.error }),
    floor: await compile(join(ROOT, "scripts/bench/floor.ts"), "floor"),
  };
  await measure(programs, results);
  announce("done");
  console.log(markdownOf(results));
  if (writes) write(results);
  if (!areAllMet(results)) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
