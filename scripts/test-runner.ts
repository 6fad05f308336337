// Runs test files a few at a time, each in its own `bun test`, so that one crash or hang costs one file.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { $ } from "zx";
import { ROOT } from "./build.ts";
import { assertRootIfRequired, isLeftOut, leftOutIn } from "./needs-root.ts";

const FILES_AT_ONCE = Number(process.env.HLX_TEST_JOBS) || 3;
const FILE_TIMEOUT_SECONDS = Number(process.env.HLX_TEST_FILE_TIMEOUT) || 900;
const TIMES_FILE = join(ROOT, "node_modules/.cache/hlx-test-times.json");

export interface Tally {
  passed: number;
  failed: number;
  skipped: number;
}

interface FileResult extends Tally {
  seconds: number;
  output: string;
}

export function addTallies(a: Tally, b: Tally): Tally {
  return { passed: a.passed + b.passed, failed: a.failed + b.failed, skipped: a.skipped + b.skipped };
}

export function formatTally({ passed, failed, skipped }: Tally): string {
  return `${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ""}`;
}

/** Paths from the project's top. With filters, only the files whose paths contain one of them. */
export function findTestFiles(filters: string[] = []): string[] {
  const files = [...new Bun.Glob("tests/**/*.test.ts").scanSync(ROOT)].sort();
  return files.filter(
    (file) => filters.length === 0 || filters.some((part) => join(ROOT, file).includes(part.replace(/^\.\//, ""))),
  );
}

/** Prints a line for each file as it ends, and the output of those that fail. Last, it names what needs root. */
export async function runTestFiles(wanted: string[], nomadVersion: string): Promise<Tally> {
  assertRootIfRequired();
  const forRoot = wanted.filter((file) => isLeftOut(join(ROOT, file)));
  const files = wanted.filter((file) => !forRoot.includes(file));
  const leftOut = forRoot.map((file) => `${file}: all of it`);
  console.log(`\nRunning ${files.length} ${files.length === 1 ? "file" : "files"} with Nomad ${nomadVersion}`);
  const times: Record<string, number> = await Bun.file(TIMES_FILE)
    .json()
    .catch(() => ({}));
  const queue = files.toSorted((a, b) => (times[b] ?? guessSeconds(b)) - (times[a] ?? guessSeconds(a)));
  let total: Tally = { passed: 0, failed: 0, skipped: 0 };

  async function work(): Promise<void> {
    for (let file = queue.shift(); file; file = queue.shift()) {
      const result = await runFile(file, nomadVersion);
      times[file] = result.seconds;
      leftOut.push(...leftOutIn(result.output).map((name) => `${file}: ${name}`));
      total = addTallies(total, result);
      const verdict = result.failed > 0 ? "FAIL" : "ok  ";
      console.log(`${verdict} ${result.seconds.toFixed(1).padStart(6)} s  ${file} (${result.passed + result.failed})`);
      if (result.failed > 0) console.log(`${result.output.trimEnd().replace(/^/gm, "    ")}\n`);
    }
  }
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, work));
  await Bun.write(TIMES_FILE, JSON.stringify(times));
  if (leftOut.length > 0) console.log(`\nLeft out, because they need root:\n  ${leftOut.sort().join("\n  ")}`);
  return total;
}

/** Before a file has been timed: end-to-end files are the slow ones, and a long one is slower than a short one. */
function guessSeconds(file: string): number {
  return Bun.file(join(ROOT, file)).size / (file.startsWith("tests/unit/") ? 10_000 : 100);
}

async function runFile(file: string, nomadVersion: string): Promise<FileResult> {
  const started = performance.now();
  const scratch = mkdtempSync(join(tmpdir(), "hlx-run-"));
  const log = join(scratch, "log");
  // Output goes to a file, because a process that a test leaves running would hold a pipe open.
  const run = $({
    cwd: ROOT,
    env: { ...process.env, HLX_TEST_NOMAD: nomadVersion },
    detached: true,
    nothrow: true,
  })`exec ${process.execPath} --no-env-file test ${`./${file}`} </dev/null >${log} 2>&1`;

  // Only the file's own process group: zx's kill would also end the watchdogs that clean up after its clusters.
  const cleanUp = (): void => {
    killGroup(run.pid);
    rmSync(scratch, { recursive: true, force: true });
  };
  cleanUps.add(cleanUp);
  let hung = false;
  const timer = setTimeout(() => {
    hung = true;
    killGroup(run.pid);
  }, FILE_TIMEOUT_SECONDS * 1000);
  const { ok, exitCode, signal } = await run;
  clearTimeout(timer);
  let output = Bun.stripANSI(readFileSync(log, "utf8"));
  cleanUp();
  cleanUps.delete(cleanUp);

  const summary = readSummary(output);
  const tally = summary ?? { passed: 0, failed: 0, skipped: 0 };
  if ((!ok || !summary) && tally.failed === 0) {
    tally.failed = 1;
    output += hung ? `\nKilled after ${FILE_TIMEOUT_SECONDS} s.` : `\nEnded abnormally (${signal ?? exitCode}).`;
  }
  return { ...tally, output, seconds: (performance.now() - started) / 1000 };
}

/** Bun ends with lines such as " 3 pass" and " 0 fail", then "Ran 3 tests". A file that died has none. */
function readSummary(output: string): Tally | undefined {
  const lines = [...output.matchAll(/((?:^(?: \d+|snapshots:) .*\n)+)^Ran \d+ tests? across/gm)].at(-1)?.[1];
  if (!lines) return undefined;
  const count = (word: string): number => Number(new RegExp(`^ (\\d+) ${word}$`, "m").exec(lines)?.[1] ?? 0);
  return { passed: count("pass"), failed: count("fail"), skipped: count("skip") + count("todo") };
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // Nothing was left in it.
  }
}

// The files run in groups of their own, which Ctrl-C does not reach.
const cleanUps = new Set<() => void>();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.once(signal, () => {
    for (const cleanUp of cleanUps) cleanUp();
    process.kill(process.pid, signal);
  });
}
