import { expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { commitAll } from "../support/git.ts";
import { spawnHlx } from "../support/hlx.ts";
import { service, variable } from "../support/jobs.ts";
import { outsideCause } from "../support/outside-cause.ts";
import { project, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ client: true });
const valueAt = async (path: string) => (await cluster.get(`/v1/var/${path}`))?.Items.a;

/** With an hour between resyncs, only being told of a change can explain a repair. */
const WATCH = ["reconcile", "--watch", "--interval", "1h"];

async function stopAndSeeRepaired(job: string) {
  await cluster.api("DELETE", `/v1/job/${job}`);
  await until(async () => !(await cluster.get(`/v1/job/${job}`)).Stop, `${job} to be started again`, 30_000);
}

async function stopCleanly(watcher, name: string) {
  watcher.kill("SIGTERM");
  expect((await watcher.done).code).toBe(0);
  expect(await cluster.get(`/v1/var/hlx/${name}/lock`)).toBeUndefined();
}

test("it repairs drift as it happens, even while it waits for another job, and follows the folder", async () => {
  const slow = { update: { min_healthy_time: "90s" } };
  const work = project(cluster, { "a.nomad": service("w-a"), "v.nv.hcl": variable("w/v", { a: "one" }) });
  const watcher = work.spawn(WATCH);
  await watcher.waitFor(/created job\/default\/w-a/);
  await stopAndSeeRepaired("w-a");
  // Again, before the repaired job has had time to become healthy.
  await stopAndSeeRepaired("w-a");

  work.write("jobs/slow.nomad", service("w-slow", slow));
  await until(() => cluster.get("/v1/job/w-slow"), "the new file to be applied");
  await stopAndSeeRepaired("w-a");
  await cluster.api("DELETE", "/v1/var/w/v");
  await until(() => valueAt("w/v"), "the variable to come back", 30_000);
  work.write("v.nv.hcl", variable("w/v", { a: "two" }));
  await until(async () => (await valueAt("w/v")) === "two", "the edit to be applied", 30_000);
  await stopCleanly(watcher, work.name);
  expect(watcher.output()).toContain("created job/default/w-slow");
});

test("it sees a revival through, although that writes the job, and records it", async () => {
  const cause = outsideCause();
  cause.mend();
  const work = project(cluster, { "a.nomad": service("w-dies", { script: cause.service }) });
  await work.apply();
  cause.break();
  await until(async () => (await runningAllocations(cluster, "w-dies")).length === 0, "it to die");
  cause.mend();
  const watcher = work.spawn(WATCH);
  await watcher.waitFor(/revived job\/default\/w-dies/);
  await stopCleanly(watcher, work.name);
  expect(await work.plan("--full")).toMatchObject({ changes: [], unhealthy: [] });
  const [latest] = (await work.must(["history", "--format", "json"])).json().runs;
  expect(latest.changes).toMatchObject([{ action: "retry", result: "done" }]);
});

test("it is idle while nothing changes, backs off in an outage, and reports that once", async () => {
  const proxy = await startProxy(cluster);
  const work = project(proxy, { "v.nv.hcl": variable("w/idle", { a: "one" }) });
  const watcher = work.spawn(["reconcile", "--watch", "--interval", "4s"]);
  await watcher.waitFor(/created/);
  const passes = () => proxy.requests.filter(({ path }) => path.endsWith("/suspended"));
  await until(() => passes().length >= 4, "two resyncs");
  expect(passes().at(-1).start - passes().at(-2).start).toBeGreaterThan(3500);

  proxy.reset();
  // From the start of the next pass, so that each fails in the same way.
  proxy.fault = () => (passes().length > 0 ? { status: 403, body: "Permission denied" } : undefined);
  await until(() => passes().length >= 2, "two failed passes");
  expect(proxy.requests.length).toBeLessThan(40);
  expect(watcher.output().match(/error:/g)).toHaveLength(1);
  await cluster.api("DELETE", "/v1/var/w/idle");
  proxy.fault = undefined;
  await until(() => valueAt("w/idle"), "the repair after the outage");
  await stopCleanly(watcher, work.name);
  await proxy.stop();
});

test("it tries again after Nomad refuses for a moment, and is not blocked by a lock that it failed to release", async () => {
  const proxy = await startProxy(cluster);
  const work = project(proxy, { "v.nv.hcl": variable("w/again", { a: "one" }) });
  const refusal = { status: 500, body: "unable to decrypt" };
  proxy.fault = ({ query, method }) => (query.has("lock-release") || method === "DELETE" ? refusal : undefined);
  const watcher = work.spawn(WATCH);
  await watcher.waitFor(/created/);
  await until(
    () => proxy.requests.some(({ query, method }) => query.has("lock-release") || method === "DELETE"),
    "the release to fail",
  );

  proxy.fault = ({ path }) => (path.endsWith("/shard/0") ? refusal : undefined);
  await cluster.api("DELETE", "/v1/var/w/again");
  await watcher.waitFor(/unable to decrypt/);
  proxy.fault = undefined;
  await until(() => valueAt("w/again"), "the repair");
  expect(watcher.output()).not.toContain("holds the lock");
  await stopCleanly(watcher, work.name);
  await proxy.stop();
});

test("it follows new commits in git", async () => {
  const repository = folder({ "v.nv.hcl": variable("w/git", { a: "one" }) });
  await commitAll(repository.dir);
  const watcher = spawnHlx(
    ["reconcile", "--watch", "--interval", "1s", "--git", `file://${repository.dir}`, "--ref", "main"],
    { cluster },
  );
  await watcher.waitFor(/created/);
  repository.write("v.nv.hcl", variable("w/git", { a: "two" }));
  await commitAll(repository.dir);
  await until(async () => (await valueAt("w/git")) === "two", "the commit to be applied");
  await stopCleanly(watcher, repository.name);
});

test("it survives a restart of Nomad", async () => {
  const work = project(cluster, { "a.nomad": service("w-restart") });
  const watcher = work.spawn([...WATCH, "--detach"]);
  await watcher.waitFor(/created/);
  await cluster.restartServer();
  await stopAndSeeRepaired("w-restart");
  await stopCleanly(watcher, work.name);
});
