import { expect, test } from "bun:test";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { batch, dependsOn, namespace, nodePool, periodic, service, system, variable } from "../support/jobs.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";

const cluster = useCluster({ client: true });

test.concurrent("a folder is created, updated, repaired, pruned and destroyed, with an empty plan after each", async () => {
  const web = (release: string) =>
    service("web", {
      namespace: "shop",
      env: { RELEASE: release },
      template: '{{ with nomadVar "nomad/jobs/web" }}{{ .greeting }}{{ end }}',
    });
  const shop = project(cluster, {
    "shop.namespace.hcl": namespace("shop", "The shop"),
    "web.nv.hcl": variable("nomad/jobs/web", { greeting: "hello there" }, "shop"),
    "web.nomad.hcl": web("1"),
    "agent.nomad.hcl": system("agent", { namespace: "shop" }),
    "report.nomad.hcl": periodic("report", { namespace: "shop" }),
  });
  const applied = async () => {
    await shop.apply();
    expect(await shop.changes()).toEqual([]);
    expect(await shop.changes("--full")).toEqual([]);
    return runningAllocations(cluster, "web", "shop");
  };

  expect(await shop.changes()).toEqual([
    "create namespace/shop",
    "create variable/shop/nomad/jobs/web",
    "create job/shop/agent",
    "create job/shop/report",
    "create job/shop/web",
  ]);
  const [first] = await applied();
  expect(await cluster.get(`/v1/client/fs/cat/${first}?namespace=shop&path=app/local/config`)).toBe("hello there\n");

  shop.write("web.nomad.hcl", web("2"));
  expect((await shop.plan()).changes).toMatchObject([
    { address: "job/shop/web", action: "update", restarts: ['Restarts 1 allocation of group "main".'] },
  ]);
  const second = await applied();
  expect(second).toHaveLength(1);
  expect(second).not.toContain(first);

  await cluster.api("DELETE", "/v1/job/web?namespace=shop");
  await cluster.api("POST", "/v1/namespace/shop", { Name: "shop", Description: "edited" });
  expect(await shop.changes()).toEqual(["update namespace/shop (drift)", "update job/shop/web (drift)"]);
  expect(await applied()).toHaveLength(1);

  shop.remove("agent.nomad.hcl");
  expect(await shop.changes()).toEqual(["purge job/shop/agent"]);
  await applied();
  expect(await cluster.get("/v1/job/agent?namespace=shop")).toBeUndefined();

  const { stderr } = await shop.must(["destroy", "--yes"]);
  expect(stderr).toMatch(/job\/shop\/web purged[\s\S]*jobs\/web purged[\s\S]*namespace\/shop purged/);
  expect(await cluster.get("/v1/namespace/shop")).toBeUndefined();
  expect(await cluster.get(`/v1/vars?prefix=hlx/${shop.name}/`)).toEqual([]);
  expect((await shop.must(["destroy", "--yes"])).stdout).toContain("Nothing to destroy");
});

test.concurrent("taking over a running job restarts nothing and leaves no mark on it", async () => {
  await runJob(cluster, service("legacy"));
  await until(async () => (await cluster.get("/v1/job/legacy")).Stable, "the job to be stable");
  const before = [await cluster.get("/v1/job/legacy"), await runningAllocations(cluster, "legacy")];
  const taken = project(cluster, { "legacy.nomad.hcl": service("legacy") });
  expect(await taken.changes()).toEqual(["adopt job/default/legacy"]);
  await taken.apply();
  expect([await cluster.get("/v1/job/legacy"), await runningAllocations(cluster, "legacy")]).toEqual(before);
  expect(await taken.changes()).toEqual([]);
});

test.concurrent("a job starts only once the job that it depends on has finished", async () => {
  const ordered = project(cluster, { "hlx.hcl": dependsOn("api", "migrate") });
  ordered.write("migrate.nomad.hcl", batch("migrate", { script: `sleep 1; touch ${ordered.dir}/migrated` }));
  ordered.write("api.nomad.hcl", service("api", { script: `test -e ${ordered.dir}/migrated && exec sleep 3600` }));
  await ordered.apply();
  expect(await runningAllocations(cluster, "api")).toHaveLength(1);
});

