// Needs root: Nomad's exec driver mounts the volumes.
import { beforeAll, expect, test } from "bun:test";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { calls, consumerJob } from "../support/csi.ts";
import {
  callsTo,
  csiVolume,
  dataOf,
  liveVolume,
  MANY_RUNS,
  runPlugin,
  type VolumeOptions,
} from "../support/csi-volumes.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ exec: true, serverConfig: MANY_RUNS });
const root = folder().dir;
const FILE = "data.volume.hcl";
/** Nomad expands volumes, and updates claimed ones, from this version on. */
const MERGES = atLeast("1.6.3");

beforeAll(
  () => Promise.all([runPlugin(cluster, { root }), runPlugin(cluster, { root, id: "fixed", cannotCreate: true })]),
  180_000,
);

const capacity = (min: string, max: string) => `capacity_min = "${min}"\ncapacity_max = "${max}"\n`;
const secret = (value: string) => `secrets {\n  password = "${value}"\n}\n`;
const flags = (...list: string[]) => `mount_options {\n  mount_flags = ${JSON.stringify(list)}\n}\n`;
const context = (server: string) => `context {\n  server = "${server}"\n}\n`;

/** A project with one volume, and a way to rewrite its spec. */
function withVolume(id: string, options: VolumeOptions = {}, files: Record<string, string> = {}) {
  const app = project(cluster, { [FILE]: csiVolume(id, options), ...files });
  return { ...app, edit: (edits: VolumeOptions) => app.write(FILE, csiVolume(id, { ...options, ...edits })) };
}

async function byHand(verb: string, { dir }: { dir: string }) {
  const result = await cluster.nomad(["volume", verb, FILE], { cwd: dir });
  expect(result.code, result.output).toBe(0);
}

/** The plan explains the refusal, apply fails, and the edit is still pending afterwards. */
async function expectRefused(app: ReturnType<typeof withVolume>, why: string) {
  const applied = await app.run(["apply", "--yes"]);
  expect(applied.code, applied.output).toBe(1);
  expect(applied.stdout).toContain("Cannot be done");
  const [change] = (await app.plan()).changes;
  expect(change).toMatchObject({ action: "update", refused: expect.stringContaining(why) });
}

test.concurrent("every field of a spec is sent as `nomad volume create` sends it", async () => {
  for (const source of ["snapshot_id", "clone_id"]) {
    const more = `namespace = "default"
${source} = "origin"
${capacity("1.5 GiB", "2,000mb")}${secret("s3cret-value")}${context("nas")}
mount_options {
  fs_type = "ext4"
  mount_flags = ["ro", "noatime"]
}
parameters {
  on = true
  size = 3
}
parameters {
  literal = "\${pvc.name}"
}
topology_request {
  required {
    topology { segments { rack = "a" } }
    topology { segments = { rack = "b", zone = "z" } }
  }
  preferred {
    topology { segments { rack = "a" } }
  }
}`;
    const proxy = await startProxy(cluster);
    proxy.fault = ({ path }) => (path.endsWith("/create") ? { status: 400, body: "only recorded" } : undefined);
    const modes = ["single-node-writer", "multi-node-reader-only"];
    const app = project(proxy, { [FILE]: csiVolume(source, { name: "another name", modes, more }) });
    await cluster.nomad(["volume", "create", FILE], { cwd: app.dir, env: proxy.env });
    await app.run(["apply", "--yes"]);
    const [theirs, ours] = proxy.requests
      .filter(({ path }) => path.endsWith("/create"))
      .map(({ body }) =>
        Object.entries(JSON.parse(body).Volumes[0]).filter(([key, value]) => value && key !== "ResourceExhausted"),
      )
      .map(Object.fromEntries);
    expect(Object.keys(theirs)).toHaveLength(13);
    expect(ours).toEqual(theirs);
    await proxy.stop();
  }
});

