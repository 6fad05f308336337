import { beforeAll, expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { early } from "../../lib/core/concurrency.ts";
import { secretsOf } from "../support/acl.ts";
import { atLeast, useCluster } from "../support/cluster.ts";
import { externalIdOf, volumeDir } from "../support/csi.ts";
import { callsTo, csiVolume, MANY_RUNS, runPlugin } from "../support/csi-volumes.ts";
import { ALL_OBJECTS, addStandingMethods, DESTROY, type Estate, estate, SUBMIT } from "../support/estate.ts";
import { everyCase, isWrite, pointNamer, through } from "../support/fault-points.ts";
import { folder } from "../support/folder.ts";
import { commitAll } from "../support/git.ts";
import { variable } from "../support/jobs.ts";
import { optional } from "../support/proxy.ts";

const cluster = useCluster({ client: true, serverConfig: MANY_RUNS });
const root = folder().dir;
let plugin: Promise<void>;
beforeAll(async () => {
  // It takes Nomad 20 s to accept a plugin, which the tests before the volumes' put to use.
  plugin = early(runPlugin(cluster, { root }));
  await addStandingMethods(cluster);
});

type Moment = "before" | "after";
type Sequel = (app: Estate) => Promise<void>;

interface Scenario {
  /** A project, brought to where the run begins. */
  prepare(): Promise<Estate>;
  args(app: Estate): string[];
  /** A write that the proxy refuses, so that the run fails. */
  refused?: RegExp;
  /**
   * What happens next. With one write at a time, a kill before a write leaves what a kill after the previous one
   * does, so each of these meets every state although it follows only one of the two moments.
   */
  sequels: Record<string, [Moment, Sequel]>;
  /** Writes that the run must be seen to make, so that the enumeration cannot quietly shrink. */
  covers: RegExp[];
}

/** Runs the scenario's command, and kills it at `point`. Returns the writes that it began. */
function runUntil(app: Estate, { args, refused }: Scenario, point?: string, moment?: Moment) {
  return through(cluster, undefined, async (proxy) => {
    const [nameOf, writes] = [pointNamer(app.name), [] as string[]];
    const run = app.spawn([...args(app), "--parallelism", "1"], { cluster: proxy });
    const kill = async () => {
      run.kill("SIGKILL");
      await run.done;
    };
    proxy.fault = optional(async (request) => {
      if (!isWrite(request) || request.query.has("lock-renew")) return;
      if (refused?.test(request.path)) return { status: 400, body: "refused" };
      writes.push(nameOf(request));
      if (writes.at(-1) !== point) return;
      return moment === "after" ? { after: kill } : kill().then(() => "drop" as const);
    });
    const { code, output } = await run.done;
    expect(code, output).toBe(point && writes.includes(point) ? 137 : Number(refused !== undefined));
    return writes;
  });
}

async function killAtEveryWrite(scenario: Scenario, width?: number) {
  const { prepare, sequels, covers } = scenario;
  const sample = await prepare();
  const points = await runUntil(sample, scenario);
  for (const pattern of covers) expect(points.join("\n")).toMatch(pattern);
  await sample.must(DESTROY);

  const cases = points.flatMap((point) =>
    Object.entries(sequels).map(([title, [moment, sequel]]): [string, () => Promise<void>] => [
      `killed ${moment} ${point}, then ${title}`,
      async () => {
        const app = await prepare();
        const writes = await runUntil(app, scenario, point, moment);
        // A timer saves the ledger and renews the lock, so a slow run does both more often than a quick one.
        if (!/(shard\/0|lock) #[2-9]/.test(point)) expect(writes).toContain(point);
        await sequel(app);
      },
    ]),
  );
  await everyCase(cases, width);
  console.log(`${cases.length} kills at ${points.length} writes`);
}

async function applied(app = estate(cluster)) {
  await app.must(SUBMIT);
  return app;
}

const converges =
  (expected = ALL_OBJECTS): Sequel =>
  async (app) => {
    await app.must(SUBMIT);
    await app.expectSettled(expected);
    await app.expectDestroyed();
  };

const destroys: Sequel = (app) => app.expectDestroyed();

function removeFiles(app: Estate) {
  for (const file of ["job.nomad.hcl", "token.hcl", ...(atLeast("1.5") ? ["rule.hcl"] : [])]) app.remove(file);
  return app;
}

const REMAINING = ALL_OBJECTS.filter((line) => !/job|token|binding_rule/.test(line));
const losesFiles: Sequel = (app) => converges(REMAINING)(removeFiles(app));

const reverts: Sequel = (app) => {
  app.revise(1);
  return converges()(app);
};

const LEDGER = [/lock-acquire/, /shard\/0 #1/, /DELETE .*\/lock/];
const KINDS = [/job\/NAME/, /NAME\/settings/, /NAME\/token/, /namespace/, /acl\/policy/, /acl\/role/, /acl\/token/];

test("a first apply can be killed at any write", () =>
  killAtEveryWrite({
    prepare: async () => estate(cluster),
    args: () => SUBMIT,
    covers: [...LEDGER, ...KINDS],
    sequels: {
      apply: ["before", converges()],
      destroy: ["after", destroys],
      "files are removed": ["after", losesFiles],
    },
  }));

test("an apply that changes every object can be killed at any write", () =>
  killAtEveryWrite({
    async prepare() {
      const app = await applied();
      app.revise();
      return app;
    },
    args: () => SUBMIT,
    covers: [...LEDGER, ...KINDS],
    sequels: { apply: ["before", converges()], destroy: ["after", destroys], "the edit is undone": ["after", reverts] },
  }));

test("an apply that purges can be killed at any write", () =>
  killAtEveryWrite({
    prepare: async () => removeFiles(await applied()),
    args: () => SUBMIT,
    covers: [...LEDGER, /purge=true/, /DELETE \/v1\/acl\/token/],
    sequels: { apply: ["after", converges(REMAINING)] },
  }));

test("a destroy can be killed at any write", () =>
  killAtEveryWrite({
    prepare: applied,
    args: () => DESTROY,
    covers: [...LEDGER, ...KINDS, /purge=true/, /DELETE .*\/head/],
    sequels: { apply: ["before", converges()], destroy: ["after", destroys] },
  }));

test("a token rotation can be killed at any write", () =>
  killAtEveryWrite({
    prepare: applied,
    args: ({ name }) => ["token", "rotate", name],
    covers: [...LEDGER, /POST \/v1\/acl\/token/, /NAME\/token/, /DELETE \/v1\/acl\/token/],
    sequels: {
      apply: [
        "before",
        async (app) => {
          const { Items } = await cluster.get(`/v1/var/${app.name}/token`);
          expect(await secretsOf(cluster, app.name), "the delivered token still works").toContain(Items.token);
          await converges()(app);
        },
      ],
      destroy: ["after", destroys],
    },
  }));

/** A second sequel to every kill of a rollback and of an undo takes minutes. */
const TRIES_ALL = process.env.HLX_TEST_FAULTS === "all";
const ROLLBACK = ["rollback", "--yes", "--detach", "--to", "1"];

const rollsBack: Sequel = async (app) => {
  await app.must(ROLLBACK);
  // The folder still has the second revision, which this must not bring back.
  await app.must(["reconcile", "--detach"]);
  app.revise(1);
  await app.expectSettled(ALL_OBJECTS);
};

async function revised() {
  const app = estate(cluster);
  await commitAll(app.dir);
  await applied(app);
  app.revise();
  return app;
}

test("a rollback can be killed at any write", () =>
  killAtEveryWrite({
    prepare: async () => applied(await revised()),
    args: () => ROLLBACK,
    covers: [...LEDGER, ...KINDS, /release\/3 #2/, /holds/],
    sequels: { "rollback again": ["after", rollsBack], ...(TRIES_ALL && { apply: ["before", converges()] }) },
  }));

test("an atomic apply that fails can be killed at any write, before or while it undoes", () =>
  killAtEveryWrite({
    async prepare() {
      const app = await revised();
      app.write("last.nv.hcl", variable(`${app.name}/last`, { a: "1" }));
      app.write("hlx.hcl", `resource "variable/default/${app.name}/last" {\n  depends_on = ["*"]\n}\n`);
      return app;
    },
    args: () => [...SUBMIT, "--atomic"],
    refused: /\/last$/,
    covers: [...LEDGER, /job\/NAME #2/, /NAME\/settings #2/, /acl\/policy\/NAME #2/, /holds/],
    sequels: {
      apply: ["after", converges([...ALL_OBJECTS, "variable NAME/last"].sort())],
      ...(TRIES_ALL && { rollback: ["before", rollsBackIfReleased] }),
    },
  }));

async function rollsBackIfReleased(app: Estate) {
  for (const file of ["last.nv.hcl", "hlx.hcl"]) app.remove(file);
  await ((await cluster.get(`/v1/var/hlx/${app.name}/release/2`)) ? rollsBack(app) : reverts(app));
}

const VOLUMES = ["csi_volume", ...(atLeast("1.10") ? ["host_volume"] : [])];

async function withVolumes() {
  await plugin;
  return estate(cluster, (name) => ({
    "csi.volume.hcl": csiVolume(name),
    ...(atLeast("1.10") && { "host.volume.hcl": `type = "host"\nname = "${name}"\nplugin_id = "mkdir"\n` }),
  }));
}

/** The folders behind the project's volumes, as far as they exist. */
async function storageOf({ name }: Estate): Promise<string[]> {
  const stubs = atLeast("1.10") ? await cluster.get("/v1/volumes?type=host") : [];
  const hosts = stubs.filter(({ Name }) => Name === name).map(({ ID }) => cluster.get(`/v1/volume/host/${ID}`));
  const paths = (await Promise.all(hosts)).map(({ HostPath }) => HostPath);
  return [volumeDir(root, externalIdOf(name)), ...paths].filter((dir) => existsSync(dir));
}

async function fill(app: Estate) {
  for (const dir of await storageOf(app)) writeFileSync(join(dir, "precious"), "");
}

const filled = async (app: Estate) => (await storageOf(app)).filter((dir) => existsSync(join(dir, "precious")));

const deletesVolumes: Sequel = async (app) => {
  const storage = await storageOf(app);
  await app.expectDestroyed("--delete-volumes");
  expect(storage.filter((dir) => existsSync(dir))).toEqual([]);
};

const keepsData =
  (least: number): Sequel =>
  async (app) => {
    const before = await filled(app);
    expect(before.length).toBeGreaterThanOrEqual(least);
    await app.must(SUBMIT);
    await app.expectSettled(VOLUMES);
    expect(await filled(app)).toEqual(before);
    expect(callsTo(root, "DeleteVolume", app.name)).toEqual([]);
    await deletesVolumes(app);
  };

async function withData() {
  const app = await applied(await withVolumes());
  await fill(app);
  return app;
}

// These mostly wait for host volumes to become ready, so many run at once.
test.concurrent("creating volumes can be killed at any write", () =>
  killAtEveryWrite(
    {
      prepare: withVolumes,
      args: () => SUBMIT,
      covers: [...LEDGER, /csi\/NAME\/create/, ...(atLeast("1.10") ? [/host\/create/] : [])],
      sequels: {
        apply: ["before", (app) => fill(app).then(() => keepsData(0)(app))],
        destroy: ["after", deletesVolumes],
      },
    },
    12,
  ));

test.concurrent("a destroy that is killed at any write loses no volume's data", () =>
  killAtEveryWrite(
    {
      prepare: withData,
      args: () => DESTROY,
      covers: [...LEDGER, /DELETE \/v1\/volume\/csi\/NAME #/],
      sequels: { apply: ["after", keepsData(VOLUMES.length)] },
    },
    12,
  ));

test.concurrent("deleting volumes can be killed at any write", () =>
  killAtEveryWrite(
    {
      prepare: withData,
      args: () => [...DESTROY, "--delete-volumes"],
      covers: [...LEDGER, /csi\/NAME\/delete/],
      sequels: { destroy: ["after", deletesVolumes] },
    },
    12,
  ));
