// Needs root: Nomad's exec driver mounts the volumes.
import { expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { calls, consumerJob, controllerJob, monolithJob, nodeJob } from "../support/csi.ts";
import { callsTo, csiVolume, dataOf, liveVolume } from "../support/csi-volumes.ts";
import { folder } from "../support/folder.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ exec: true });

test.concurrent("one apply brings up plugin, volume and consumer; destroy reverses it and keeps the data", async () => {
  const root = folder().dir;
  const proxy = await startProxy(cluster);
  const home = project(proxy, {
    "a-proxy.nomad.hcl": consumerJob({ name: "proxy", type: "system", volume: "certs" }),
    "b-certs.volume.hcl": csiVolume("certs"),
    "controller.nomad.hcl": controllerJob({ root }),
    "node.nomad.hcl": nodeJob({ root }),
  });
  expect(await home.changes()).toEqual([
    "create job/default/dirs-controller",
    "create job/default/dirs-node",
    "create csi_volume/default/certs",
    "create job/default/proxy",
  ]);
  expect((await home.plan()).findings).toEqual([]);
  await home.apply();
  expect(await until(() => dataOf(root, "certs"))).toBe("hello\n");
  expect(await home.changes()).toEqual([]);
  expect(await home.changes("--full")).toEqual([]);

  proxy.reset();
  const destroyed = await home.must(["destroy", "--yes"]);
  expect(destroyed.stdout).toContain("Its data stays");
  const removed = proxy.requests
    .filter(({ method, path }) => method === "DELETE" && /^\/v1\/(job|volume)\//.test(path))
    .map(({ path }) => path.replace(/dirs-\w+/, "PLUGIN"));
  expect(removed.filter((path, at) => path !== removed[at - 1])).toEqual([
    "/v1/job/proxy",
    "/v1/volume/csi/certs",
    "/v1/job/PLUGIN",
  ]);
  expect(await liveVolume(cluster, "certs")).toBeUndefined();
  expect(await cluster.get("/v1/job/dirs-node")).toBeUndefined();
  expect(dataOf(root, "certs")).toBe("hello\n");

  // Without waiting for health, the volume must still wait for its plugin.
  await home.submit();
  await until(() => dataOf(root, "certs") === "hello\nhello\n", "the new consumer to add to the old file");
  const log = calls(root).map(({ method, error }) => error ?? method);
  // Nomad may unpublish more than once.
  expect(log.filter((method, at) => method !== log[at - 1] || method === "CreateVolume")).toEqual([
    "CreateVolume",
    "NodePublishVolume",
    "NodeUnpublishVolume",
    "CreateVolume",
    "NodePublishVolume",
  ]);
  await proxy.stop();
});

test.concurrent("a new volume waits for the new version of a plugin that is being upgraded", async () => {
  const [old, upgraded] = [folder().dir, folder().dir];
  const home = project(cluster, {
    "plugin.nomad.hcl": monolithJob({ root: old, id: "mono" }),
    "first.volume.hcl": csiVolume("first", { plugin: "mono" }),
  });
  await home.submit();
  expect(callsTo(old, "CreateVolume", "first")).toHaveLength(1);

  home.write("plugin.nomad.hcl", monolithJob({ root: upgraded, id: "mono" }));
  home.write("second.volume.hcl", csiVolume("second", { plugin: "mono" }));
  await home.submit();
  expect(callsTo(old, "CreateVolume", "second")).toEqual([]);
  expect(callsTo(upgraded, "CreateVolume", "second")).toHaveLength(1);

  await home.must(["destroy", "--yes", "--delete-volumes"]);
  expect(callsTo(upgraded, "DeleteVolume", "second")).toHaveLength(1);
  expect(await cluster.get("/v1/job/mono-monolith")).toBeUndefined();
});

test.concurrent("a plugin of another project is awaited, and is not purged while it has volumes", async () => {
  const root = folder().dir;
  const plugin = project(cluster, {
    "controller.nomad.hcl": controllerJob({ root, id: "shared" }),
    "node.nomad.hcl": nodeJob({ root, id: "shared" }),
  });
  const app = project(cluster, { "data.volume.hcl": csiVolume("awaited", { plugin: "shared" }) });
  await runJob(cluster, consumerJob({ name: "blocked", type: "system", volume: "awaited", text: "woken" }));
  await plugin.submit();
  await app.apply();
  expect(callsTo(root, "CreateVolume", "awaited")).toHaveLength(1);
  expect(await until(() => dataOf(root, "awaited"), "the blocked job to be woken")).toBe("woken\n");

  const refused = await plugin.run(["destroy", "--yes"]);
  expect(refused.code).toBe(1);
  expect(refused.output).toContain('It runs CSI plugin "shared", which still serves csi_volume/default/awaited');
  expect(await runningAllocations(cluster, "shared-controller")).toHaveLength(1);
  expect(await runningAllocations(cluster, "shared-node")).toHaveLength(1);
});

test.concurrent("with a plugin that has no controller, a volume is registered and can be mounted", async () => {
  const root = folder().dir;
  const home = project(cluster, {
    "node.nomad.hcl": nodeJob({ root, id: "bare", nodeOnly: true }),
    "share.volume.hcl": csiVolume("share", { plugin: "bare", more: 'external_id = "ext-nas"' }),
    "app.nomad.hcl": consumerJob({ name: "sharer", volume: "share" }),
  });
  expect((await home.apply()).stdout).toContain('Registers the existing storage "ext-nas"');
  expect(await until(() => dataOf(root, "nas"))).toBe("hello\n");
  expect(await home.changes("--full")).toEqual([]);
});
