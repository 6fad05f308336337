import { add, FOLDER_CHANGES, OUTSIDE_CHANGES, protect } from "./changes.ts";
import { releaseAndRollBack } from "./rollback.ts";
import { apply, checkSafety, destroy, RUNS } from "./runs.ts";
import { reportFailure } from "./seeds.ts";
import { makeWorld, type Stage, type World } from "./world.ts";

/** The same for every episode, so that its seed alone repeats it. */
const STEPS = 60;

/** Takes a project from an object of each kind, through random steps, to its end. Returns the number of steps. */
export async function playEpisode(stage: Stage, seed: number) {
  const world = makeWorld(stage, seed);
  try {
    await play(world);
    return world.log.length;
  } catch (error) {
    reportFailure(seed, world.log);
    throw error;
  }
}

async function play(world: World) {
  const note = (step: string | undefined) => step && world.log.push(step);
  for (const kind of world.kinds) note(await add(world, kind));
  // Not every try gets as far as a rollback, and every episode must have one.
  for (let tries = 1; !(await releaseAndRollBack(world)); tries++) {
    if (tries === 5) throw new Error("Five releases in a row could not be rolled back.");
  }
  note(await protect(world));
  for (let step = 0; step < STEPS; step++) {
    const roll = world.below(10);
    if (roll < 3) await world.pick([...RUNS, releaseAndRollBack, releaseAndRollBack])?.(world);
    else note(await world.pick(roll < 7 ? FOLDER_CHANGES : OUTSIDE_CHANGES)?.(world));
    await checkSafety(world);
  }
  await apply(world);
  await checkSafety(world);

  for (const address of world.model.owned.keys()) world.model.protect.set(address, false);
  world.writeConfig();
  note("set protect = false for all");
  for (const run of [() => destroy(world), () => apply(world), () => destroy(world, true)]) {
    await run();
    await checkSafety(world);
  }
}
