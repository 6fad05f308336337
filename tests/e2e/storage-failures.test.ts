// Needs root: Nomad's exec driver mounts the volumes.
import { beforeAll, expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { consumerJob, failPublish } from "../support/csi.ts";
import { callsTo, csiVolume, dataOf, liveVolume, MANY_RUNS, runPlugin } from "../support/csi-volumes.ts";
import { folder } from "../support/folder.ts";
import { namespace } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ exec: true, serverConfig: MANY_RUNS });
const root = folder().dir;
const FILE = "data.volume.hcl";
const DELETE = ["--yes", "--delete-volumes"];

beforeAll(() => runPlugin(cluster, { root }), 180_000);

/** Has a job that hlx does not know claim a volume and write to it. */
async function claim(job: string, volume: string, name = volume) {
  await runJob(cluster, consumerJob({ name: job, volume }));
  await until(() => dataOf(root, name), `${job} to write`);
}

function expectIntact(name: string) {
  expect(callsTo(root, "DeleteVolume", name)).toEqual([]);
  expect(dataOf(root, name)).toBe("hello\n");
}

test.concurrent("--delete-volumes marks the loss in the plan, and deletes only after the consumer has gone", async () => {
  const app = project(cluster, {
    [FILE]: csiVolume("doomed"),
    "app.nomad.hcl": consumerJob({ name: "doomed-user", volume: "doomed" }),
  });
  await app.apply();
  await until(() => dataOf(root, "doomed"));

  app.remove(FILE);
  const refused = await app.run(["apply", ...DELETE]);
  expect(refused.code).toBe(1);
  expect(refused.output).toContain("still claimed by job/default/doomed-user");
  expectIntact("doomed");

  const { stdout } = await app.must(["destroy", ...DELETE]);
  expect(stdout).toContain("DELETES ITS DATA");
  expect(stdout).toContain("This deletes the data of csi_volume/default/doomed, for good.");
  expect(dataOf(root, "doomed")).toBeUndefined();
  const [unpublished] = callsTo(root, "NodeUnpublishVolume", "doomed");
  expect(callsTo(root, "DeleteVolume", "doomed").map(({ time }) => time > (unpublished?.time ?? time))).toEqual([true]);
});

test.concurrent("a volume that a foreign job claims is neither deleted nor deregistered", async () => {
  const app = project(cluster, { [FILE]: csiVolume("lent") });
  await app.apply();
  await claim("borrower", "lent");
  for (const flags of [DELETE, ["--yes"]]) {
    const { code, stdout } = await app.run(["destroy", ...flags]);
    expect(code).toBe(1);
    expect(stdout).toContain("Cannot be done: The volume is still claimed by job/default/borrower");
  }
  expectIntact("lent");
});

test.concurrent("a read-only claim protects the data too", async () => {
  const modes = ["multi-node-reader-only"];
  const app = project(cluster, { [FILE]: csiVolume("read", { modes }) });
  await app.apply();
  const reader = consumerJob({ name: "reader", volume: "read", accessMode: modes[0], file: "../alloc/out" });
  await runJob(cluster, reader.replace("per_alloc ", "read_only = true\nper_alloc "));
  await until(async () => Object.keys((await liveVolume(cluster, "read")).ReadAllocs ?? {}).length > 0);
  const { code, stdout } = await app.run(["destroy", ...DELETE]);
  expect(code).toBe(1);
  expect(stdout).toContain("still claimed by job/default/reader");
  expect(callsTo(root, "DeleteVolume", "read")).toEqual([]);
});

test.concurrent("a claim made between the plan and the delete saves the data", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy, { [FILE]: csiVolume("raced") });
  await app.apply();
  let claimed: Promise<void> | undefined;
  // The first write takes the lock, after the plan is made.
  proxy.fault = ({ method }) =>
    method === "PUT" ? { before: () => (claimed ??= claim("racer", "raced")) } : undefined;
  const { code, stdout, stderr } = await app.run(["destroy", ...DELETE]);
  expect(stdout).not.toContain("Cannot be done");
  expect(code).toBe(1);
  expect(stderr).toContain("still claimed by job/default/racer");
  expectIntact("raced");
  await proxy.stop();
});

test.concurrent("a volume that gets a new ID or namespace keeps its storage under --delete-volumes", async () => {
  const app = project(cluster, { [FILE]: csiVolume("before", { name: "moved" }), "x.namespace.hcl": namespace("x") });
  await app.apply();
  await claim("mover", "before", "moved");
  await cluster.api("DELETE", "/v1/job/mover");
  await until(async () => Object.keys((await liveVolume(cluster, "before")).WriteAllocs ?? {}).length === 0);

  app.write(FILE, csiVolume("after", { name: "moved", more: 'namespace = "x"' }));
  const { stdout } = await app.apply("--delete-volumes");
  expect(stdout).not.toContain("DELETES ITS DATA");
  expect(stdout).toContain("csi_volume/x/after");
  expect(await liveVolume(cluster, "before")).toBeUndefined();
  expect((await liveVolume(cluster, "after", "x")).ExternalID).toBe("ext-moved");
  expectIntact("moved");
});

test.concurrent("storage is not deleted from under a job that claims it through another volume", async () => {
  const app = project(cluster, {
    "a.volume.hcl": csiVolume("twin-a", { name: "twin" }),
    "b.volume.hcl": csiVolume("twin-b", { name: "twin" }),
  });
  await app.apply();
  await claim("twin-user", "twin-b", "twin");
  const { code, stdout } = await app.run(["destroy", ...DELETE]);
  expect(code).toBe(1);
  expect(stdout).toContain("still claimed by job/default/twin-user");
  expectIntact("twin");
});