test.concurrent("a volume is created even if its spec has an external_id, and the plan says so", async () => {
  const app = withVolume("made", { more: `external_id = "ignored"\n${context("nas")}` });
  const { stdout } = await app.apply();
  expect(stdout).toContain('Creates it with CSI plugin "dirs".');
  expect(stdout).toContain("Creating ignores external_id and context");
  expect((await liveVolume(cluster, "made")).ExternalID).toBe("ext-made");
  expect(await app.plan("--full")).toMatchObject({ changes: [], findings: [] });

  app.edit({ more: context("other") });
  expect(await app.plan()).toMatchObject({ changes: [], findings: [{ code: "volume-mode" }] });
});

test.concurrent("a volume is registered where the plugin cannot create, and its context can be edited", async () => {
  const app = withVolume("found", { plugin: "fixed", more: `external_id = "disk-1"\n${context("one")}` });
  expect((await app.apply()).stdout).toContain('storage "disk-1", because CSI plugin "fixed" cannot create volumes');
  app.edit({ more: `external_id = "disk-1"\n${context("two")}` });
  await app.apply();
  expect(await liveVolume(cluster, "found")).toMatchObject({ ExternalID: "disk-1", Context: { server: "two" } });
  expect(await app.changes("--full")).toEqual([]);

  app.edit({ more: `external_id = "disk-2"\n${context("two")}` });
  await expectRefused(app, "cannot change the external_id");
  await app.must(["forget", "csi_volume/default/found"]);
  await expectRefused(app, "cannot change the external_id");
});

test.concurrent('mode = "register" registers with a plugin that could create', async () => {
  const config = { "hlx.hcl": 'resource "csi_volume/*/*" {\n  mode = "register"\n}\n' };
  const app = withVolume("told", { more: 'external_id = "disk-3"' }, config);
  expect((await app.apply()).stdout).toContain('storage "disk-3", because hlx.hcl says so');
  expect((await liveVolume(cluster, "told")).ExternalID).toBe("disk-3");
  expect(callsTo(root, "CreateVolume", "told")).toEqual([]);
});

test.concurrent("an adopted volume that may have been registered follows its file once hlx.hcl says so", async () => {
  const app = withVolume("unsure", { more: `external_id = "disk-4"\n${context("one")}` });
  await byHand("register", app);
  expect(await app.plan()).toMatchObject({ changes: [{ action: "adopt" }], findings: [{ code: "volume-mode" }] });
  app.edit({ more: `external_id = "disk-4"\n${context("two")}` });
  await app.apply();
  app.write("hlx.hcl", 'resource "csi_volume/default/unsure" {\n  mode = "register"\n}\n');
  await app.apply();
  expect((await liveVolume(cluster, "unsure")).Context).toEqual({ server: "two" });
});

test.concurrent("an existing volume is adopted without a write, and a claim on it is no diff", async () => {
  const app = withVolume("old", { more: capacity("1MiB", "2MiB") + secret("first-secret") + flags("noatime") });
  await byHand("create", app);
  const { ModifyIndex } = await liveVolume(cluster, "old");
  expect(await app.changes()).toEqual(["adopt csi_volume/default/old"]);
  await app.apply();
  expect((await liveVolume(cluster, "old")).ModifyIndex).toBe(ModifyIndex);

  app.write("app.nomad.hcl", consumerJob({ name: "old-user", volume: "old" }));
  await app.apply();
  expect(await app.changes()).toEqual([]);
  expect(await app.changes("--full")).toEqual([]);
});

