import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { atLeast, until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { batch, dependsOn, type JobOptions, periodic, service, sysbatch, system, variable } from "../support/jobs.ts";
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
/** Before that, a purge leaves a job's allocations behind, and a sysbatch job does not run again until they are collected. */
const PURGE_DROPS_ALLOCATIONS = atLeast("1.7.7");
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
  expect((await app.must(["reconcile"])).stdout).toContain("Nomad is still trying");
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

const RUN_AGAIN = PURGE_DROPS_ALLOCATIONS ? { batch, sysbatch } : { batch };

test.concurrent.each(Object.entries(RUN_AGAIN))(
  "apply runs a failed %s job again, and then what waited for it",
  async (type, build) => {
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
  },
);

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

const SHORT_DEADLINES = { min_healthy_time: "2s", healthy_deadline: "7s", progress_deadline: "8s" };
const untilDeploymentFails = (job: string) =>
  until(async () => (await cluster.get(`/v1/job/${job}/deployment`)).Status === "failed", `${job} to fail`);

/** A service of three whose second version, submitted with --detach, fails in its first allocation. */
async function halfRolledOut(name: string, broken: (script: string) => JobOptions) {
  const cause = outsideCause();
  const options = broken(`sleep 0.5; ${cause.service}`);
  const app = project(cluster, { "a.nomad.hcl": service(name, { count: 3, group: options.group }) });
  await app.apply();
  app.write("a.nomad.hcl", service(name, { count: 3, update: SHORT_DEADLINES, ...options }));
  await app.submit();
  await untilDeploymentFails(name);
  const survivors = async () =>
    (await allocationsOf(name)).filter(({ JobVersion, DesiredStatus }) => JobVersion === 0 && DesiredStatus === "run");
  expect(await survivors()).toHaveLength(2);
  return { app, cause, survivors };
}

test.concurrent.each([
  ["may not be rescheduled", "eats-a", (script) => ({ script })],
  [
    "is unhealthy but alive",
    "eats-b",
    (script) => ({ script, task: 'restart {\nattempts = 5\ndelay = "5m"\ninterval = "1h"\n}' }),
  ],
])(
  "a half-finished rollout whose broken allocation %s is not retried at the cost of the rest",
  async (_how, name, broken) => {
    const { app, survivors } = await halfRolledOut(name, broken);
    expect((await app.run(["reconcile", "--check"])).code).toBe(2);
    expect((await app.run(["reconcile"])).code).toBe(1);
    expect(await app.run(APPLY)).toMatchObject({ code: 1, stderr: expect.stringContaining("It is not retried") });
    expect([(await cluster.get(`/v1/job/${name}`)).Version, (await survivors()).length]).toEqual([1, 2]);

    app.write("a.nomad.hcl", service(name, { count: 3, env: { MENDED: "1" } }));
    await app.apply();
    expect(await running(name)).toHaveLength(3);
  },
);

test.concurrent("a half-finished rollout that may reschedule is retried, and goes on only once that works", async () => {
  const group = 'reschedule {\nunlimited = true\ndelay = "1h"\ndelay_function = "constant"\n}';
  const { app, cause, survivors } = await halfRolledOut("resumes", (script) => ({ script, group }));
  expect((await app.run(APPLY)).code).toBe(1);
  expect(await survivors()).toHaveLength(2);
  await untilDeploymentFails("resumes");
  cause.mend();
  await app.apply();
  expect([(await running("resumes")).length, await survivors()]).toEqual([3, []]);
});

test.concurrent("a batch job that fails after --detach is reported by reconcile, and run again only by apply", async () => {
  const cause = outsideCause();
  const app = project(cluster, { "a.nomad.hcl": batch("unseen", { script: cause.isMended }) });
  await app.submit();
  await until(async () => (await cluster.get("/v1/job/unseen")).Status === "dead", "it to fail");
  cause.mend();
  expect((await app.run(["reconcile"])).code).toBe(1);
  expect(await allocationsOf("unseen")).toHaveLength(1);
  const { stdout } = await app.apply();
  expect([stdout.includes("1 revived"), stdout.includes("No changes")]).toEqual([true, false]);
  expect(await app.run(["reconcile"])).toMatchObject({ code: 0, output: "" });
});

test.concurrent("a service that cannot be placed after --detach is not in sync", async () => {
  const app = project(cluster, { "a.nomad.hcl": service("queued", { datacenter: "nowhere" }) });
  await app.submit();
  await until(async () => (await cluster.get("/v1/job/queued/summary")).Summary.main.Queued, "it to be queued");
  expect((await app.plan()).unhealthy).toMatchObject([{ reason: expect.stringContaining("trying to place") }]);
});

test.concurrent("the purge that runs a sysbatch job again is announced, and yields to protection and --no-purge", async () => {
  const cause = outsideCause();
  const protect = (value: boolean) => `resource "job/*/guarded" {\nprotect = ${value}\n}\n`;
  const app = project(cluster, {
    "a.nomad.hcl": sysbatch("guarded", { script: cause.isMended }),
    "hlx.hcl": protect(true),
  });
  expect((await app.run(APPLY)).code).toBe(1);
  const { CreateIndex } = await cluster.get("/v1/job/guarded");
  cause.mend();
  expect((await app.run(APPLY)).stderr).toContain("it is protected");
  app.write("hlx.hcl", protect(false));
  expect((await app.run([...APPLY, "--no-purge"])).stderr).toContain("this run purges nothing");
  expect(await cluster.get("/v1/job/guarded")).toMatchObject({ CreateIndex });
  const retry = await app.run(APPLY);
  expect(retry.stdout).toContain("A retry purges the job");
  expect(retry.code).toBe(PURGE_DROPS_ALLOCATIONS ? 0 : 1);
});

test.concurrent("a finished sysbatch job stays finished through an edit that leaves its tasks alone", async () => {
  const app = project(cluster, { "a.nomad.hcl": sysbatch("settled") });
  await app.apply();
  app.write("a.nomad.hcl", sysbatch("settled", { job: "priority = 60" }));
  await app.apply();
  await app.must(["status", "--check"]);
  expect(await allocationsOf("settled")).toHaveLength(1);

  app.write("a.nomad.hcl", sysbatch("settled", { datacenter: "nowhere", env: { EDIT: "1" } }));
  const unplaced = await app.run([...APPLY, "--timeout", "3s"]);
  expect(unplaced).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot be placed") });
});

test.concurrent("a failed sysbatch job stays failed through such an edit, and can be retried", async () => {
  const cause = outsideCause();
  const app = project(cluster, { "a.nomad.hcl": sysbatch("unsettled", { script: cause.isMended }) });
  expect((await app.run(APPLY)).code).toBe(1);
  app.write("a.nomad.hcl", sysbatch("unsettled", { script: cause.isMended, job: "priority = 60" }));
  expect(await app.run(APPLY)).toMatchObject({ code: 1, stderr: expect.stringContaining("failed on node") });
  cause.mend();
  expect((await app.run(APPLY)).code).toBe(PURGE_DROPS_ALLOCATIONS ? 0 : 1);
});

test.concurrent("a task that waits to be restarted is unhealthy, and is healthy only once it has stayed up", async () => {
  const cause = outsideCause();
  cause.mend();
  const task = 'restart {\nattempts = 1\ndelay = "8s"\ninterval = "1h"\nmode = "delay"\n}';
  const job = service("loops", { script: `sleep 1; ${cause.service}`, task, update: { min_healthy_time: "5s" } });
  const app = project(cluster, { "a.nomad.hcl": job });
  await app.apply();
  cause.break();
  await untilRunning("loops", 0);
  expect((await app.plan()).unhealthy).toMatchObject([{ reason: expect.stringContaining("waiting to restart") }]);
  // It runs for a second in between, with the verdict "healthy" that Nomad gave it long ago.
  expect(await app.run(APPLY)).toMatchObject({ code: 1, stderr: expect.stringContaining("keeps exiting") });
});

test.concurrent("a run that dies in the middle of a revival is finished by the next reconcile", async () => {
  const proxy = await startProxy(cluster);
  const cause = outsideCause();
  cause.mend();
  const app = project(proxy, { "a.nomad.hcl": service("midway", { script: cause.service, group: QUICK_MIGRATE }) });
  await app.apply();
  cause.break();
  await untilRunning("midway", 0);
  cause.mend();
  const version = async () => (await cluster.get("/v1/job/midway")).Version;
  proxy.reset();
  const evaluations = () => proxy.requests.filter(({ path }) => path.endsWith("/evaluate")).length;
  proxy.fault = ({ path }) =>
    path.endsWith("/evaluate") && evaluations() === 2 ? { status: 400, body: "cut off" } : undefined;
  expect([(await app.run(["reconcile"])).code, await version()]).toEqual([1, 1]);
  proxy.reset();
  await app.must(["reconcile"]);
  expect([(await running("midway")).length, await app.changes("--full")]).toEqual([1, []]);
  await proxy.stop();
});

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

// The tests from here on run alone, because they have Nomad collect the dead allocations of every job.
test.skipIf(PURGE_DROPS_ALLOCATIONS)("a sysbatch job that a purge does not free says how to run it again", async () => {
  const cause = outsideCause();
  const app = project(cluster, { "a.nomad.hcl": sysbatch("haunted", { script: cause.isMended }) });
  expect((await app.run(APPLY)).code).toBe(1);
  cause.mend();
  expect(await app.run(APPLY)).toMatchObject({ code: 1, stderr: expect.stringContaining("nomad system gc") });
  const everAllocated = () => cluster.get("/v1/job/haunted/allocations?all=true");
  await until(async () => {
    await cluster.api("PUT", "/v1/system/gc");
    return (await everAllocated()).length === 0;
  }, "the allocation to be collected");
  await app.apply();
  expect(await everAllocated()).toMatchObject([{ ClientStatus: "complete" }]);
});

test("a dead job whose allocations Nomad has collected fails at once, and apply brings it back", async () => {
  const cause = outsideCause();
  cause.mend();
  const app = project(cluster, {
    "a.nomad.hcl": service("swept", { script: cause.service, group: QUICK_MIGRATE, update: SHORT_DEADLINES }),
    "b.nomad.hcl": system("swept-system", { script: cause.service }),
  });
  await app.apply();
  cause.break();
  await Promise.all([untilRunning("swept", 0), untilRunning("swept-system", 0)]);
  expect((await app.run(["reconcile"])).code).toBe(1);
  // Older versions of Nomad let the retry's deployment run until its deadline, and may place more for it until then.
  await until(
    async () => (await cluster.get("/v1/job/swept/deployment")).Status !== "running",
    "the deployment to end",
  );
  await until(async () => {
    await cluster.api("PUT", "/v1/system/gc");
    return (await allocationsOf("swept")).length + (await allocationsOf("swept-system")).length === 0;
  }, "the allocations to be collected");

  const { code, output } = await app.run(["reconcile", "--timeout", "30s"]);
  expect(output).toContain("It runs 0 of 1 allocation");
  expect(output).toContain("It no longer runs on any node");
  expect([code, output.includes("Still not ready")]).toEqual([1, false]);
  cause.mend();
  expect((await app.apply()).stdout).toContain("2 revived");
});