test.concurrent("storage that gains a second volume between the plan and the delete is kept", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy, { [FILE]: csiVolume("single") });
  const other = project(cluster, { [FILE]: csiVolume("late", { name: "single" }) });
  await app.apply();
  let made: Promise<unknown> | undefined;
  proxy.fault = ({ method }) => (method === "PUT" ? { before: () => (made ??= other.apply()) } : undefined);
  const { code, stderr } = await app.run(["destroy", ...DELETE]);
  expect(code).toBe(1);
  expect(stderr).toContain("csi_volume/default/late");
  expect(callsTo(root, "DeleteVolume", "single")).toEqual([]);
  await proxy.stop();
});

test.concurrent("a create whose reply is lost is not sent again", async () => {
  const proxy = await startProxy(cluster);
  proxy.fault = ({ path }) => (path.endsWith("/create") ? "lose-reply" : undefined);
  const app = project(proxy, { [FILE]: csiVolume("lost") });
  await app.apply();
  expect(proxy.requests.filter(({ path }) => path.endsWith("/create"))).toHaveLength(1);
  expect(await app.changes("--full")).toEqual([]);
  await proxy.stop();
});

test.concurrent("a second writer to a single-writer volume is told that its claims are exhausted", async () => {
  const accessMode = "single-node-writer";
  const app = project(cluster, { [FILE]: csiVolume("solo", { modes: [accessMode] }) });
  await app.apply();
  await runJob(cluster, consumerJob({ name: "first-writer", volume: "solo", accessMode }));
  await until(() => dataOf(root, "solo"));
  app.write("app.nomad.hcl", consumerJob({ name: "second-writer", volume: "solo", accessMode }));
  const { code, stderr } = await app.run(["apply", "--yes"]);
  expect(code).toBe(1);
  expect(stderr).toContain("exhausted its available writer claims");
  expect(stderr).toContain("Another allocation holds the volume's only write claim");
});

const MOUNT = `mount failed: exit status 32
Mounting command: mount
Mounting arguments: -t nfs -o timeo=600,password=flag-secret nas:/export /local/csi/per-alloc/x
Output: `;

const FAILURES = [
  ["denied", "mount.nfs: access denied by server while mounting nas:/export", "does not export", "exportfs -ra"],
  ["statd", "mount.nfs: rpc.statd is not running but is required for remote locking.", "needs rpc.statd", "nolock"],
  ["name", "mount.nfs: Failed to resolve server nas: Name or service not known", "cannot resolve", "IP address"],
  ["slow", "mount.nfs: Connection timed out", "cannot reach", "2049"],
  ["refused", "mount.nfs: Connection refused", "cannot reach", "2049"],
  [
    "export",
    "mounting nas:/export failed, reason given by server: No such file or directory",
    "no such export",
    "showmount",
  ],
  ["helper", "bad option; you might need a /sbin/mount.<type> helper program.", "no mount.nfs", "nfs-common"],
  ["binary", "fork/exec /sbin/mount.nfs: no such file or directory", "no mount.nfs", "nfs-common"],
  ["claims", "volume max claims reached", "claims are exhausted", "multi-node"],
  ["silent", "(none)", "mount command failed", "by hand"],
];

test.concurrent.each(FAILURES)(
  "a failed mount (%s) ends the apply with the node, the plugin's words, the cause and the fix",
  async (name, words, cause, fix) => {
    failPublish(root, MOUNT + words, `ext-${name}`);
    const app = project(cluster, {
      [FILE]: csiVolume(name, { more: 'mount_options { mount_flags = ["timeo=600", "password=flag-secret"] }' }),
      "app.nomad.hcl": consumerJob({ name, volume: name, type: name === "denied" ? "system" : "service" }),
    });
    const { code, stderr, output } = await app.run(["apply", "--yes"]);
    const ended = Date.now();
    const [node] = await cluster.get("/v1/nodes");
    expect(code).toBe(1);
    for (const text of [`could not be mounted on node ${node.Name}`, words, cause, fix]) expect(stderr).toContain(text);
    expect(output).not.toContain("flag-secret");
    // Nomad itself would keep the deployment running for ten minutes.
    expect(ended - (callsTo(root, "NodePublishVolume", name)[0]?.time ?? 0)).toBeLessThan(60_000);
  },
);

test.concurrent.each(["system", "service"] as const)(
  "a %s job starts at the next apply once its mount works",
  async (type) => {
    const name = `mended-${type}`;
    failPublish(root, `${MOUNT}mount.nfs: Connection refused`, `ext-${name}`);
    const app = project(cluster, {
      [FILE]: csiVolume(name),
      "app.nomad.hcl": consumerJob({ name, volume: name, type }),
    });
    expect((await app.run(["apply", "--yes"])).code).toBe(1);
    const list = (what: string) => cluster.get(`/v1/job/${name}/${what}`);
    const hasGivenUp = async () =>
      type === "service"
        ? (await list("allocations")).every(({ DesiredTransition }) => DesiredTransition.Reschedule)
        : (await list("deployments")).every(({ Status }) => Status === "failed") &&
          (await list("evaluations")).every(({ Status }) => Status !== "pending") &&
          (await list("allocations")).every(({ ClientStatus }) => ClientStatus === "failed");
    await until(hasGivenUp, "Nomad to take in the failure");

    failPublish(root, undefined, `ext-${name}`);
    await app.apply();
    expect(await until(() => dataOf(root, name))).toBe("hello\n");
  },
);
