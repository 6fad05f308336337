import { expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { batch, type JobOptions, namespace, parameterized, periodic, service, variable } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ client: true });

/** These jobs only have to exist, so they are for a datacenter with no node. */
const IDLE = { datacenter: "moon" };

/** Collects finished jobs until this one is gone. */
const collected = (name: string) =>
  until(async () => {
    await cluster.api("PUT", "/v1/system/gc");
    return !(await cluster.get(`/v1/job/${name}`));
  }, `${name} to be collected`);

async function edit(name: string, change: (job: { TaskGroups: { Count: number }[]; Stop: boolean }) => void) {
  const job = await cluster.get(`/v1/job/${name}`);
  change(job);
  await cluster.api("POST", "/v1/jobs", { Job: job });
}

test("an edited, a stopped and a deleted object are each shown as drift and repaired", async () => {
  const app = project(cluster, {
    "edited.nomad.hcl": service("edited", IDLE),
    "stopped.nomad.hcl": service("stopped", IDLE),
    "paused.nomad.hcl": periodic("paused"),
    "purged.nomad.hcl": periodic("purged"),
    "edited.nv.hcl": variable("edited", { a: "1" }),
    "deleted.nv.hcl": variable("deleted", { a: "1" }),
    "deleted.namespace.hcl": namespace("deleted"),
  });
  await app.submit();
  await runJob(cluster, service("edited", { ...IDLE, env: { BY: "hand" } }));
  await cluster.api("PUT", "/v1/var/edited", { Items: { a: "1", b: "2" } });
  for (const path of ["job/stopped", "job/paused", "job/purged?purge=true", "var/deleted", "namespace/deleted"])
    await cluster.api("DELETE", `/v1/${path}`);
  expect(await app.changes()).toEqual([
    "create namespace/deleted (drift)",
    "create variable/default/deleted (drift)",
    "update variable/default/edited (drift)",
    "update job/default/edited (drift)",
    "update job/default/paused (drift)",
    "create job/default/purged (drift)",
    "update job/default/stopped (drift)",
  ]);
  expect((await app.must(["status"])).stdout).toMatch(/job\/default\/stopped +drifted +failed \(The job has been st/);
  await app.submit();
  expect(await app.changes("--full")).toEqual([]);
  expect((await cluster.get("/v1/job/stopped")).Stop).toBe(false);
  expect((await cluster.get("/v1/var/edited")).Items).toEqual({ a: "1" });
});

test("a job stopped and started by hand, or a variable written again, is not drift and stays owned", async () => {
  const app = project(cluster, {
    "a.nomad.hcl": service("bounced", IDLE),
    "a.nv.hcl": variable("rewritten", { a: "1" }),
  });
  await app.submit();
  await cluster.api("DELETE", "/v1/job/bounced");
  await edit("bounced", (job) => Object.assign(job, { Stop: false }));
  await cluster.api("PUT", "/v1/var/rewritten", { Items: { a: "1" } });
  expect(await app.changes()).toEqual([]);
  app.remove("a.nomad.hcl");
  expect(await app.changes()).toEqual(["purge job/default/bounced"]);
});

test("a comment or a moved file changes nothing in the cluster", async () => {
  const app = project(cluster, { "a.nomad.hcl": service("moved", IDLE) });
  await app.submit();
  app.remove("a.nomad.hcl");
  app.write("jobs/b.nomad.hcl", `# A comment\n${service("moved", IDLE)}`);
  expect(await app.changes()).toEqual([]);
  await app.submit();
  expect((await cluster.get("/v1/job/moved")).Version).toBe(0);
});

test("an autoscaled count is kept, per group, even through an update", async () => {
  const fixed = 'group "fixed" {\ntask "t" {\ndriver = "raw_exec"\nconfig { command = "/bin/true" }\n}\n}';
  const file = (RELEASE: string) =>
    service("scaled", { ...IDLE, count: 2, env: { RELEASE }, job: fixed, group: "scaling {\nmin = 1\nmax = 9\n}" });
  const counts = async () =>
    (await cluster.get("/v1/job/scaled")).TaskGroups.map(({ Count }: { Count: number }) => Count);
  const scale = (group: number, Count: number) =>
    edit("scaled", (job) => Object.assign(job.TaskGroups[group] ?? {}, { Count }));
  const app = project(cluster, { "a.nomad.hcl": file("1") });
  await app.submit();
  expect(await app.changes("--full")).toEqual([]);

  await scale(1, 5);
  expect(await app.changes()).toEqual([]);
  await scale(0, 4);
  expect((await app.plan()).changes).toMatchObject([{ cause: "drift", diff: [{ path: ['group "fixed"', "Count"] }] }]);
  app.write("a.nomad.hcl", file("2"));
  await app.submit();
  expect(await counts()).toEqual([1, 5]);
});

test("blocks that Nomad always reports as edited give no lasting diff", async () => {
  const group = `network {
      port "http" {}
    }
    service {
      name = "native"
      port = "http"
      task = "app"
      connect { native = true }
      check {
        type = "tcp"
        interval = "1m"
        timeout = "1s"
      }
    }`;
  const app = project(cluster, {
    "a.nomad.hcl": service("native", { ...IDLE, group }),
    "b.nomad.hcl": service("countless", { ...IDLE, group: "scaling {\nmin = 2\nmax = 3\npolicy { a = 1 }\n}" }),
    "c.nomad.hcl": service("disabled", { ...IDLE, count: 1, group: "scaling {\nenabled = false\nmax = 3\n}" }),
    "d.nomad.hcl": service("random", { ...IDLE, job: "meta { run = uuidv4() }" }),
  });
  await app.submit();
  expect(await app.changes("--full")).toEqual([]);
  await edit("disabled", (job) => Object.assign(job.TaskGroups[0] ?? {}, { Count: 3 }));
  expect(await app.changes()).toEqual(["update job/default/disabled (drift)"]);
});

const VOLUME = 'volume "data" {\ntype = "host"\nsource = "data"\n}';
const SECOND_TASK =
  'task "main" {\ndriver = "raw_exec"\nconfig { command = "/bin/true" }\nlogs {\nmax_files = 1\nmax_file_size = 1\n}\n}';

/** `on` picks one of a block's two settings, or leaves it out. */
const BLOCKS: Record<string, (on: (first: string, second: string) => string) => JobOptions> = {
  "job-spread": (on) => ({ job: on('spread { attribute = "a" }', 'spread { attribute = "b" }') }),
  "spread-target": (on) => ({
    group: on('spread { attribute = "a" }', 'spread {\nattribute = "a"\ntarget "x" { percent = 10 }\n}'),
  }),
  stagger: (on) => ({ job: on('update { stagger = "1s" }', 'update { stagger = "2s" }') }),
  migrate: (on) => ({ group: on('migrate { min_healthy_time = "1s" }', 'migrate { health_check = "task_states" }') }),
  "job-migrate": (on) => ({ job: on('migrate { min_healthy_time = "1s" }', 'migrate { min_healthy_time = "2s" }') }),
  lifecycle: (on) => ({
    group: SECOND_TASK,
    task: on('lifecycle { hook = "prestart" }', 'lifecycle { hook = "poststop" }'),
  }),
  "task-restart": (on) => ({ task: on("restart { attempts = 1 }", 'restart { delay = "1s" }') }),
  "volume-mount": (on) => ({
    group: VOLUME,
    task: on(...both((path) => `volume_mount {\nvolume = "data"\ndestination = "/${path}"\n}`)),
  }),
  "csi-plugin": (on) => ({ task: on(...both((id) => `csi_plugin {\nid = "${id}"\ntype = "node"\n}`)) }),
  "device-constraint": (on) => ({
    resources: `device "gpu" {\n${on(...both((value) => `constraint {\nattribute = "x"\nvalue = "${value}"\n}`))}\n}`,
  }),
  "device-affinity": (on) => ({
    resources: `device "gpu" {\n${on(...both((value) => `affinity {\nattribute = "x"\nvalue = "${value}"\n}`))}\n}`,
  }),
  "shutdown-delay": (on) => ({ group: on('shutdown_delay = "1s"', 'shutdown_delay = "2s"') }),
  "template-owner": (on) => ({
    task: `template {\ndestination = "x"\ndata = "x"\n${on("uid = 1", "uid = 2")}\n}`,
  }),
};

function both(text: (value: string) => string): [string, string] {
  return [text("a"), text("b")];
}

test("adding, editing and removing a block is applied, even where Nomad's own diff misses it", async () => {
  const app = project(cluster);
  const names = Object.keys(BLOCKS).sort();
  const write = (setting?: number) => {
    for (const [name, options] of Object.entries(BLOCKS))
      app.write(`${name}.nomad.hcl`, service(name, { ...IDLE, ...options((...texts) => texts[setting ?? 2] ?? "") }));
  };
  write();
  await app.submit();
  for (const setting of [0, 1, undefined]) {
    write(setting);
    expect(await app.changes()).toEqual(names.map((name) => `update job/default/${name}`));
    await app.submit();
    expect(await app.changes("--full")).toEqual([]);
  }
  await runJob(cluster, service("job-spread", { ...IDLE, job: 'spread { attribute = "a" }' }));
  expect((await app.must(["plan"])).stdout).toMatch(/\(drift from .*\n +Spread 1\n +- Attribute: "a"/);
});

test("a finished batch job does not run again, even once collected, until it is changed", async () => {
  const app = project(cluster);
  const file = (mark: string) => batch("once", { script: `echo ${mark} >> ${app.dir}/runs` });
  app.write("a.nomad.hcl", file("a"));
  await app.apply();
  expect(await app.changes("--full")).toEqual([]);
  await collected("once");
  expect(await app.changes()).toEqual([]);
  app.write("a.nomad.hcl", `# A comment\n${file("a")}`);
  await app.apply("--full");
  app.write("a.nomad.hcl", file("b"));
  await app.apply();
  expect(app.read("runs")).toBe("a\nb\n");
});

test("a batch job that failed and was collected runs again, even if a run is killed on the way", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy);
  app.write("a.nomad.hcl", batch("retried", { script: `test -e ${app.dir}/mended` }));
  expect((await app.run(["apply", "--yes"])).code).toBe(1);
  await collected("retried");

  const run = app.spawn(["apply", "--yes"]);
  proxy.fault = ({ method, path }) => {
    if (method !== "POST" || path !== "/v1/job/retried") return;
    run.kill("SIGKILL");
    return "drop";
  };
  await run.done;
  proxy.reset();
  expect(await app.changes()).toEqual(["create job/default/retried (drift)"]);
  app.write("mended", "");
  await app.apply();
  await proxy.stop();
});

test("the children of periodic and parameterized jobs are left alone, even when their parents go", async () => {
  const app = project(cluster, { "a.nomad.hcl": periodic("cron", IDLE), "b.nomad.hcl": parameterized("queue", IDLE) });
  await app.submit();
  await cluster.api("POST", "/v1/job/cron/periodic/force");
  await cluster.api("POST", "/v1/job/queue/dispatch", {});
  expect(await app.changes("--full")).toEqual([]);
  await app.must(["destroy", "--yes"]);
  for (const parent of ["cron", "queue"])
    expect(await cluster.get(`/v1/jobs?prefix=${parent}`)).toMatchObject([{ ParentID: parent, Stop: false }]);
});
