// Runs every test file, or those whose paths contain one of the arguments: `npm test -- volume unit/hcl`.
import { messageOf } from "../lib/core/error.ts";
import { DEFAULT_NOMAD_VERSION, findNomad } from "../lib/sandbox/find.ts";
import { build } from "./build.ts";
import { addTallies, findTestFiles, formatTally, runTestFiles, type Tally } from "./test-runner.ts";
import { goTool, installTools } from "./tools.ts";

export { addTallies, findTestFiles, formatTally, runTestFiles, type Tally };

/** A full run repeats these files on the oldest supported Nomad. */
const CORE_FILES: string[] = ["lifecycle", "job-fields", "inputs", "tokens", "formats"].map(
  (name) => `tests/e2e/${name}.test.ts`,
);
const OLDEST_NOMAD = "1.4.9";

/** Builds hlx and installs what the tests need, so that no test's clock runs during a download. */
export async function prepare(nomadVersions: string[]): Promise<void> {
  await build();
  await installTools();
  await goTool();
  for (const version of nomadVersions) await findNomad({ version, onProgress: console.log });
}

async function main(filters: string[]): Promise<Tally> {
  const files = findTestFiles(filters);
  if (files.length === 0) throw new Error(`No test file matches ${filters.join(" or ")}`);
  const version = process.env.HLX_TEST_NOMAD || DEFAULT_NOMAD_VERSION;
  const full = filters.length === 0 && !process.env.HLX_TEST_NOMAD;

  if (!files.every((file) => file.startsWith("tests/unit/"))) await prepare(full ? [version, OLDEST_NOMAD] : [version]);
  const tally = await runTestFiles(files, version);
  return full ? addTallies(tally, await runTestFiles(CORE_FILES, OLDEST_NOMAD)) : tally;
}

if (import.meta.main) {
  const tally = await main(Bun.argv.slice(2)).catch((error: unknown): Tally => {
    console.log(messageOf(error));
    return { passed: 0, failed: 1, skipped: 0 };
  });
  console.log(`\n${formatTally(tally)}`);
  process.exitCode = tally.failed > 0 ? 1 : 0;
}
