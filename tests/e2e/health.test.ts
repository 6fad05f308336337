import { expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { batch, dependsOn, parameterized, periodic, service, sysbatch, system, variable } from "../support/jobs.ts";
import { project, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

// So many runs at once, all from one address, would use up Nomad's connections.
const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });

const APPLY = ["apply", "--yes"];
const FAILS = "echo out of $((6 * 7)) ideas >&2; exit 3";

test.concurrent("a group that cannot be placed fails within a minute, and names what is exhausted", async () => {
  const huge = project(cluster, { "huge.nomad.hcl": service("huge", { memory: 9_000_000 }) });
  expect((await huge.plan()).findings).toMatchObject([{ severity: "warning", code: "unplaceable" }]);
  const started = Date.now();
  const { code, stderr } = await huge.run(APPLY);
  expect(Date.now() - started).toBeLessThan(60_000);
  expect(stderr).toMatch(/job\/default\/huge failed\n.*"main" cannot be placed: memory is exhausted on 1 node/);
  expect(code).toBe(1);
});

test.concurrent("a job that no node would run has not succeeded, whatever its type", async () => {
  const files = Object.entries({ service, system, batch, sysbatch }).map(([type, build]) => [
    `${type}.nomad.hcl`,
    build(`nowhere-${type}`, { datacenter: "moon" }),
  ]);
  const { stdout, stderr } = await project(cluster, Object.fromEntries(files)).run(APPLY);
  expect(stdout).toContain("Not finished: 4 failed");
  expect(stderr.match(/failed\n.*no node is ready in its datacenters/g)).toHaveLength(4);
});

test.concurrent("an auto-revert is a failure, and the next plan says that this version failed", async () => {
  const update = { auto_revert: true, healthy_deadline: "20s", progress_deadline: "21s" };
  const app = project(cluster, { "app.nomad.hcl": service("reverts", { update: { auto_revert: true } }) });
  await app.apply();
  app.write("app.nomad.hcl", service("reverts", { update, script: FAILS }));
  const { code, stderr } = await app.run(APPLY);
  expect(stderr).toContain("Nomad reverted the job to version 0");
  expect(stderr).toContain("out of 42 ideas");
  expect(code).toBe(1);
  expect((await app.must(["plan"])).stdout).toMatch(/update job\/default\/reverts[\s\S]*This version failed/);
});

test.concurrent("a manual canary ends the wait with how to promote it, and holds dependants until then", async () => {
  const canary = (release: string) => service("canary", { update: { canary: 1 }, env: { RELEASE: release } });
  const app = project(cluster, { "canary.nomad.hcl": canary("1") });
  await app.apply();
  app.write("canary.nomad.hcl", canary("2"));
  app.write("after.nomad.hcl", periodic("after-canary"));
  app.write("hlx.hcl", dependsOn("after-canary", "canary"));
  const { code, stderr } = await app.run(APPLY);
  expect(stderr).toContain("job/default/after-canary held back");
  expect(code).toBe(1);
  expect(await cluster.get("/v1/job/after-canary")).toBeUndefined();

  expect(stderr).toContain("`hlx promote job/default/canary`");
  const { ID } = await cluster.get("/v1/job/canary/deployment");
  expect((await cluster.nomad(["deployment", "promote", "-detach", ID])).code).toBe(0);
  await app.apply();
  expect(await cluster.get("/v1/job/after-canary")).toBeDefined();
});

test.concurrent("a service is done when its deployment has succeeded, through a canary that promotes itself", async () => {
  const update = { canary: 1, auto_promote: true };
  const app = project(cluster);
  for (const [version, RELEASE] of ["1", "2"].entries()) {
    app.write("app.nomad.hcl", service("promotes", { update, env: { RELEASE } }));
    await app.apply();
    const deployment = await cluster.get("/v1/job/promotes/deployment");
    expect(deployment).toMatchObject({ Status: "successful", JobVersion: version });
  }
});

test.concurrent("with max_parallel = 0 there is no deployment, and the new allocation is awaited", async () => {
  const app = project(cluster);
  for (const [version, RELEASE] of ["1", "2"].entries()) {
    app.write("app.nomad.hcl", service("forced", { update: { max_parallel: 0 }, env: { RELEASE } }));
    await app.apply();
    expect(await cluster.get("/v1/job/forced/allocations")).toContainEqual(
      expect.objectContaining({ JobVersion: version, ClientStatus: "running" }),
    );
  }
});

test.concurrent("a system job is done when it runs, and a sysbatch job when it has finished", async () => {
  await project(cluster, {
    "a.nomad.hcl": system("everywhere"),
    "b.nomad.hcl": sysbatch("sweep", { script: "sleep 1" }),
  }).apply();
  expect(await runningAllocations(cluster, "everywhere")).toHaveLength(1);
  expect(await cluster.get("/v1/job/sweep/allocations")).toMatchObject([{ ClientStatus: "complete" }]);
});