test.concurrent("edits to secrets and mount flags reach the plugin, are never shown, and keep the context", async () => {
  const app = withVolume("hidden", { more: secret("first-secret") + flags("ro", "password=first-flag") });
  let { output } = await app.apply();
  for (const [field, more] of [
    ["secrets", secret("second-secret") + flags("ro", "password=first-flag")],
    ["mount_flags", secret("second-secret") + flags("noatime", "user=me,password=second-flag")],
  ]) {
    app.edit({ more });
    expect((await app.plan()).changes).toMatchObject([{ action: "update", diff: [{ path: [field] }] }]);
    output += (await app.apply()).output;
  }
  expect(await app.changes("--full")).toEqual([]);
  expect(output).not.toMatch(/(first|second)-(secret|flag)/);

  app.write("app.nomad.hcl", consumerJob({ name: "hidden-user", volume: "hidden" }));
  await app.apply();
  expect(callsTo(root, "NodePublishVolume", "hidden")[0]).toMatchObject({
    secrets: { password: "second-secret" },
    mountFlags: ["noatime", "user=me,password=second-flag"],
    context: { path: expect.stringContaining("ext-hidden") },
  });
});

test.concurrent("a higher capacity_min expands the volume, or is refused where Nomad cannot", async () => {
  const app = withVolume("grown", { more: capacity("1MiB", "8MiB") });
  await app.apply();
  app.edit({ more: capacity("4MiB", "8MiB") });
  if (!MERGES) return expectRefused(app, "needs Nomad 1.6.3");
  expect((await app.apply()).stdout).toContain("It grows from 1MiB");
  expect(callsTo(root, "ControllerExpandVolume", "grown")).toMatchObject([{ capacity: 4 * 2 ** 20 }]);
  expect(await app.changes("--full")).toEqual([]);
});

test.concurrent.if(MERGES)("a plugin that cannot expand is not asked to", async () => {
  const app = withVolume("rigid", { plugin: "fixed", more: capacity("1MiB", "8MiB") });
  await app.apply();
  // Nomad takes a registered volume to be empty, so it would expand for a new maximum too.
  app.edit({ more: capacity("1MiB", "9MiB") });
  await expectRefused(app, "cannot expand volumes");
});

test.concurrent("an edit that Nomad refuses is explained and stays pending; the volume is never replaced", async () => {
  const size = capacity("2MiB", "4MiB");
  const app = withVolume("kept", { more: size });
  await app.apply();
  const { ModifyIndex } = await liveVolume(cluster, "kept");
  const edits: [VolumeOptions, string][] = [
    [{ name: "renamed" }, "cannot change the name"],
    [{ plugin: "fixed" }, "cannot change the plugin_id"],
    [{ more: `${size}parameters { a = "b" }` }, "cannot change the parameters"],
    [{ more: `${size}snapshot_id = "s"` }, "cannot change the snapshot_id"],
    [{ more: `${size}topology_request { required { topology { segments { a = "b" } } } }` }, "topology_request"],
    [{ more: capacity("1MiB", "1MiB") }, "cannot shrink"],
  ];
  for (const [edit, why] of edits) {
    app.edit(edit);
    await expectRefused(app, why);
  }
  app.edit({});
  expect(await app.changes()).toEqual([]);
  expect((await liveVolume(cluster, "kept")).ModifyIndex).toBe(ModifyIndex);
});

test.concurrent("an edit that a claim rules out names the job, and is applied once that job is stopped", async () => {
  const app = withVolume("busy", {}, { "app.nomad.hcl": consumerJob({ name: "busy-user", volume: "busy" }) });
  await app.apply();
  app.edit({ modes: ["single-node-writer"] });
  await expectRefused(app, "while job/default/busy-user uses");
  app.edit({ more: flags("noatime") });
  await expectRefused(app, "while job/default/busy-user uses");

  await cluster.api("DELETE", "/v1/job/busy-user");
  const toldToStop = async () =>
    (await cluster.get("/v1/job/busy-user/allocations")).every(({ DesiredStatus }) => DesiredStatus === "stop");
  await until(toldToStop, "the job to be stopping");
  await app.apply();
  expect(callsTo(root, "NodePublishVolume", "busy").at(-1)?.mountFlags).toEqual(["noatime"]);
  expect(await app.changes()).toEqual([]);
});

