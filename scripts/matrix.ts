// Runs the end-to-end tests on each supported Nomad. Arguments pick versions and files: `npm run matrix -- 1.7.7 drift`.
import { messageOf } from "../lib/core/error.ts";
import { addTallies, findTestFiles, formatTally, prepare, runTestFiles, type Tally } from "./test.ts";

const VERSIONS: string[] = ["1.4.9", "1.7.7", "1.9.7", "1.11.3"];

function isVersion(argument: string): boolean {
  return /^\d+\.\d+\.\d+$/.test(argument);
}

async function main(args: string[]): Promise<Tally> {
  const versions = args.some(isVersion) ? [...new Set(args.filter(isVersion))] : VERSIONS;
  const filters = args.filter((argument) => !isVersion(argument));
  const files = findTestFiles(filters).filter((file) => file.startsWith("tests/e2e/"));
  if (files.length === 0) throw new Error(`No end-to-end test file matches ${filters.join(" or ")}`);

  await prepare(versions);
  const tallies = new Map<string, Tally>();
  for (const version of versions) tallies.set(version, await runTestFiles(files, version));
  console.log();
  for (const [version, tally] of tallies) console.log(`Nomad ${version.padEnd(7)} ${formatTally(tally)}`);
  return [...tallies.values()].reduce(addTallies);
}

const total = await main(Bun.argv.slice(2)).catch((error: unknown): Tally => {
  console.log(messageOf(error));
  return { passed: 0, failed: 1, skipped: 0 };
});
console.log(`\n${formatTally(total)}`);
process.exitCode = total.failed > 0 ? 1 : 0;
