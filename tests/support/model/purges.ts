// An episode with jobs that really run and fail, a git history, old and partial checkouts, and suspensions.
// It predicts no plan. After each run it looks at what has vanished, and asks whether that was safe and meant.
import { expect } from "bun:test";
import { join } from "node:path";
import type { Cluster } from "../cluster.ts";
import { folder } from "../folder.ts";
import { commitAll, git } from "../git.ts";
import { service, variable } from "../jobs.ts";
import { project, runningAllocations } from "../project.ts";
import { seeded } from "../seeded.ts";
import { reportFailure } from "./seeds.ts";

const ROUNDS = 7;

/** A service and its variable, each with a file in the app's own folder. */
interface App {
  dir: string;
  /** Undefined while the app has no job file. */
  job?: string;
  hasVariable: boolean;
  reads: boolean;
  fails: boolean;
  isCanary: boolean;
  release: number;
}

type World = ReturnType<typeof makeWorld>;

function makeWorld(cluster: Cluster, seed: number) {
  const prefix = `p${seed}-`;
  const below = seeded(seed);
  const app = (dir: string): App => {
    return { dir, job: `${prefix}${dir}`, hasVariable: true, reads: true, fails: false, isCanary: false, release: 0 };
  };
  return {
    cluster,
    prefix,
    below,
    pick: <T>(from: T[]): T => from[below(from.length)],
    work: project(cluster, { "hlx.hcl": `name = "${prefix}project"\n` }),
    apps: ["a", "b", "c"].map(app),
    /** For a job that was renamed while it served: the app whose job must be healthy before it goes. */
    renamed: new Map<string, App>(),
    suspended: new Set<string>(),
    /** The commits that a whole run has applied, oldest first. */
    applied: [] as string[],
    log: [] as string[],
  };
}

const pathOf = ({ prefix }: World, { dir }: App) => `${prefix}vars/${dir}`;

function writeApp(world: World, app: App) {
  const { work } = world;
  work.write(`${app.dir}/README`, "");
  work.remove(app.dir);
  work.write(`${app.dir}/README`, "");
  if (app.hasVariable) work.write(`${app.dir}/settings.nv.hcl`, variable(pathOf(world, app), { a: "1" }));
  if (!app.job) return;
  const data = JSON.stringify(`{{ with nomadVar "${pathOf(world, app)}" }}{{ .a }}{{ end }}`);
  const text = service(app.job, {
    script: app.fails ? "exit 1" : "exec sleep 3600",
    env: { RELEASE: String(app.release) },
    update: { canary: app.isCanary ? 1 : 0 },
    task: app.reads ? `template {\ndestination = "local/a"\nchange_mode = "noop"\ndata = ${data}\n}` : undefined,
  });
  work.write(`${app.dir}/${app.job}.nomad.hcl`, text);
}

/** Each changes one app's files, and says how. A job never starts to read a variable that has no file. */
const EDITS: ((world: World, app: App) => Promise<string>)[] = [
  async (world, app) => {
    Object.assign(app, {
      reads: false,
      hasVariable: false,
      fails: world.below(2) === 0,
      isCanary: world.below(2) === 0,
    });
    app.release++;
    return "drop its variable";
  },
  async (world, app) => {
    if (app.job && (await isServing(world, app.job))) world.renamed.set(app.job, app);
    app.release++;
    Object.assign(app, { job: `${world.prefix}${app.dir}${app.release}`, fails: world.below(3) > 0 });
    app.reads &&= app.hasVariable;
    return "rename its job";
  },
  async (_world, app) => {
    // A new version that reads a purged variable would wait for it, so only an app that is settled is left reading.
    if (app.fails || app.isCanary) app.reads = false;
    app.hasVariable = false;
    return "delete its variable's file";
  },
  async (world, app) => {
    for (const [job, owner] of world.renamed) if (owner === app) world.renamed.delete(job);
    Object.assign(app, { job: undefined, hasVariable: false });
    return "delete its files";
  },
  async (world, app) => {
    app.release++;
    Object.assign(app, { hasVariable: true, reads: true, fails: false, isCanary: false });
    app.job ??= `${world.prefix}${app.dir}${app.release}`;
    return "make it whole and sound";
  },
];

async function isServing({ cluster }: World, job: string) {
  const deployment = await cluster.get(`/v1/job/${job}/deployment`);
  return deployment?.Status === "successful" && (await runningAllocations(cluster, job)).length > 0;
}

/** Each live object's address, with a stamp that changes when it is written. */
async function readLive({ cluster, prefix }: World) {
  const jobs = await cluster.get(`/v1/jobs?prefix=${prefix}`);
  const variables = await cluster.get(`/v1/vars?prefix=${prefix}`);
  return new Map<string, number>([
    ...jobs.filter(({ Stop }) => !Stop).map(({ ID, JobModifyIndex }) => [`job/default/${ID}`, JobModifyIndex]),
    ...variables.map(({ Path, ModifyIndex }) => [`variable/default/${Path}`, ModifyIndex]),
  ]);
}

function declaredIn(world: World) {
  return world.apps.flatMap((app) => [
    ...(app.job ? [`job/default/${app.job}`] : []),
    ...(app.hasVariable ? [`variable/default/${pathOf(world, app)}`] : []),
  ]);
}