test.concurrent.if(MERGES)("a claimed volume made by Nomad's CLI takes new secrets and grows", async () => {
  const consumer = { "app.nomad.hcl": consumerJob({ name: "live-user", volume: "live" }) };
  const app = withVolume("live", { more: capacity("1MiB", "8MiB") }, consumer);
  await byHand("create", app);
  await app.apply();
  app.edit({ more: capacity("2MiB", "8MiB") + secret("new-secret") });
  await app.apply();
  expect(callsTo(root, "ControllerExpandVolume", "live")).toMatchObject([{ secrets: { password: "new-secret" } }]);
  expect(await app.changes("--full")).toEqual([]);
});

test.concurrent("an unchanged encrypted spec needs no key, even once claimed, and its secrets are never shown", async () => {
  const keys = await keyHolder();
  const sealed = (password: string) =>
    keys.sops("v.hcl", csiVolume("sealed", { more: `${secret(password)}parameters { share = "private-share" }` }));
  const app = project(cluster, { [FILE]: await sealed("first-secret") });
  let { output } = await app.must(["apply", "--yes", "--verbose"], keys);

  app.write(FILE, await sealed("second-secret"));
  expect((await app.run(["apply", "--yes"])).code).toBe(1);
  output += (await app.must(["plan", "--format", "json"], keys)).output;
  output += (await app.must(["apply", "--yes"], keys)).output;

  app.write("app.nomad.hcl", consumerJob({ name: "sealed-user", volume: "sealed" }));
  await app.apply();
  expect(callsTo(root, "NodePublishVolume", "sealed")[0]?.secrets).toEqual({ password: "second-secret" });
  expect(await app.changes()).toEqual([]);
  await app.apply();
  for (const { Path } of await cluster.get(`/v1/vars?prefix=hlx/${app.name}`))
    output += JSON.stringify(await cluster.get(`/v1/var/${Path}`));
  expect(output).not.toMatch(/(first|second)-secret|private-share/);
});

test.concurrent("a per_alloc job comes after each of its volumes, and gets one for each allocation", async () => {
  const app = project(cluster, {
    "app.nomad.hcl": consumerJob({ name: "shards", volume: "shard", perAlloc: true, count: 2 }),
    "0.volume.hcl": csiVolume("shard[0]"),
    "1.volume.hcl": csiVolume("shard[1]"),
  });
  const { changes, findings } = await app.plan();
  expect(findings).toEqual([]);
  expect(changes.at(-1).depends_on).toEqual(["csi_volume/default/shard[0]", "csi_volume/default/shard[1]"]);
  await app.apply();
  for (const name of ["shard[0]", "shard[1]"]) expect(await until(() => dataOf(root, name))).toBe("hello\n");
  expect(calls(root).filter(({ volume }) => volume === "ext-shard")).toEqual([]);
});

test.concurrent("the printed policies cover a volume's life, and deleting its data needs a view of every namespace", async () => {
  const app = withVolume("narrow", {}, { "consumer.nomad": consumerJob({ volume: "narrow", name: "narrow" }) });
  const policy = async (command: string) => (await app.must(["token", "policy", command])).stdout;
  const as = async (rules: string) => ({ env: { NOMAD_TOKEN: await cluster.tokenFor(rules) } });
  const [planner, rules] = [await as(await policy("plan")), await policy("apply")];
  expect((await app.run(["plan", "--detailed-exitcode"], planner)).code).toBe(2);
  await app.must(["apply", "--yes"], await as(rules));
  await app.must(["plan", "--full", "--detailed-exitcode"], planner);

  const destroy = ["destroy", "--yes", "--delete-volumes"];
  const blind = await app.run(destroy, await as(rules.replace(/namespace "\*" \{[^}]*\}/, "")));
  expect(blind).toMatchObject({ code: 1, stderr: expect.stringContaining("every namespace") });
  expect(dataOf(root, "narrow")).toContain("hello");
  await app.must(destroy, await as(rules));
  expect(dataOf(root, "narrow")).toBeUndefined();
});
