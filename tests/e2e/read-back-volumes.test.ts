// Needs root: Nomad's exec driver mounts the volumes.
import { expect, test } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { csiVolume, runPlugin } from "../support/csi-volumes.ts";
import { folder } from "../support/folder.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ exec: true });

async function expectLostEditToFail(address: string, before: string, after: string) {
  const proxy = await startProxy(cluster);
  const app = project(proxy, { "data.volume.hcl": before });
  await app.apply();
  app.write("data.volume.hcl", after);

  // Nomad's reply is an echo of the request, near enough.
  proxy.fault = ({ method, path, body }) =>
    method === "PUT" && path.startsWith("/v1/volume/") ? { status: 200, body } : undefined;
  const lost = await app.run(["apply", "--yes"]);
  expect(lost.code, lost.output).toBe(1);
  expect(lost.output).toContain(`Nomad accepted the write to ${address}, but`);

  proxy.reset();
  expect(await app.changes()).toEqual([`update ${address}`]);
  await app.apply();
  expect(await app.changes("--full")).toEqual([]);
  await proxy.stop();
}

test("an edit to a CSI volume that is acknowledged but not stored fails, and the next run mends it", async () => {
  await runPlugin(cluster, { root: folder().dir });
  const modes = ["multi-node-multi-writer", "single-node-writer"];
  await expectLostEditToFail("csi_volume/default/lost", csiVolume("lost"), csiVolume("lost", { modes }));
}, 180_000);

test.skipIf(!atLeast("1.10"))("so does an edit to a host volume", async () => {
  const spec = (mode: string) =>
    `type = "host"\nname = "lost"\nplugin_id = "mkdir"\nparameters {\nmode = "${mode}"\n}\n`;
  await expectLostEditToFail("host_volume/default/lost", spec("0700"), spec("0750"));
});