test.concurrent("a failure holds back only its dependants, and the next run finishes once it is mended", async () => {
  const mixed = project(cluster, {
    "hlx.hcl": dependsOn("front", "db"),
    "db.nomad.hcl": service("db", { script: "echo cannot open the $((40 + 2))nd table >&2; exit 7" }),
    "front.nomad.hcl": periodic("front"),
    "other.nomad.hcl": periodic("other"),
  });
  const { code, stderr } = await mixed.run(["apply", "--yes"]);
  expect(stderr).toContain("cannot open the 42nd table");
  expect(stderr).toContain("job/default/front held back: job/default/db failed");
  expect(code).toBe(1);
  expect(await cluster.get("/v1/job/front")).toBeUndefined();
  expect(await cluster.get("/v1/job/other")).toBeDefined();

  mixed.write("db.nomad.hcl", service("db"));
  await mixed.apply();
  expect(await mixed.plan()).toMatchObject({ changes: [], unsettled: [], unchanged: 3 });
});

test.concurrent("a second run is refused while one holds the lock, and takes over once that one is killed", async () => {
  const slow = project(cluster, { "hlx.hcl": dependsOn("later", "gate"), "later.nomad.hcl": periodic("later") });
  slow.write("gate.nomad.hcl", batch("gate", { script: `until test -e ${slow.dir}/open; do sleep 0.2; done` }));
  const holder = slow.spawn(["apply", "--yes"]);
  await until(() => cluster.get("/v1/job/gate"), "the first job");

  const blocked = await slow.run(["apply", "--yes"]);
  expect(blocked.stderr).toContain(`(hlx apply, pid ${holder.pid},`);
  expect(blocked.code).toBe(3);

  holder.kill("SIGKILL");
  await holder.done;
  slow.write("open", "");
  await slow.apply("--lock-timeout", "0s");
  expect(await cluster.get("/v1/job/gate/allocations")).toMatchObject([{ ClientStatus: "complete" }]);
  expect(await slow.plan()).toMatchObject({ changes: [], unsettled: [], unchanged: 2 });
});

test.concurrent("a namespace that a job needs is implied, and outlives the project", async () => {
  const implied = project(cluster, { "cron.nomad.hcl": periodic("cron", { namespace: "implied" }) });
  expect(await implied.changes()).toEqual(["create namespace/implied", "create job/implied/cron"]);
  await implied.apply();
  await implied.must(["destroy", "--yes"]);
  expect(await cluster.get("/v1/job/cron?namespace=implied")).toBeUndefined();
  expect(await cluster.get("/v1/namespace/implied")).toBeDefined();
});

test.if(atLeast("1.6"))("a node pool is made before its jobs, repaired, and purged after them", async () => {
  const pooled = project(cluster, {
    "edge.hcl": nodePool("edge", "Edge nodes"),
    "probe.nomad.hcl": periodic("probe", { pool: "edge" }),
  });
  expect(await pooled.changes()).toEqual(["create node_pool/edge", "create job/default/probe"]);
  await pooled.apply();
  expect(await pooled.changes("--full")).toEqual([]);
  await cluster.api("POST", "/v1/node/pool/edge", { Name: "edge", Description: "edited" });
  expect(await pooled.changes()).toEqual(["update node_pool/edge (drift)"]);
  await pooled.apply();
  expect((await cluster.get("/v1/node/pool/edge")).Description).toBe("Edge nodes");
  await pooled.must(["destroy", "--yes"]);
  expect(await cluster.get("/v1/node/pool/edge")).toBeUndefined();
});

test.if(!atLeast("1.6"))("a node pool on a Nomad without them names the version that it needs", async () => {
  const { code, stderr } = await project(cluster, { "edge.hcl": nodePool("edge") }).run(["plan"]);
  expect(stderr).toContain("Node pools need Nomad 1.6");
  expect(code).toBe(1);
});