/** The specs of the episode's jobs, and of every version that still has a running allocation. */
async function specsInUse({ cluster, prefix }: World): Promise<string> {
  const specs = [];
  for (const { ID, Stop } of await cluster.get(`/v1/jobs?prefix=${prefix}`)) {
    if (Stop) continue;
    specs.push(await cluster.get(`/v1/job/${ID}`));
    for (const { ID: allocation, DesiredStatus, ClientStatus } of await cluster.get(`/v1/job/${ID}/allocations`)) {
      const isRunning = DesiredStatus === "run" && ClientStatus === "running";
      if (isRunning) specs.push((await cluster.get(`/v1/allocation/${allocation}`)).Job);
    }
  }
  return JSON.stringify(specs);
}

/** Runs hlx, and holds what vanished to the invariant. Returns the exit code, and whether anything was written. */
async function run(world: World, args: string[], cwd = world.work.dir) {
  world.log.push(`hlx ${args.join(" ")}${cwd === world.work.dir ? "" : " (in the other checkout)"}`);
  const before = await readLive(world);
  const { code, output } = await world.work.run([...args, "--allow-mass-purge", "--timeout", "30s"], { cwd });
  expect(output).not.toContain("Unexpected failure");
  const after = await readLive(world);
  const inUse = await specsInUse(world);

  for (const address of [...before.keys()].filter((each) => !after.has(each))) {
    const name = address.split("/").slice(2).join("/");
    const context = `${address} was purged:\n${output}`;
    expect(declaredIn(world), context).not.toContain(address);
    if (args[0] === "reconcile") expect([...world.suspended], context).not.toContain(address);
    if (address.startsWith("variable/")) expect(inUse.includes(name), `in use, ${context}`).toBe(false);
    const successor = world.renamed.get(name)?.job;
    if (successor) expect(await isServing(world, successor), `${successor} is not serving, and ${context}`).toBe(true);
  }
  return { code, output, wrote: !Bun.deepEquals(before, after) };
}

async function cloneAt(world: World, commit: string) {
  const dir = join(folder().dir, "clone");
  await git(world.work.dir, "clone", "--quiet", "--no-checkout", world.work.dir, dir);
  await git(dir, "checkout", "--quiet", commit);
  return dir;
}

const RUNS: ((world: World) => Promise<unknown>)[] = [
  (world) => run(world, ["apply", "--yes"]),
  (world) => run(world, ["apply", "--yes", "--detach"]),
  (world) => run(world, ["apply", "--yes", "--keep-going", "--target", "variable/*"]),
  (world) => run(world, ["reconcile"]),
  async function partialCheckout(world) {
    const dir = await cloneAt(world, "HEAD");
    const [kept, ...leftOut] = world.apps;
    await git(dir, "sparse-checkout", "set", kept.dir);
    const { code, wrote } = await run(world, world.pick([["reconcile"], ["apply", "--yes"]]), dir);
    if (leftOut.some(({ job, hasVariable }) => job || hasVariable)) expect([code, wrote]).toEqual([1, false]);
  },
];

/** A checkout from before the last commit that changed the cluster may repair drift, and there is none. */
async function reconcileOldCheckout(world: World) {
  const commit = world.pick(world.applied.slice(0, -1));
  if (!commit) return;
  const { wrote, output } = await run(world, ["reconcile", "--detach"], await cloneAt(world, commit));
  expect(wrote, output).toBe(false);
}

async function toggleSuspension(world: World) {
  const { job } = world.pick(world.apps);
  if (world.suspended.size > 0) {
    await world.work.must(["resume"]);
    world.suspended.clear();
    world.log.push("hlx resume");
  } else if (job && (await readLive(world)).has(`job/default/${job}`)) {
    await world.work.must(["suspend", `job/default/${job}`]);
    world.suspended.add(`job/default/${job}`);
    world.log.push(`hlx suspend job/default/${job}`);
  }
}

async function commit(world: World) {
  for (const app of world.apps) writeApp(world, app);
  return commitAll(world.work.dir);
}

async function play(world: World) {
  const { cluster, prefix, work, apps } = world;
  const Rules = `namespace "default" { variables { path "${prefix}*" { capabilities = ["read"] } } }`;
  const grant = async ({ job }: App) => {
    const JobACL = { Namespace: "default", JobID: job };
    if (job) await cluster.api("POST", `/v1/acl/policy/${job}`, { Name: job, Rules, JobACL });
  };
  await Promise.all(apps.map(grant));
  world.applied.push(await commit(world));
  await work.apply();

  for (let round = 0; round < ROUNDS; round++) {
    if (world.below(3) === 0) await toggleSuspension(world);
    const app = world.pick(apps);
    world.log.push(`${await world.pick(EDITS)(world, app)}: ${JSON.stringify(app)}`);
    await grant(app);
    const head = await commit(world);
    const before = await readLive(world);
    await world.pick(RUNS)(world);
    // A hold must outlast the run that caused it.
    await run(world, ["reconcile"]);
    if (!Bun.deepEquals(before, await readLive(world))) world.applied.push(head);
    if (world.below(2) === 0) await reconcileOldCheckout(world);
  }

  // Every hold ends with its reason.
  world.log.push("mend every app, and resume");
  for (const app of apps) Object.assign(app, { fails: false, isCanary: false, reads: app.hasVariable, release: 99 });
  await commit(world);
  await work.must(["resume"]);
  world.suspended.clear();
  const { code, output } = await run(world, ["reconcile"]);
  expect(code, output).toBe(0);
  expect([...(await readLive(world)).keys()].sort()).toEqual(declaredIn(world).sort());
  await work.must(["destroy", "--yes"]);
}

/** Returns the number of steps. */
export async function playPurgeEpisode(cluster: Cluster, seed: number) {
  const world = makeWorld(cluster, seed);
  try {
    await play(world);
    return world.log.length;
  } catch (error) {
    reportFailure(seed, world.log);
    throw error;
  }
}
