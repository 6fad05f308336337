// Runs the model tests on one seed after another, and watches the memory of `reconcile --watch` meanwhile:
// `npm run soak -- --seed 7 --minutes 30 [--only model|watch]`.
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { messageOf } from "../lib/core/error.ts";
import { DEFAULT_NOMAD_VERSION, findNomad } from "../lib/sandbox/find.ts";
import { DEFAULT_OUTFILE, ROOT } from "./build.ts";
import { prepare } from "./test.ts";
import { MIN_MINUTES, watchLevelsOff } from "./watch-memory.ts";

const MODEL_TESTS = ["./tests/e2e/model.test.ts", "./tests/e2e/model-purges.test.ts"];

async function main(args: string[]): Promise<number> {
  const { values } = parseArgs({
    args,
    options: { seed: { type: "string" }, minutes: { type: "string" }, only: { type: "string" } },
  });
  const { seed = String(randomInt(1e9)), minutes = "10", only } = values;
  if (!/^\d{1,10}$/.test(seed)) throw new Error("--seed takes a whole number of up to 10 digits.");
  if (!/^\d{1,4}(\.\d+)?$/.test(minutes)) throw new Error("--minutes takes a number below 10000. 0 runs one seed.");
  if (only !== undefined && only !== "model" && only !== "watch") throw new Error("--only takes model or watch.");
  const canJudgeMemory = Number(minutes) >= MIN_MINUTES;
  if (only === "watch" && !canJudgeMemory) throw new Error(`Judging memory takes --minutes ${MIN_MINUTES} or more.`);

  const version = process.env.HLX_TEST_NOMAD || DEFAULT_NOMAD_VERSION;
  await prepare([version]);
  console.log(`Soaking from seed ${seed} for ${minutes} minutes with Nomad ${version}`);
  const runs = (only === "watch" ? [] : MODEL_TESTS).map(
    (file) =>
      Bun.spawn([process.execPath, "--no-env-file", "test", file], {
        cwd: ROOT,
        env: { ...process.env, HLX_SOAK_SEED: seed, HLX_SOAK_MINUTES: minutes },
        stdio: ["ignore", "inherit", "inherit"],
      }).exited,
  );
  if (only !== "model" && canJudgeMemory) {
    const programs = { hlx: DEFAULT_OUTFILE, nomad: await findNomad({ version, onProgress: console.log }) };
    runs.push(watchLevelsOff(programs, Number(minutes)).then((levelsOff) => (levelsOff ? 0 : 1)));
  }
  return Math.max(...(await Promise.all(runs)));
}

process.exitCode = await main(Bun.argv.slice(2)).catch((error: unknown): number => {
  console.error(messageOf(error));
  return 1;
});