test.concurrent("a batch, sysbatch or system job whose task fails is a failure", async () => {
  const { code, stdout, stderr } = await project(cluster, {
    "a.nomad.hcl": batch("bad-batch", { script: FAILS }),
    "b.nomad.hcl": sysbatch("bad-sysbatch", { script: FAILS }),
    "c.nomad.hcl": system("bad-system", { script: FAILS }),
  }).run(APPLY);
  expect(stdout).toContain("Not finished: 3 failed");
  expect(stderr).toMatch(/(out of 42 ideas[\s\S]*){3}/);
  expect(code).toBe(1);
});

test.concurrent("periodic, parameterized and count 0 jobs have nothing to wait for", async () => {
  const { stdout } = await project(cluster, {
    "a.nomad.hcl": periodic("nightly"),
    "b.nomad.hcl": parameterized("on-demand"),
    "c.nomad.hcl": service("parked", { count: 0 }),
  }).apply("--timeout", "30s");
  expect(stdout).toContain("Done: 3 created");
});

test.concurrent("a failed task shows its last events and the end of its stderr, masked", async () => {
  const leaky = project(cluster, {
    "leaky.nv.hcl": variable("nomad/jobs/leaky", { phrase: "correct-horse-battery" }),
    "leaky.nomad.hcl": service("leaky", {
      template: '{{ with nomadVar "nomad/jobs/leaky" }}rejected {{ .phrase }}{{ end }}',
      script: "seq -f 'line %g.' 50 >&2; cat local/config >&2; exit 9",
    }),
  });
  const { code, output } = await leaky.run([...APPLY, "--show-logs"]);
  expect(output).toContain("Exit Code: 9");
  expect(output).toMatch(/line 50\.\n\s+rejected \(sensitive\)/);
  expect(output).not.toContain("line 1.");
  expect(output).not.toContain("correct-horse");
  expect(code).toBe(1);
  // Nothing has changed, and it is still broken.
  expect((await leaky.run(APPLY)).code).toBe(1);
  expect((await leaky.must(["status"])).stdout).toMatch(/job\/default\/leaky +synced +failed/);
});

test.concurrent("a failed task's stderr is shown even if the first request for it is lost", async () => {
  const proxy = await startProxy(cluster);
  proxy.fault = ({ path }) => {
    if (!path.includes("/fs/logs/")) return;
    proxy.fault = undefined;
    return "drop";
  };
  const { stderr } = await project(proxy, { "a.nomad.hcl": batch("lost-log", { script: FAILS }) }).run(APPLY);
  await proxy.stop();
  expect(stderr).toContain("out of 42 ideas");
});

test.concurrent("a batch job that is stopped half way has not finished", async () => {
  const app = project(cluster, {
    "hlx.hcl": dependsOn("after-cut", "cut"),
    "cut.nomad.hcl": batch("cut", { script: "exec sleep 3600" }),
    "after.nomad.hcl": periodic("after-cut"),
  });
  const run = app.spawn(APPLY);
  await until(async () => (await runningAllocations(cluster, "cut")).length > 0, "the job to run");
  await cluster.api("DELETE", "/v1/job/cut");
  expect((await run.done).code).toBe(1);
  expect(await app.changes()).toEqual(["update job/default/cut (drift)", "create job/default/after-cut"]);
});

test.concurrent("a token that may read jobs but not list them still sees them become healthy", async () => {
  const ledger = 'path "hlx/*" { capabilities = ["list", "read", "write", "destroy"] }';
  const rules = `namespace "default" {\ncapabilities = ["read-job", "submit-job"]\nvariables {\n${ledger}\n}\n}`;
  const env = { NOMAD_TOKEN: await cluster.tokenFor(rules) };
  await project(cluster, { "a.nomad.hcl": service("unlisted") }).must(APPLY, { env });
  expect(await runningAllocations(cluster, "unlisted")).toHaveLength(1);
});

test.concurrent("--timeout ends a wait, and the next run takes it up again", async () => {
  const slow = project(cluster);
  slow.write("slow.nomad.hcl", batch("slow", { script: `until test -e ${slow.dir}/go; do sleep 0.2; done` }));
  const { code, stderr } = await slow.run([...APPLY, "--timeout", "1s"]);
  expect(stderr).toContain("Still not ready after 1");
  expect(code).toBe(1);
  expect(await slow.plan()).toMatchObject({ changes: [], unsettled: ["job/default/slow"] });
  slow.write("go", "");
  await slow.apply();
  expect(await cluster.get("/v1/job/slow/allocations")).toMatchObject([{ ClientStatus: "complete" }]);
});

test.concurrent("waiting on many jobs does not poll each", async () => {
  const names = Array.from({ length: 30 }, (_, number) => `many-${number}`);
  const proxy = await startProxy(cluster);
  const files = names.map((name) => [`${name}.nomad.hcl`, service(name, { datacenter: "moon" })]);
  const { stdout } = await project(proxy, Object.fromEntries(files)).run([...APPLY, "--timeout", "4s"]);
  await proxy.stop();
  expect(stdout).toContain("30 failed");
  const polls = proxy.requests.filter(({ path }) => /^\/v1\/job\/.*\/allocations$/.test(path));
  // The first few to be written are asked about alone, until the others join them.
  expect(new Set(polls.map(({ path }) => path)).size).toBeLessThan(10);
});
