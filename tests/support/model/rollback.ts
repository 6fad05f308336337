// A release and its rollback, as one step of an episode.
import { commitAll } from "../git.ts";
import { FOLDER_CHANGES } from "./changes.ts";
import { predict } from "./model.ts";
import { apply, checkCluster, checkPlan, hlx } from "./runs.ts";
import type { World } from "./world.ts";

async function latestRelease(world: World): Promise<number | undefined> {
  const { runs } = (await hlx(world, ["history", "--format", "json"])).json();
  return runs.find(({ release }) => release !== null)?.release;
}

/** Returns whether it got as far as a rollback. */
export async function releaseAndRollBack(world: World): Promise<boolean> {
  const { model } = world;
  await commitAll(world.app.dir);
  await apply(world);
  const target = await latestRelease(world);
  const declaredThen = new Map(model.declared);
  // No commit has the file of an object that is only kept, so the model cannot say what it would return to.
  if ([...model.owned.keys()].some((address) => !declaredThen.has(address))) return false;

  const [liveThen, ownedThen] = [new Set(model.live.keys()), new Set(model.owned.keys())];
  for (let left = 2 + world.below(4); left > 0; left--) {
    const step = await world.pick(FOLDER_CHANGES)?.(world);
    if (step) world.log.push(step);
  }
  await commitAll(world.app.dir);
  await apply(world);
  if (target === undefined || (await latestRelease(world)) === target) return false;

  const adopted = [...model.declared].filter(([address]) => liveThen.has(address) && !ownedThen.has(address));
  const expected = predict({ ...model, declared: new Map([...declaredThen, ...adopted]) });
  if (expected.held.length > 0 || expected.changes.some(({ refused }) => refused)) return false;
  world.log.push(`hlx rollback --to ${target}, reconcile and resume`);
  await hlx(world, ["rollback", "--yes", "--detach", "--to", String(target)]);
  await checkCluster(world, expected);

  // The folder still has the release, which reconcile must not bring back.
  await hlx(world, ["reconcile", "--detach", "--allow-mass-purge"]);
  await checkCluster(world, { changes: [], after: model });
  await hlx(world, ["resume"]);
  await checkPlan(world, {});
  return true;
}
