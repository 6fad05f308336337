import { describe, expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { capability } from "../support/csi-volumes.ts";
import { folder } from "../support/folder.ts";
import { service } from "../support/jobs.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ client: atLeast("1.10") });
const FILE = "data.volume.hcl";
const DELETE = ["--yes", "--delete-volumes"];

const spec = (name: string, more = "") => `type = "host"\nname = "${name}"\n${more}\n`;
const made = (name: string, more = "") => spec(name, `plugin_id = "mkdir"\n${more}`);
const user = (name: string, volume: string) =>
  service(name, { group: `volume "data" {\ntype = "host"\nsource = "${volume}"\n}` });

async function volumesNamed(name: string) {
  const stubs = (await cluster.get("/v1/volumes?type=host")).filter(({ Name }) => Name === name);
  return Promise.all(stubs.map(({ ID }) => cluster.get(`/v1/volume/host/${ID}`)));
}

async function createByHand(Name: string) {
  return (await cluster.api("PUT", "/v1/volume/host/create", { Volume: { Name, PluginID: "mkdir" } })).Volume;
}

/** Puts a file in a volume, and returns its path. */
function fill({ HostPath }: { HostPath: string }) {
  writeFileSync(join(HostPath, "precious"), "");
  return join(HostPath, "precious");
}

test.if(!atLeast("1.10"))("before Nomad 1.10, a host volume is an error that names the version", async () => {
  const { code, output } = await project(cluster, { [FILE]: made("early") }).run(["apply", "--yes"]);
  expect(code).toBe(1);
  expect(output).toContain(`Dynamic host volumes need Nomad 1.10 or later; this cluster runs ${cluster.version}`);
});

describe.if(atLeast("1.10"))("dynamic host volumes", () => {
  test.concurrent("a volume comes before its job, outlives destroy, is adopted again and deleted on request", async () => {
    const app = project(cluster, { "app.nomad.hcl": user("app", "data"), [FILE]: made("data") });
    expect(await app.changes()).toEqual(["create host_volume/default/data", "create job/default/app"]);
    expect((await app.plan()).findings).toEqual([]);
    await app.apply();
    expect(await app.changes()).toEqual([]);
    expect(await app.changes("--full")).toEqual([]);
    const [volume] = await volumesNamed("data");
    const file = fill(volume);

    expect((await app.must(["destroy", "--yes"])).stdout).toContain("forget host_volume/default/data");
    expect(await app.changes()).toEqual(["adopt host_volume/default/data", "create job/default/app"]);
    await app.apply();
    expect(await volumesNamed("data")).toMatchObject([{ ID: volume.ID }]);
    expect(existsSync(file)).toBe(true);

    expect((await app.must(["destroy", ...DELETE])).stdout).toContain("DELETES ITS DATA");
    expect(await volumesNamed("data")).toEqual([]);
    expect(existsSync(file)).toBe(false);
  });

  test.concurrent("every field is sent as `nomad volume create` sends it, and none is a lasting diff", async () => {
    const more = `namespace = "default"
node_pool = "default"
capacity = "5MiB"
capacity_min = "1MiB"
capacity_max = "1GB"
${capability("single-node-multi-writer")}${capability("single-node-reader-only")}
parameters { mode = "0750" }
constraint {
  attribute = "\${attr.kernel.name}"
  value = "linux"
}
constraint {
  attribute = "\${attr.nomad.version}"
  version = ">= 1.10"
}`;
    const proxy = await startProxy(cluster);
    const app = project(proxy, { [FILE]: made("full", more) });
    proxy.fault = ({ path }) => (path.endsWith("/create") ? { status: 400, body: "only recorded" } : undefined);
    await cluster.nomad(["volume", "create", FILE], { cwd: app.dir, env: proxy.env });
    proxy.fault = undefined;
    await app.apply();
    const [theirs, ours] = proxy.requests
      .filter(({ path }) => path.endsWith("/create"))
      .map(({ body }) => Object.fromEntries(Object.entries(JSON.parse(body).Volume).filter(([, value]) => value)));
    expect(ours).toEqual(theirs ?? {});
    expect(await app.changes("--full")).toEqual([]);
    await proxy.stop();
  });

  test.concurrent("a volume with host_path is registered, and its folder is never deleted", async () => {
    const [node] = await cluster.get("/v1/nodes");
    const HostPath = folder().dir;
    const file = fill({ HostPath });
    const where = `node_id = "${node.ID}"\nhost_path = "${HostPath}"\n`;
    const app = project(cluster, { [FILE]: spec("disk", `${where}capacity = "1GiB"`) });
    expect((await app.apply()).stdout).toContain("Registers the existing folder");
    app.write(FILE, spec("disk", `${where}capacity = "2GiB"`));
    await app.apply();
    expect(await volumesNamed("disk")).toMatchObject([{ HostPath, CapacityBytes: 2 ** 31, State: "ready" }]);
    expect(await app.changes("--full")).toEqual([]);

    expect((await app.must(["destroy", ...DELETE])).stdout).not.toContain("DELETES ITS DATA");
    expect(await volumesNamed("disk")).toEqual([]);
    expect(existsSync(file)).toBe(true);
  });

  test.concurrent("an edit is made in place; while a job uses the volume it is neither edited nor deleted", async () => {
    const app = project(cluster, { [FILE]: made("edited") });
    await app.apply();
    const [volume] = await volumesNamed("edited");
    const file = fill(volume);
    await runJob(cluster, user("foreign", "edited"));
    await until(async () => (await runningAllocations(cluster, "foreign")).length > 0);

    app.write(FILE, made("edited", 'capacity_max = "1GiB"'));
    for (const command of ["apply", "destroy"]) {
      const { code, stdout } = await app.run([command, ...DELETE]);
      expect(code).toBe(1);
      expect(stdout).toMatch(/Cannot be done: .* job\/default\/foreign/);
    }
    await cluster.api("DELETE", "/v1/job/foreign");
    await until(async () => (await app.plan()).changes[0].refused === undefined);
    await app.apply();
    expect(await volumesNamed("edited")).toMatchObject([{ ID: volume.ID, RequestedCapacityMaxBytes: 2 ** 30 }]);

    app.write(FILE, made("edited", `capacity_max = "1GiB"\nnode_id = "${crypto.randomUUID()}"`));
    expect((await app.run(["apply", ...DELETE])).stdout).toContain("node_id of an existing volume cannot change");
    expect(existsSync(file)).toBe(true);
  });

  test.concurrent("a namesake of a volume that is gone is neither taken over unasked nor deleted", async () => {
    const app = project(cluster, { [FILE]: made("same") });
    await app.apply();
    await cluster.api("DELETE", `/v1/volume/host/${(await volumesNamed("same"))[0].ID}`);
    const namesake = await createByHand("same");
    const file = fill(namesake);

    const { code, output } = await app.run(["apply", "--yes"]);
    expect(code).toBe(1);
    expect(output).toContain(`set id = "${namesake.ID}"`);
    await app.must(["destroy", ...DELETE]);
    expect(existsSync(file)).toBe(true);
  });

  test.concurrent("a new name for the same ID does not delete the volume under its old name", async () => {
    const volume = await createByHand("old-name");
    const file = fill(volume);
    const app = project(cluster, { [FILE]: made("old-name", `id = "${volume.ID}"`) });
    await app.apply();
    app.remove(FILE);
    app.write("new.volume.hcl", made("new-name", `id = "${volume.ID}"`));
    const { stdout } = await app.run(["apply", ...DELETE, "--allow-mass-purge"]);
    expect(stdout).toContain("forget host_volume/default/old-name");
    expect(existsSync(file)).toBe(true);
  });

  test.concurrent("a lost reply makes no second volume, even for a spec with an ID from another cluster", async () => {
    const proxy = await startProxy(cluster);
    proxy.fault = ({ path }) => (path.endsWith("/create") ? "lose-reply" : undefined);
    const app = project(proxy, { [FILE]: made("once", `id = "${crypto.randomUUID()}"`) });
    await app.apply();
    expect(proxy.requests.filter(({ path }) => path.endsWith("/create"))).toHaveLength(1);
    expect(await app.changes("--full")).toEqual([]);
    await proxy.stop();
  });
});
