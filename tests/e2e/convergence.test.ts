import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { batch, dependsOn, periodic, service, sysbatch, system, variable } from "../support/jobs.ts";
import { outsideCause } from "../support/outside-cause.ts";
import { project, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });

const APPLY = ["apply", "--yes"];
/** Where no deployment covers an allocation, the client judges it by the migrate block. */
const QUICK_MIGRATE = 'migrate {\nmin_healthy_time = "1s"\n}';
const allocationsOf = (job: string) => cluster.get(`/v1/job/${job}/allocations`);
const running = (job: string) => runningAllocations(cluster, job);
const untilRunning = (job: string, count: number) =>
  until(async () => (await running(job)).length === count, `${count} of ${job} to run`);
const history = async (app: ReturnType<typeof project>) =>
  (await app.must(["history", "--format", "json"])).json().runs;

const posts: string[] = [];
const webhook = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  async fetch(request) {
    posts.push((await request.json()).text);
    return new Response("ok");
  },
});
afterAll(() => webhook.stop(true));

test.concurrent.each([
  ["service", (name, script) => service(name, { script, group: QUICK_MIGRATE })],
  ["system", (name, script) => system(name, { script })],
])("a %s job that dies is reported, tried once by reconcile, and revived by apply", async (type, build) => {
  const name = `dies-${type}`;
  const address = `job/default/${name}`;
  const cause = outsideCause();
  cause.mend();
  const app = project(cluster, { "a.nomad.hcl": build(name, cause.service) });
  await app.apply();
  await app.must(["status", "--check"]);
  cause.break();
  await untilRunning(name, 0);

  const plan = (await app.must(["plan"])).stdout;
  expect(plan).toContain(`unhealthy ${address}`);
  expect(plan).not.toContain("in sync");
  expect((await app.plan()).unhealthy).toMatchObject([{ address }]);
  expect(await app.run(["reconcile", "--check"])).toMatchObject({ code: 2, stdout: expect.stringContaining(address) });
  expect((await app.run(["status", "--check"])).code).toBe(2);

  const metrics = join(folder().dir, "hlx.prom");
  const reconcile = () => app.run(["reconcile", "--notify", webhook.url.href, "--metrics-file", metrics]);
  const before = (await allocationsOf(name)).length;
  expect((await reconcile()).code).toBe(1);
  const [tried, runs] = [(await allocationsOf(name)).length, (await history(app)).length];
  expect(tried).toBeGreaterThan(before);
  expect(await reconcile()).toMatchObject({ code: 1, stdout: expect.stringContaining(`failed ${address}`) });
  expect([(await allocationsOf(name)).length, (await history(app)).length]).toEqual([tried, runs]);
  expect(posts.filter((text) => text.includes(address))).toHaveLength(1);
  expect(readFileSync(metrics, "utf8")).toContain(`hlx_object_healthy{address="${address}"} 0\n`);

  cause.mend();
  expect((await app.apply()).stdout).toContain("1 revived");
  expect(await running(name)).toHaveLength(1);
  expect(await reconcile()).toMatchObject({ code: 0, output: "" });
  expect(readFileSync(metrics, "utf8")).toContain(`hlx_object_healthy{address="${address}"} 1\n`);
  expect(await app.changes("--full")).toEqual([]);
});

test.concurrent("reconcile revives one dead allocation, and leaves its healthy sibling running", async () => {
  const cause = outsideCause();
  cause.mend();
  const script = `test $NOMAD_ALLOC_INDEX = 1 && exec sleep 3600; ${cause.service}`;
  const app = project(cluster, { "a.nomad.hcl": service("half", { count: 2, script }) });
  await app.apply();
  cause.break();
  await untilRunning("half", 1);
  const [sibling] = await running("half");
  cause.mend();
  expect((await app.must(["reconcile"])).stdout).toBe("revived job/default/half (health)\n");
  expect(await running("half")).toContain(sibling);
  expect(await running("half")).toHaveLength(2);
  expect(await app.changes("--full")).toEqual([]);
});

test.concurrent("reconcile leaves a job to Nomad while Nomad is rescheduling it, and apply does not wait for that", async () => {
  const cause = outsideCause();
  cause.mend();
  const group = `reschedule {\nunlimited = true\ndelay = "1h"\ndelay_function = "constant"\n}\n${QUICK_MIGRATE}`;
  const app = project(cluster, { "a.nomad.hcl": service("later", { script: cause.service, group }) });
  await app.apply();
  cause.break();
  await until(async () => (await allocationsOf("later"))[0].FollowupEvalID, "a reschedule to be set");
  cause.mend();
  expect((await app.run(["reconcile"])).stdout).toContain("Nomad is still trying");
  expect(await allocationsOf("later")).toHaveLength(1);
  await app.apply();
  expect(await running("later")).toHaveLength(1);
});

