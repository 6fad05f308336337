import { test } from "bun:test";

/** scripts/soak.ts sets these. */
const SOAK_SEED = process.env.HLX_SOAK_SEED;
const SOAK_MS = Number(process.env.HLX_SOAK_MINUTES ?? 0) * 60_000;

/** Tests a claim on fixed seeds, or in a soak on one seed after another. `play` returns how many steps it took. */
export function testSeeds(claim: string, seeds: number[], play: (seed: number) => Promise<number>, define = test) {
  if (SOAK_SEED === undefined) {
    define.each(seeds)(`${claim} through the random steps of seed %d`, async (seed) => void (await play(seed)));
    return;
  }
  const soak = async () => {
    const deadline = Date.now() + SOAK_MS;
    let seed = Number(SOAK_SEED);
    let steps = 0;
    do {
      steps += await play(seed);
      console.log(`Seeds ${SOAK_SEED} to ${seed++} passed: ${steps} steps`);
    } while (Date.now() < deadline);
  };
  test(`${claim} through one seed after another`, soak, SOAK_MS + 600_000);
}

/** Prints an episode's steps so far, for the report of its failure. */
export function reportFailure(seed: number, log: string[]) {
  const steps = log.map((step, at) => `${String(at + 1).padStart(4)}  ${step}`).join("\n");
  console.error(`Seed ${seed} failed. To repeat it: npm run soak -- --seed ${seed} --minutes 0\n${steps}`);
}
