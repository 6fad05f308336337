// Runs hlx, and holds each run to the design's promises.
import { expect } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { itemsAt, ledgerPaths } from "../acl.ts";
import { folder } from "../folder.ts";
import { MARKER } from "./files.ts";
import { readLive } from "./live.ts";
import { type Expected, type Live, predict, type RunOptions, stateOf } from "./model.ts";
import type { World } from "./world.ts";

const APPLY = ["apply", "--yes", "--detach", "--allow-mass-purge"];
const ASKS_ONLY = /^\/v1\/(jobs\/parse|validate\/job|job\/[^/]+\/plan)$/;

export async function hlx(world: World, args: string[], code = 0) {
  world.proxy.reset();
  const result = await world.app.run(args, { env: world.keys.env });
  world.printed.push(result.output);
  if (result.code !== code) throw new Error(`hlx ${args.join(" ")} exited with ${result.code}:\n${result.output}`);
  return result;
}

function expectNoWrites({ proxy }: World) {
  const writes = proxy.requests.filter(({ method, path }) => method !== "GET" && !ASKS_ONLY.test(path));
  expect(
    writes.map(({ method, url }) => `${method} ${url}`),
    "requests that write",
  ).toEqual([]);
}

const linesOf = (changes: Expected[]) =>
  changes.map(({ action, address, refused }) => `${action} ${address}${refused ? " (refused)" : ""}`).sort();

function flagsOf({ target, noPurge, deleteVolumes }: RunOptions) {
  return [
    ...(target ? ["--target", target] : []),
    ...(noPurge ? ["--no-purge"] : []),
    ...(deleteVolumes ? ["--delete-volumes"] : []),
  ];
}

export async function checkPlan(world: World, options: RunOptions, more: string[] = []) {
  const { changes } = (await hlx(world, ["plan", "--format", "json", ...flagsOf(options), ...more])).json();
  expectNoWrites(world);
  expect(linesOf(changes), `plan ${more.join(" ")}`).toEqual(linesOf(predict(world.model, options).changes));
}

/** The cluster is as predicted, and nothing was written but what the plan showed: no adopted or foreign object. */
export async function checkCluster(world: World, { changes, after }: ReturnType<typeof predict>) {
  const before = world.model.live;
  const live = await readLive(world);
  const states = (all: Map<string, Live>) => Object.fromEntries([...all].map(([key, each]) => [key, stateOf(each)]));
  // A protected delivery outlives nothing that it needs, but a forgotten one can.
  for (const each of after.live.values())
    if (each.kind === "delivery" && !after.live.has(each.refers[0])) each.value = "stale";
  expect(states(live), "the cluster").toEqual(states(after.live));
  const written = [...new Set([...before.keys(), ...live.keys()])].filter(
    (key) => before.get(key)?.stamp !== live.get(key)?.stamp,
  );
  const shown = changes.filter(({ action, refused }) => !refused && action !== "adopt" && action !== "forget");
  expect(written.sort(), "the objects written").toEqual(shown.map(({ address }) => address).sort());
  Object.assign(world.model, { owned: after.owned, live });
}

/** Volumes keep their data and secrets stay secret, after any step. */
export async function checkSafety(world: World) {
  const { cluster, data, secrets } = world;
  for (const dir of data) expect(existsSync(join(dir, "precious")), `the data in ${dir}`).toBe(true);
  for (const { dir, secret } of world.model.live.values()) {
    if (secret) secrets.add(secret);
    if (!dir || data.has(dir)) continue;
    writeFileSync(join(dir, "precious"), "");
    data.add(dir);
  }
  if (world.printed.length === 0) return;
  const texts = world.printed.splice(0);
  for (const path of await ledgerPaths(cluster, world.app.name)) {
    const items = await itemsAt(cluster, path);
    texts.push(JSON.stringify(items));
    if (items.data) texts.push(Buffer.from(Bun.gunzipSync(Buffer.from(items.data, "base64"))).toString());
  }
  for (const secret of [MARKER, ...secrets])
    expect(
      texts.filter((text) => text.includes(secret)),
      "leaks",
    ).toEqual([]);
}

async function carryOut(world: World, args: string[], options: RunOptions) {
  const expected = predict(world.model, options);
  await hlx(world, args, expected.held.length > 0 || expected.changes.some(({ refused }) => refused) ? 1 : 0);
  await checkCluster(world, expected);
}

/** After a whole apply the model predicts an empty plan, but for purges that were refused. */
async function converge(world: World, args: string[], options: RunOptions = {}, planFlags: string[] = []) {
  world.log.push(`hlx ${args.join(" ")}`);
  await checkPlan(world, options, planFlags);
  await carryOut(world, args, options);
  await checkPlan(world, {});
  await checkPlan(world, {}, ["--full"]);
}

export const apply = (world: World, options: RunOptions = {}) =>
  converge(world, [...APPLY, ...flagsOf(options)], options);

const target = (world: World) => apply(world, { target: world.pick([...world.model.declared.keys()]) });
const noPurge = (world: World) => apply(world, { noPurge: true });
const reconcile = (world: World) => converge(world, ["reconcile", "--detach", "--allow-mass-purge"]);

async function plan(world: World) {
  world.log.push("hlx plan");
  await checkPlan(world, {});
  await hlx(world, ["plan", "--format", "markdown", "--full"]);
  expectNoWrites(world);
}

async function savedPlan(world: World) {
  const out = folder();
  const file = join(out.dir, "saved");
  await converge(world, [...APPLY, "--plan", file], {}, ["--out", file]);
  world.printed.push(out.read("saved"));
}

async function forget(world: World) {
  const address = world.pick([...world.model.owned.keys()]);
  if (!address) return;
  world.log.push(`hlx forget ${address}`);
  await hlx(world, ["forget", address]);
  world.model.owned.delete(address);
  await checkCluster(world, { changes: [], after: world.model });
  await checkPlan(world, {});
}

/** A file that does not load stops the whole run, however much else is pending. */
async function breakAndMend(world: World) {
  const file = world.pick(
    [...world.files].filter(([address, { cipher }]) => !cipher && world.model.owned.has(address)),
  )?.[1];
  if (!file) return;
  world.log.push(`break ${file.path}, apply and mend it`);
  const text = world.app.read(file.path);
  world.app.write(file.path, `${text}\nbroken = {\n`);
  expect((await hlx(world, APPLY, 1)).output).toContain(file.path);
  expectNoWrites(world);
  world.app.write(file.path, text);
}

export async function destroy(world: World, deleteVolumes = false) {
  const options = { destroy: true, deleteVolumes };
  const args = ["destroy", "--yes", ...flagsOf(options)];
  world.log.push(`hlx ${args.join(" ")}`);
  const before = world.model.live;
  await carryOut(world, args, options);
  for (const { address, dir } of deleteVolumes ? before.values() : []) {
    if (!dir || world.model.live.has(address)) continue;
    expect(existsSync(dir), `the folder of ${address}`).toBe(false);
    world.data.delete(dir);
  }
  await checkPlan(world, {});
}

export const RUNS: ((world: World) => Promise<void>)[] = [
  ...[apply, apply, apply, apply, target, target, noPurge, reconcile, reconcile, savedPlan, savedPlan],
  ...[plan, forget, forget, breakAndMend, breakAndMend, destroy],
];
