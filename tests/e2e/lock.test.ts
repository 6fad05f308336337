import { afterAll, expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { dependsOn, periodic, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

// So many runs at once, all from one address, would use up Nomad's connections.
const cluster = useCluster({ serverConfig: "limits { http_max_conns_per_client = 0 }" });
const proxies: Awaited<ReturnType<typeof startProxy>>[] = [];
afterAll(() => Promise.all(proxies.map((proxy) => proxy.stop())));

const SUBMIT = ["apply", "--yes", "--detach"];

/**
 * A run that holds the lock for as long as a test needs: its first job looks as if it were forever being scheduled.
 * A `remote` one is recorded as running on another machine, so that nobody can ask whether its process lives.
 */
async function holding(name: string, { remote = false } = {}) {
  const proxy = await startProxy(cluster);
  proxies.push(proxy);
  proxy.fault = async ({ method, path, url, body }) => {
    if (path.endsWith("/evaluations")) return { status: 200, body: '[{"Status":"pending"}]' };
    if (!remote || method !== "PUT" || !body.includes('"machine"')) return;
    return cluster.api(method, url, body.replace(/"machine":"[^"]*"/, '"machine":"elsewhere"')).then(
      (reply) => ({ status: 200, body: JSON.stringify(reply) }),
      (error) => ({ status: error.status, body: error.body }),
    );
  };
  const app = project(cluster, {
    "hlx.hcl": dependsOn(`${name}-next`, name),
    "a.nomad.hcl": service(name),
    "b.nomad.hcl": periodic(`${name}-next`),
  });
  const holder = app.spawn(["apply", "--yes"], { cluster: proxy, env: { USER: "ada" } });
  await until(() => cluster.get(`/v1/job/${name}`), "the holder's first write");
  await until(() => proxy.requests.some(({ path }) => path.endsWith("/evaluations")), "the holder to start waiting");
  return { app, holder, lock: () => cluster.get(`/v1/var/hlx/${app.name}/lock`) };
}

test.concurrent("a dead holder on another machine blocks for at most 30 s", async () => {
  const { app, holder } = await holding("remote", { remote: true });
  holder.kill("SIGKILL");
  await holder.done;
  const { stderr } = await app.submit();
  expect(stderr).toContain("Waiting for the lock, held by ada@");
  expect(await app.changes()).toEqual([]);
});

test.concurrent("a live holder on another machine keeps the lock past its expiry", async () => {
  const { app, holder } = await holding("renewed", { remote: true });
  const { code, stderr } = await app.run(SUBMIT);
  holder.kill();
  expect(stderr).toContain("Another run holds the lock: ada@");
  expect(code).toBe(3);
  expect((await holder.done).stderr).not.toContain("lost its lock");
});

test.concurrent("a dead holder on this machine does not block at all", async () => {
  const { app, holder, lock } = await holding("local");
  holder.kill("SIGKILL");
  await holder.done;
  expect(await lock()).toBeDefined();
  await app.submit("--lock-timeout", "0s");
  expect(await lock()).toBeUndefined();
});

test.concurrent("while the lock is held, writers exit 3 and say who holds it, and readers carry on", async () => {
  const { app, holder } = await holding("held");
  for (const args of [SUBMIT, ["destroy", "--yes"], ["forget", "job/default/held"]]) {
    const { code, stderr } = await app.run(args);
    expect(stderr).toMatch(new RegExp(`ada@.* \\(hlx apply, pid ${holder.pid}, for \\d`));
    expect(code).toBe(3);
  }
  expect((await app.must(["status"])).stdout).toContain("The lock is held by ada@");
  holder.kill();
  await holder.done;
});

test.concurrent("Ctrl-C starts nothing new and releases the lock to a run that waits for it", async () => {
  const { app, holder } = await holding("handed");
  const waiter = app.spawn([...SUBMIT, "--lock-timeout", "1m"]);
  await waiter.waitFor(/Waiting for the lock/);
  holder.kill("SIGINT");
  const { code, stderr } = await holder.done;
  expect(stderr).toContain("job/default/handed-next held back");
  expect(stderr).toContain("job/default/handed was written");
  expect(code).toBe(1);
  expect((await waiter.done).code).toBe(0);
  expect((await cluster.get("/v1/job/handed")).Version).toBe(0);
});

test.concurrent("Ctrl-C while waiting for the lock is an interruption, and leaves the holder alone", async () => {
  const { app, holder, lock } = await holding("patient");
  const waiter = app.spawn([...SUBMIT, "--lock-timeout", "1m"]);
  await waiter.waitFor(/Waiting for the lock/);
  waiter.kill("SIGINT");
  expect(await waiter.done).toMatchObject({ code: 1, stderr: expect.stringContaining("Interrupted") });
  expect((await lock()).Items.pid).toBe(String(holder.pid));
  holder.kill();
  await holder.done;
  expect(await lock()).toBeUndefined();
});

test.concurrent("unlock breaks the lock, and the run that held it stops writing", async () => {
  const { app, holder } = await holding("broken");
  expect((await app.must(["unlock"])).stdout).toContain("Broke the lock of ada@");
  const { code, stderr } = await holder.done;
  expect(stderr).toContain("lost its lock");
  expect(code).toBe(1);
  expect(await cluster.get("/v1/job/broken-next")).toBeUndefined();
  expect((await app.must(["unlock"])).stdout).toContain("Nobody holds the lock");
  await app.submit("--lock-timeout", "0s");
});

test.concurrent("of runs that start together, one does the work and the rest find it done", async () => {
  const app = project(cluster, { "a.nomad.hcl": service("together"), "a.nv.hcl": variable("together", { a: "1" }) });
  const results = await Promise.all([1, 2, 3, 4].map(() => app.submit("--lock-timeout", "1m")));
  expect(results.filter(({ stdout }) => stdout.includes("Done: 2 created"))).toHaveLength(1);
});

test.concurrent("a plan that reads the ledger while another run writes it does not call it damaged", async () => {
  const proxy = await startProxy(cluster);
  proxies.push(proxy);
  const app = project(cluster, { "a.nv.hcl": variable("torn", { a: "1" }) });
  await app.submit();
  // The head is read before the ledger is erased, and its shard after.
  proxy.fault = ({ path }) => {
    if (!path.endsWith("/shard/0")) return;
    proxy.fault = undefined;
    return { before: () => app.must(["destroy", "--yes"]) };
  };
  await app.must(["plan"], { cluster: proxy });
});

test.concurrent("a token that is not a management token can hold, break and take over the lock", async () => {
  const all = 'capabilities = ["list", "read", "write", "destroy"]';
  const rules = `namespace "default" {\npolicy = "write"\nvariables {\npath "hlx/*" { ${all} }\n}\n}`;
  const env = { NOMAD_TOKEN: await cluster.tokenFor(rules) };
  const { app, holder, lock } = await holding("narrow");
  holder.kill("SIGKILL");
  await holder.done;
  await app.must([...SUBMIT, "--lock-timeout", "0s"], { env });
  expect(await lock()).toBeUndefined();
});
