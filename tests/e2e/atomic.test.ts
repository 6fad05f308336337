import { beforeAll, expect, test } from "bun:test";
import { deliver, itemsAt, secretsOf, token } from "../support/acl.ts";
import { until, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { ALL_OBJECTS, addStandingMethods, estate, SUBMIT } from "../support/estate.ts";
import { through } from "../support/fault-points.ts";
import { batch, dependsOn, periodic, service, variable } from "../support/jobs.ts";
import { project, runningAllocations } from "../support/project.ts";
import { edit, reader, runsOf, tagged } from "../support/releases.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });
const me = await keyHolder();
const live = reader(cluster);
beforeAll(() => addStandingMethods(cluster));

const ATOMIC = ["apply", "--yes", "--atomic"];
const failing = (name) => batch(name, { script: "exit 1" });
/** A batch job that fails once all else has been written. */
const failsLast = (name) => ({
  "last.nomad.hcl": failing(name),
  "hlx.hcl": `resource "job/default/${name}" {\n  depends_on = ["*"]\n}\n`,
});
const refuses = (pattern) => (request) =>
  pattern.test(`${request.method} ${request.path}`) ? { status: 400, body: "no" } : undefined;

test.concurrent("a failed deploy is undone in reverse order, with no git and no old key, and ends healthy", async () => {
  const template = '{{ with nomadVar "nomad/jobs/undo" }}{{ .a }}{{ end }}';
  const sealed = async (a) => ({ "variables/nomad/jobs/undo.sops.yaml": await me.sops("a.yaml", `a: ${a}\n`) });
  const good = { "web.nomad.hcl": service("undo", { template }), ...(await sealed("first-secret")) };
  const app = project(
    { env: { ...cluster.env, ...me.env } },
    { ...good, "old.nv.hcl": variable("undo/old", { a: "1" }) },
  );
  await app.apply();
  edit(app, {
    ...(await sealed("second-secret")),
    "web.nomad.hcl": service("undo", { template, script: "exit 1" }),
    "new.nv.hcl": variable("undo/new", { a: "1" }),
    "old.nv.hcl": null,
  });

  const { code, stdout, stderr, output } = await app.run(ATOMIC);
  expect(code).toBe(1);
  expect(stderr).toMatch(/job\/default\/undo restored[\s\S]*nomad\/jobs\/undo restored/);
  expect(stdout).toMatch(/Undone:[\s\S]*job\/default\/undo/);
  expect(output).not.toContain("-secret");
  expect(await live.items("nomad/jobs/undo")).toEqual({ a: "first-secret" });
  expect([await live.items("undo/new"), await live.items("undo/old")]).toEqual([undefined, { a: "1" }]);
  expect(await runningAllocations(cluster, "undo")).toHaveLength(1);
  expect((await runsOf(app))[0]).toMatchObject({ release: 2, result: "failed", undone: true });

  edit(app, { ...good, "new.nv.hcl": null, "old.nv.hcl": variable("undo/old", { a: "1" }) });
  expect((await project(cluster).run(["plan", app.dir, "--detailed-exitcode"])).code).toBe(0);
  expect(await app.changes("--full")).toEqual([]);
}, 180_000);

test.concurrent("a job that a bad value has killed is running again afterwards", async () => {
  const template = '{{ with nomadVar "nomad/jobs/victim" }}{{ .a }}{{ end }}';
  const app = project(cluster, {
    "web.nomad.hcl": service("victim", { template, script: "grep -q good local/config && exec sleep 3600" }),
    "web.nv.hcl": variable("nomad/jobs/victim", { a: "good" }),
  });
  await app.apply();
  edit(app, { "web.nv.hcl": variable("nomad/jobs/victim", { a: "bad" }) });
  const { code, stdout } = await app.run(["reconcile", "--atomic"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining("restored variable/default/nomad/jobs/victim")]);
  expect(await runningAllocations(cluster, "victim")).toHaveLength(1);

  const index = (await cluster.get("/v1/var/nomad/jobs/victim")).ModifyIndex;
  expect((await app.run(["reconcile", "--atomic"])).code).toBe(1);
  expect((await cluster.get("/v1/var/nomad/jobs/victim")).ModifyIndex).toBe(index);
}, 180_000);

test.concurrent("reconcile does not try the failed change again, repairs the rest, and takes a fix", async () => {
  const app = project(cluster, {
    "a.nv.hcl": variable("again/a", { a: "1" }),
    "b.nv.hcl": variable("again/b", { a: "1" }),
  });
  await app.apply();
  edit(app, { "a.nv.hcl": variable("again/a", { a: "2" }), "m.nomad.hcl": failing("again") });
  const reconcile = () => app.run(["reconcile", "--atomic"]);
  expect((await reconcile()).code).toBe(1);

  await cluster.api("DELETE", "/v1/var/again/b");
  const second = await reconcile();
  expect([second.code, second.stdout]).toEqual([1, expect.stringContaining("not tried again")]);
  expect([await live.job("again"), await live.items("again/a")]).toEqual([undefined, { a: "1" }]);
  expect(await live.items("again/b")).toEqual({ a: "1" });
  expect((await app.must(["status"])).stdout).toMatch(/job\/default\/again +new, undone/);

  app.write("m.nomad.hcl", batch("again"));
  expect((await reconcile()).code).toBe(0);
  expect(await live.items("again/a")).toEqual({ a: "2" });
  expect((await reconcile()).output).toBe("");
}, 180_000);

test.concurrent("a change to every kind of object is undone", async () => {
  const app = estate(cluster);
  await app.must(SUBMIT);
  app.revise();
  app.write("hlx.hcl", `resource "variable/default/${app.name}/last" {\n  depends_on = ["*"]\n}\n`);
  app.write("last.nv.hcl", variable(`${app.name}/last`, { a: "1" }));
  const { code, output } = await through(cluster, refuses(/^PUT .*\/last$/), (proxy) =>
    app.run([...SUBMIT, "--atomic"], { cluster: proxy }),
  );
  expect([code, output]).toEqual([1, expect.stringContaining("Undone:")]);
  app.revise(1);
  edit(app, { "hlx.hcl": null, "last.nv.hcl": null });
  await app.expectSettled(ALL_OBJECTS);
});

test.concurrent("under --watch, drift elsewhere does not cost a deploy its undo", async () => {
  const app = project(cluster, { "v.nv.hcl": variable("watched", { a: "1" }) });
  await app.apply();
  const doomed = `${app.dir}/.doomed`;
  app.write("j.nomad.hcl", batch("watched", { script: `until [ -e ${doomed} ]; do sleep 0.2; done; exit 1` }));
  const watcher = app.spawn(["reconcile", "--watch", "--atomic", "--interval", "1h"]);
  await until(() => live.job("watched"), "the job to be submitted", 30_000);
  await cluster.api("DELETE", "/v1/var/watched");
  // Time for the watcher to hear of the drift.
  await Bun.sleep(2000);
  app.write(".doomed", "");
  await watcher.waitFor(/failed job\/default\/watched/);
  await until(async () => !(await live.job("watched")), "the job to be undone", 30_000);
  await until(() => live.items("watched"), "the drift to be repaired", 30_000);
  watcher.kill("SIGTERM");
  await watcher.done;
});

test.concurrent("a first apply that fails leaves nothing", async () => {
  const app = estate(cluster);
  const { code } = await through(cluster, refuses(/^(PUT|POST) \/v1\/(jobs|job\/\w+)$/), (proxy) =>
    app.run([...SUBMIT, "--atomic"], { cluster: proxy }),
  );
  expect([code, await app.objects()]).toEqual([1, []]);
});

test.concurrent("a purge that fails brings back those before it", async () => {
  const template = '{{ with nomadVar "nomad/jobs/back" }}{{ .a }}{{ end }}';
  const files = { "j.nomad.hcl": service("back", { template }), "v.nv.hcl": variable("nomad/jobs/back", { a: "1" }) };
  const app = project(cluster, { ...files, "k.nv.hcl": variable("back/kept", { a: "1" }) });
  await app.apply();
  edit(app, { "j.nomad.hcl": null, "v.nv.hcl": null });
  const { code } = await through(cluster, refuses(/^DELETE \/v1\/var\/nomad/), (proxy) =>
    app.run([...ATOMIC, "--allow-mass-purge"], { cluster: proxy }),
  );
  expect([code, (await runningAllocations(cluster, "back")).length]).toEqual([1, 1]);
  edit(app, files);
  expect(await app.changes("--full")).toEqual([]);
}, 180_000);

test.concurrent("pins and adoptions are undone, a batch job is not rerun, and no old secret returns", async () => {
  const rotating = (rights) =>
    token("undo-token", { type: "management", grace: "0s", ...rights }, deliver("undo/token"));
  const app = project(cluster, {
    "w.nomad.hcl": tagged(periodic, "pinned"),
    "m.nomad.hcl": tagged(batch, "ran"),
    "t.hcl": rotating({}),
  });
  await app.apply();
  const [old] = await secretsOf(cluster, "undo-token");
  await cluster.api("PUT", "/v1/var/undo/adopted", { Items: { a: "1" } });
  edit(app, {
    ...failsLast("pinned-last"),
    "t.hcl": rotating({ ttl: "1h" }),
    "a.nv.hcl": variable("undo/adopted", { a: "1" }),
  });

  const { code, stdout } = await app.run([...ATOMIC, "--var", "tag=v2", "--pin"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining("Not wholly undone")]);
  expect([await live.tag("pinned"), await live.tag("ran")]).toEqual(["v1", "v2"]);
  const delivered = (await itemsAt(cluster, "undo/token")).token;
  expect(delivered).not.toBe(old);
  expect(await secretsOf(cluster, "undo-token")).toContain(delivered);
  expect((await app.plan()).pins).toEqual([]);
  expect(await app.changes()).toContain("adopt variable/default/undo/adopted");
  await app.run(["reconcile"]);
  expect(await live.tag("ran")).toBe("v2");
}, 180_000);

test.concurrent("a job that had failed before the run, and that nothing needs, undoes nothing", async () => {
  const app = project(cluster, { "m.nomad.hcl": failing("bystander"), "v.nv.hcl": variable("bystander", { a: "1" }) });
  expect((await app.run(["apply", "--yes"])).code).toBe(1);
  app.write("v.nv.hcl", variable("bystander", { a: "2" }));
  await app.run(["reconcile", "--atomic"]);
  expect(await live.items("bystander")).toEqual({ a: "2" });

  edit(app, { "w.nomad.hcl": periodic("needs-it"), "hlx.hcl": dependsOn("needs-it", "bystander") });
  app.write("v.nv.hcl", variable("bystander", { a: "3" }));
  await app.run(ATOMIC);
  expect(await live.items("bystander")).toEqual({ a: "2" });
}, 180_000);

test.concurrent("a run that succeeds is an ordinary one, and flags that cannot be undone are refused", async () => {
  const app = project(cluster, { "v.nv.hcl": variable("smooth", { a: "1" }) });
  expect((await app.must(ATOMIC)).stdout).toContain("Done: 1 created");
  for (const flags of [["--keep-going"], ["--delete-volumes"], ["--replace", "*"]]) {
    const { code, stderr } = await app.run([...ATOMIC, ...flags]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("cannot be used with")]);
  }
});