test.concurrent("a quiet run makes as many requests for six jobs with a past as for one", async () => {
  const proxy = await startProxy(cluster);
  const quietRequests = async (names: string[]) => {
    const app = project(proxy);
    for (const RELEASE of ["1", "2"]) {
      for (const name of names) app.write(`${name}.nomad.hcl`, service(name, { env: { RELEASE } }));
      await app.apply();
    }
    proxy.reset();
    expect(await app.run(["reconcile"])).toMatchObject({ code: 0, output: "" });
    return proxy.requests.length;
  };
  const forOne = await quietRequests(["quiet"]);
  expect(await quietRequests([1, 2, 3, 4, 5, 6].map((n) => `quiet-${n}`))).toBe(forOne);
  await proxy.stop();
});

test.concurrent.each([
  ["batch", batch],
  ["sysbatch", sysbatch],
])("apply runs a failed %s job again, and then what waited for it", async (type, build) => {
  const name = `again-${type}`;
  const cause = outsideCause();
  const app = project(cluster, {
    "a.nomad.hcl": build(name, { script: cause.isMended }),
    "b.nomad.hcl": periodic(`${name}-next`),
    "hlx.hcl": dependsOn(`${name}-next`, name),
  });
  for (let run = 0; run < 2; run++) expect((await app.run(APPLY)).code).toBe(1);
  cause.mend();
  await app.apply();
  expect(await cluster.get(`/v1/job/${name}-next`)).toBeDefined();
  await app.apply();
  const complete = (await allocationsOf(name)).filter(({ ClientStatus }) => ClientStatus === "complete");
  expect([complete.length, await app.changes("--full")]).toEqual([1, []]);
});

test.concurrent.each([
  ["may not reschedule", "retry-a", ""],
  ["may reschedule", "retry-b", 'reschedule {\nunlimited = true\ndelay = "1h"\ndelay_function = "constant"\n}'],
])(
  "apply retries the failed deployment of a group that %s, and stops nothing healthy",
  async (_policy, name, group) => {
    const cause = outsideCause();
    // Nomad can miss a failure that comes in the same instant as the start.
    const script = `test $NOMAD_ALLOC_INDEX = 1 && exec sleep 3600; sleep 0.5; ${cause.service}`;
    const update = { max_parallel: 2, min_healthy_time: "2s", healthy_deadline: "9s", progress_deadline: "10s" };
    const app = project(cluster, { "a.nomad.hcl": service(name, { count: 2, script, update, group }) });
    expect((await app.run(APPLY)).code).toBe(1);
    await until(async () => (await cluster.get(`/v1/job/${name}/deployment`)).Status === "failed", "it to fail");
    const [healthy] = await running(name);
    const again = await app.run(APPLY);
    expect([again.code, again.output.includes("nomad job stop")]).toEqual([1, false]);

    cause.mend();
    await app.apply();
    expect(await running(name)).toHaveLength(2);
    expect(await running(name)).toContain(healthy);
    expect(await cluster.get(`/v1/job/${name}/deployment`)).toMatchObject({ Status: "successful" });
    expect(await app.changes("--full")).toEqual([]);
  },
);

test.concurrent("a waiting canary is one entry in the history, however often cron looks", async () => {
  const canary = (RELEASE: string) => service("waits", { update: { canary: 1 }, env: { RELEASE } });
  const app = project(cluster, { "a.nomad.hcl": canary("1") });
  await app.apply();
  app.write("a.nomad.hcl", canary("2"));
  app.write("b.nomad.hcl", periodic("waits-next"));
  app.write("hlx.hcl", dependsOn("waits-next", "waits"));
  for (let run = 0; run < 3; run++) expect((await app.run(["reconcile"])).code).toBe(1);
  expect(await history(app)).toHaveLength(2);
});

test.concurrent("--detach warns of a depends_on that it cannot wait for, and of no other", async () => {
  const app = project(cluster, {
    "a.nomad.hcl": batch("unawaited"),
    "b.nomad.hcl": periodic("unawaited-next"),
    "hlx.hcl": dependsOn("unawaited-next", "unawaited"),
  });
  expect((await app.submit()).stderr).toContain(
    "without waiting for job/default/unawaited, which its depends_on names",
  );
  app.write("b.nomad.hcl", periodic("unawaited-next", { env: { EDIT: "1" } }));
  expect((await app.submit()).stderr).not.toContain("depends_on");
});

test.concurrent("status --check exits 2 for an object that is out of sync", async () => {
  const app = project(cluster, { "v.nv.hcl": variable("checked", { a: "1" }) });
  expect((await app.run(["status", "--check"])).code).toBe(2);
  await app.apply();
  await app.must(["status", "--check"]);
});
