// What this hlx does with a cluster that the last release set up.
import { beforeAll, expect, test } from "bun:test";
import { useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { batch, parameterized, periodic, service, system } from "../support/jobs.ts";
import { lastRelease, runLastRelease } from "../support/last-release.ts";
import { richJob } from "../support/model/rich-job.ts";
import type { Env } from "../support/process.ts";
import { project, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";
import { until } from "../support/until.ts";

const cluster = useCluster({ client: true });
beforeAll(lastRelease, 120_000);

const applyWithLastRelease = ({ dir }: { dir: string }, flags: string[], env: Env = {}) =>
  runLastRelease(["apply", "--yes", ...flags], { cwd: dir, env: { ...cluster.env, ...env } });

const versionOf = async (name: string) => (await cluster.get(`/v1/job/${name}`)).Version;
const artifacts = (...files: string[]) =>
  files.map((file) => `artifact {\nsource = "http://127.0.0.1:1/${file}"\n}`).join("\n");
const sourcesOf = async (name: string) =>
  (await cluster.get(`/v1/job/${name}`)).TaskGroups[0].Tasks[0].Artifacts.map(({ GetterSource }) =>
    GetterSource.split("/").at(-1),
  );

test("nothing unchanged is restarted or run again, and after one comparison a plan is quiet again", async () => {
  const app = project(cluster, { "collected.nomad": batch("collected") });
  await applyWithLastRelease(app, []);
  await until(async () => {
    await cluster.api("PUT", "/v1/system/gc");
    return (await cluster.get("/v1/job/collected")) === undefined;
  }, "the finished job to be collected");
  const jobs = { web: service, agent: system, finished: batch, nightly: periodic, called: parameterized };
  for (const [name, make] of Object.entries(jobs)) app.write(`${name}.nomad`, make(name));
  await applyWithLastRelease(app, []);
  app.write("rich.nomad", richJob("rich"));
  await applyWithLastRelease(app, ["--detach", "--target", "job/default/rich"]);
  const running = await runningAllocations(cluster, "web");

  const policy = (await app.must(["token", "policy", "plan", "--nomad-version", "1.4.9"])).stdout;
  const readOnly = { NOMAD_TOKEN: await cluster.tokenFor(policy) };
  expect((await app.must(["plan", "--format", "json"], { env: readOnly })).json().changes).toEqual([]);
  expect(await app.changes()).toEqual([]);

  // Any register by another token would make a new version, and run a finished job again.
  const { SecretID } = await cluster.api("POST", "/v1/acl/token", { Type: "management" });
  await app.must(["apply", "--yes", "--detach"], { env: { NOMAD_TOKEN: SecretID } });
  for (const name of [...Object.keys(jobs), "rich"]) expect(await versionOf(name), name).toBe(0);
  expect(await runningAllocations(cluster, "web")).toEqual(running);
  expect(await cluster.get("/v1/job/finished/allocations")).toHaveLength(1);
  expect(await cluster.get("/v1/job/collected")).toBeUndefined();

  const proxy = await startProxy(cluster);
  await app.must(["plan"], { cluster: proxy });
  await proxy.stop();
  expect(proxy.requests.filter(({ method }) => method === "POST")).toEqual([]);
});

test("an edit that the last release recorded but never shipped is shipped", async () => {
  const app = project(cluster, { "a.nomad": periodic("hidden", { task: artifacts("a.tgz", "b.tgz") }) });
  await applyWithLastRelease(app, []);
  app.write("a.nomad", periodic("hidden", { task: artifacts("c.tgz", "b.tgz") }));
  await applyWithLastRelease(app, []);
  expect(await sourcesOf("hidden")).toEqual(["a.tgz", "b.tgz"]);

  const [change, ...others] = (await app.plan()).changes;
  expect(others).toEqual([]);
  expect(change).toMatchObject({ action: "update", cause: "file" });
  expect(change.diff).toMatchObject([{ path: ['group "main"', 'task "app"', "Artifact 1", "GetterSource"] }]);
  await app.must(["reconcile"]);
  expect(await sourcesOf("hidden")).toEqual(["c.tgz", "b.tgz"]);
  expect(await app.changes()).toEqual([]);
});

test("such an edit to a job with encrypted inputs waits for a run with the key, and troubles no other", async () => {
  const holder = await keyHolder();
  const file = (...files: string[]) =>
    `variable "pin" {}\n${periodic("sealed", { task: `meta {\npin = var.pin\n}\n${artifacts(...files)}` })}`;
  const app = project(cluster, {
    "sealed.nomad.hcl": file("a.tgz", "b.tgz"),
    "sealed.vars.sops.yaml": await holder.sops("sealed.vars.yaml", 'pin: "492817"\n'),
  });
  await applyWithLastRelease(app, [], holder.env);
  app.write("sealed.nomad.hcl", file("b.tgz"));
  await applyWithLastRelease(app, [], holder.env);
  expect(await sourcesOf("sealed")).toEqual(["a.tgz", "b.tgz"]);

  expect(await app.changes()).toEqual([]);
  expect((await app.must(["reconcile"])).output).toBe("");
  await app.must(["apply", "--yes"], { env: holder.env });
  expect(await sourcesOf("sealed")).toEqual(["b.tgz"]);
  expect(await app.changes()).toEqual([]);
});

test("a job that was recorded under an endpoint's name can be removed, and its namesake is left alone", async () => {
  const app = project(cluster, { "a.nomad": parameterized("backup"), "b.nomad": periodic("other") });
  await applyWithLastRelease(app, []);
  app.write("c.nomad", parameterized("backup/dispatch"));
  await applyWithLastRelease(app, ["--detach"]);
  expect((await app.run(["plan"])).output).toContain("hlx cannot manage job/default/backup/dispatch");

  app.remove("c.nomad");
  await app.submit();
  expect(await app.changes()).toEqual([]);
  expect(await cluster.get("/v1/job/backup")).toMatchObject({ Stop: false, Version: 0 });
});
