import { expect, test } from "bun:test";
import { policy, putPolicy, role, token } from "../support/acl.ts";
import { until, useCluster } from "../support/cluster.ts";
import { periodic, service, variable } from "../support/jobs.ts";
import { outsideCause } from "../support/outside-cause.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });

const APPLY = ["apply", "--yes"];
const exists = async (path: string) => (await cluster.get(`/v1/${path}`)) !== undefined;
const isServing = async (job: string) => (await runningAllocations(cluster, job).catch(() => [])).length === 1;
const reads = (path: string) => `{{ with nomadVar "${path}" }}{{ .a }}{{ end }}`;
const keptIn = async (app: ReturnType<typeof project>, ...flags: string[]) =>
  (await app.plan(...flags)).kept.map(({ address, reason }) => `${address}: ${reason}`);

/** With bystanders, so that no purge here is more than half of the project. */
function projectWith(name: string, files: Record<string, string>, through: { env } = cluster) {
  const bystanders = [1, 2, 3].map((n) => [`other-${n}.nv.hcl`, variable(`${name}/other-${n}`, { a: "1" })]);
  return project(through, { ...Object.fromEntries(bystanders), ...files });
}

/** A job that reads its own variable. */
const reader = (name: string, options = {}) => ({
  "job.nomad.hcl": service(name, { template: reads(`nomad/jobs/${name}`), ...options }),
  "var.nv.hcl": variable(`nomad/jobs/${name}`, { a: "1" }),
});

test.concurrent.each([
  ["within its file", "same", "web.nomad.hcl"],
  ["together with its file", "moved", "site.nomad.hcl"],
])("a job renamed %s stays through every run until its successor is healthy", async (_how, id, file) => {
  const [web, site] = [`${id}-web`, `${id}-site`];
  const app = projectWith(id, { "web.nomad.hcl": service(web) });
  await app.apply();
  app.remove("web.nomad.hcl");
  app.write(file, service(site, { script: "exit 1" }));
  expect((await app.run(["reconcile"])).code).toBe(1);

  app.write("news.nv.hcl", variable(`${id}/news`, { a: "1" }));
  const second = await app.run(["reconcile"]);
  expect(second.stdout).toContain(
    `held back job/default/${web}: It is not purged. job/default/${site} takes its place`,
  );
  expect([second.code, await exists(`var/${id}/news`)]).toEqual([1, true]);
  expect((await app.must(["plan"])).stdout).toMatch(
    new RegExp(`keep job/default/${web}[^]*--replace job/default/${web}`),
  );
  expect((await app.run(["reconcile", "--check"])).code).toBe(2);
  for (const flags of [[], ["--detach"], ["--target", `job/default/${web}`]]) await app.run([...APPLY, ...flags]);
  expect(await isServing(web)).toBe(true);

  app.write(file, service(site));
  await app.must(["reconcile"]);
  expect([await exists(`job/${web}`), await isServing(site)]).toEqual([false, true]);
  expect(await app.plan()).toMatchObject({ changes: [], kept: [] });
});

test.concurrent("one apply revives a successor and then makes the purge that waited for it", async () => {
  const cause = outsideCause();
  const app = projectWith("mend", { "web.nomad.hcl": service("mend-web") });
  await app.apply();
  app.write("web.nomad.hcl", service("mend-site", { script: cause.service }));
  expect((await app.run(APPLY)).code).toBe(1);
  cause.mend();
  await app.apply();
  expect([await exists("job/mend-web"), await isServing("mend-site")]).toEqual([false, true]);
});

test.concurrent("--detach leaves a running job until a later run has seen its successor healthy", async () => {
  const app = projectWith("detach", { "web.nomad.hcl": service("detach-web") });
  await app.apply();
  app.write("web.nomad.hcl", service("detach-bad", { script: "exit 1" }));
  expect((await app.submit()).stdout).toContain("--detach does not wait");
  expect((await app.run(["reconcile"])).code).toBe(1);
  expect(await isServing("detach-web")).toBe(true);

  app.remove("web.nomad.hcl");
  app.write("renamed-again.nomad.hcl", service("detach-good"));
  await app.submit();
  expect(await isServing("detach-web")).toBe(true);
  await app.must(["reconcile"]);
  expect([await exists("job/detach-web"), await exists("job/detach-bad")]).toEqual([false, false]);
});

test.concurrent("a job that was failing already holds up no other job's purge", async () => {
  const app = projectWith("apart", {
    "old.nomad.hcl": service("apart-old"),
    "sick.nomad.hcl": service("apart-sick", { script: "exit 1" }),
  });
  await app.run(APPLY);
  app.remove("old.nomad.hcl");
  expect((await app.run(["reconcile"])).stdout).toContain("purged job/default/apart-old");
});

test.concurrent("a variable stays while the version that Nomad reverted to reads it", async () => {
  const app = projectWith("revert", reader("revert", { update: { auto_revert: true } }));
  await app.apply();
  const update = { auto_revert: true, healthy_deadline: "4s", progress_deadline: "6s" };
  app.write("job.nomad.hcl", service("revert", { update, script: "exit 1" }));
  app.remove("var.nv.hcl");
  for (let run = 0; run < 2; run++) expect((await app.run(["reconcile"])).code).toBe(1);
  expect(await keptIn(app)).toEqual(["variable/default/nomad/jobs/revert: in-use"]);
  expect(await exists("var/nomad/jobs/revert")).toBe(true);

  app.write("job.nomad.hcl", service("revert"));
  await app.must(["reconcile"]);
  expect(await exists("var/nomad/jobs/revert")).toBe(false);
});

test.concurrent.each([
  ["waited for", "canary-a", []],
  ["submitted with --detach", "canary-b", ["--detach"]],
])("a variable stays until the canary that drops it, %s, has been promoted", async (_how, name, flags) => {
  const update = { canary: 1 };
  const app = projectWith(name, reader(name, { update }));
  await app.apply();
  app.write("job.nomad.hcl", service(name, { update }));
  app.remove("var.nv.hcl");
  await app.run([...APPLY, ...flags]);
  for (let run = 0; run < 2; run++) expect((await app.run(["reconcile"])).code).toBe(1);
  expect(await exists(`var/nomad/jobs/${name}`)).toBe(true);

  const { ID } = await cluster.get(`/v1/job/${name}/deployment`);
  await cluster.api("POST", `/v1/deployment/promote/${ID}`, { DeploymentID: ID, All: true });
  await app.must(["reconcile"]);
  expect(await exists(`var/nomad/jobs/${name}`)).toBe(false);
});

test.concurrent.each([
  ["drops it", "paused-a", (app) => app.write("job.nomad.hcl", service("paused-a"))],
  ["is gone too", "paused-b", (app) => app.remove("job.nomad.hcl")],
])("a suspended job keeps its variable when its file %s", async (_what, name, edit) => {
  const app = projectWith(name, reader(name));
  await app.apply();
  await app.must(["suspend", `job/default/${name}`]);
  edit(app);
  app.remove("var.nv.hcl");
  const held = await app.run(["reconcile"]);
  expect(held).toMatchObject({ code: 1, stdout: expect.stringContaining(`job/default/${name} still uses it`) });
  expect(await exists(`var/nomad/jobs/${name}`)).toBe(true);
  await app.must(["resume"]);
  await app.must(["reconcile"]);
  expect(await exists(`var/nomad/jobs/${name}`)).toBe(false);
});

test.concurrent.each([
  ["names it", "path-a", reads("nomad/jobs/path-a")],
  ["computes its path", "path-b", '{{ with nomadVar (printf "nomad/jobs/%s" (env "NOMAD_JOB_ID")) }}{{ .a }}{{ end }}'],
])("a variable whose path changed stays while a job %s", async (_how, name, template) => {
  const app = projectWith(name, reader(name, { template }));
  await app.apply();
  app.write("var.nv.hcl", variable(`nomad/jobs/${name}/main`, { a: "1" }));
  expect((await app.run(["reconcile"])).code).toBe(1);
  expect(await app.run(APPLY)).toMatchObject({ code: 1, stdout: expect.stringContaining("1 purge held") });
  expect([await exists(`var/nomad/jobs/${name}`), await exists(`var/nomad/jobs/${name}/main`)]).toEqual([true, true]);

  app.write("job.nomad.hcl", service(name, { template: reads(`nomad/jobs/${name}/main`) }));
  await app.run([...APPLY, "--target", `variable/default/nomad/jobs/${name}`]);
  expect(await exists(`var/nomad/jobs/${name}`)).toBe(true);
  await app.apply();
  expect(await exists(`var/nomad/jobs/${name}`)).toBe(false);
});

test.concurrent("a variable that no template asks for is purged, even if the job could read it", async () => {
  const template = [
    '{{/* nomadVar "nomad/jobs/idle" */}} nomadVar "nomad/jobs/idle"',
    '{{ range nomadVarList "nomad/jobs/idle/main" }}{{ with nomadVar .Path }}{{ end }}{{ end }}',
  ].join("\n");
  const app = projectWith("idle", reader("idle", { template }));
  await app.apply();
  app.remove("var.nv.hcl");
  await app.must(["reconcile"]);
  expect(await exists("var/nomad/jobs/idle")).toBe(false);
});

test.concurrent.each([
  [
    "lists it",
    "listed",
    '{{ range nomadVarList "listed/d" }}{{ with nomadVar .Path }}{{ .a }}{{ end }}{{ end }}',
    true,
  ],
  ["asks if it exists", "asked", '{{ if nomadVarExists "asked/db" }}yes{{ end }}', true],
  ["computes its end", "ended", '{{ with nomadVar (printf "ended/d%s" (env "TIER")) }}{{ .a }}{{ end }}', true],
  ["pipes its path", "piped", '{{ with "piped/db" | nomadVar }}{{ .a }}{{ end }}', false],
  ["names its path", "named", '{{ $path := "named/db" }}{{ with nomadVar $path }}{{ .a }}{{ end }}', false],
])("a variable stays while a template %s", async (_how, name, template, mayBeOverridden) => {
  const job = periodic(name, { template });
  const app = projectWith(name, { "job.nomad.hcl": job, "var.nv.hcl": variable(`${name}/db`, { a: "1" }) });
  await app.apply();
  app.remove("var.nv.hcl");
  expect((await app.run(["reconcile"])).code).toBe(1);
  app.write("job.nomad.hcl", periodic(name, { template, env: { EDITED: "1" } }));
  const { code, stdout } = await app.run(APPLY);
  expect([code, await exists(`var/${name}/db`)]).toEqual([1, true]);
  expect(stdout.includes(`--replace variable/default/${name}/db`)).toBe(mayBeOverridden);

  await app.run([...APPLY, "--replace", `variable/default/${name}/db`]);
  expect(await exists(`var/${name}/db`)).toBe(!mayBeOverridden);
});

test.concurrent("a path of which nothing is known holds the variables that the task is allowed to read", async () => {
  const rules = 'namespace "default" {\nvariables {\npath "vague/granted" {\ncapabilities = ["read"]\n}\n}\n}';
  await putPolicy(cluster, "vague", rules, { JobACL: { Namespace: "default", JobID: "vague" } });
  await runJob(cluster, periodic("vague", { template: '{{ with nomadVar (env "WHERE") }}{{ .a }}{{ end }}' }));
  const paths = ["nomad/jobs/vague", "nomad/jobs/vague-not", "vague/denied", "vague/granted"];
  const files = Object.fromEntries(paths.map((path, at) => [`${at}.nv.hcl`, variable(path, { a: "1" })]));
  const app = projectWith("vague", files);
  await app.apply();
  for (const file of Object.keys(files)) app.remove(file);
  const kept = ["variable/default/nomad/jobs/vague: in-use", "variable/default/vague/granted: in-use"];
  expect((await keptIn(app)).sort()).toEqual(kept);
});

test.concurrent("a policy or a role stays while a token or a role from outside the project holds it", async () => {
  const own = policy("held-own") + token("held-own", { policies: ["held-own"] });
  const lent = policy("held-a") + policy("held-b") + policy("held-c") + role("held-c", "held-c");
  const app = projectWith("held", { "acl.hcl": own + lent });
  await app.apply();
  const create = (more: object) => cluster.api("POST", "/v1/acl/token", { Name: "ci", Type: "client", ...more });
  const { AccessorID } = await create({ Policies: ["held-a"] });
  await create({ Roles: [{ Name: "held-c" }] });
  await cluster.api("POST", "/v1/acl/role", { Name: "outsider", Policies: [{ Name: "held-b" }] });

  app.remove("acl.hcl");
  const { code, stdout } = await app.run(["reconcile", "--allow-mass-purge"]);
  expect([code, stdout]).toEqual([1, expect.stringContaining(`acl_token/ci (accessor ${AccessorID.slice(0, 8)})`)]);
  const held = ["acl_policy/held-a", "acl_policy/held-b", "acl_policy/held-c", "acl_role/held-c"];
  expect((await keptIn(app)).sort()).toEqual(held.map((address) => `${address}: in-use`));
  expect(await exists("acl/policy/held-own")).toBe(false);

  await cluster.api("DELETE", `/v1/acl/token/${AccessorID}`);
  await app.apply("--allow-mass-purge", "--replace", "acl_policy/held-b", "--replace", "acl_role/held-c");
  expect(await app.plan()).toMatchObject({ changes: [], kept: [] });
});

test.concurrent("a variable stays, even through destroy, while someone else's job reads it", async () => {
  const app = projectWith("lent", { "var.nv.hcl": variable("lent/shared", { a: "1" }) });
  await app.apply();
  await runJob(cluster, periodic("borrower", { template: reads("lent/shared") }));
  const { code, stdout } = await app.run(["destroy", "--yes"]);
  expect(stdout).toContain("job/default/borrower still uses it: this project does not manage it");
  expect([code, await exists("var/lent/shared"), await exists("var/lent/other-1")]).toEqual([1, true, false]);
  await cluster.api("DELETE", "/v1/job/borrower");
  await app.must(["destroy", "--yes"]);
  expect(await exists("var/lent/shared")).toBe(false);
});

test.concurrent("a held object that someone has deleted is simply no longer owned", async () => {
  const app = projectWith("gone", {
    "job.nomad.hcl": periodic("gone", { template: reads("nomad/jobs/gone") }),
    "var.nv.hcl": variable("nomad/jobs/gone", { a: "1" }),
  });
  await app.apply();
  app.remove("var.nv.hcl");
  expect(await keptIn(app)).toHaveLength(1);
  await cluster.api("DELETE", "/v1/var/nomad/jobs/gone");
  await app.must(["reconcile"]);
  expect(await keptIn(app)).toEqual([]);
});

test.concurrent("with --keep-going, an error in planning one removal stops every purge", async () => {
  const proxy = await startProxy(cluster);
  const files = { "job.nomad.hcl": periodic("doubt"), "var.nv.hcl": variable("doubt/a", { a: "1" }) };
  const app = projectWith("doubt", files, proxy);
  await app.apply();
  for (const file of Object.keys(files)) app.remove(file);
  proxy.fault = ({ path }) => (path === "/v1/job/doubt" ? { status: 403, body: "Permission denied" } : undefined);
  const { code, stdout } = await app.run([...APPLY, "--keep-going"]);
  expect([code, await exists("var/doubt/a")]).toEqual([1, true]);
  expect(stdout).toContain("Nothing is purged while a file has an error");
  proxy.reset();
  await app.apply("--keep-going");
  await proxy.stop();
  expect(await exists("var/doubt/a")).toBe(false);
});

test.concurrent("reconcile holds a mass purge and does the rest of its work", async () => {
  const app = projectWith("mass", { "kept.nv.hcl": variable("mass/kept", { a: "1" }) });
  await app.apply();
  for (const n of [1, 2, 3]) app.remove(`other-${n}.nv.hcl`);
  await cluster.api("DELETE", "/v1/var/mass/kept");
  expect(await app.run(["reconcile"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--allow-mass-purge"),
  });
  expect(await cluster.get("/v1/vars?prefix=mass/")).toHaveLength(4);
  await app.must(["reconcile", "--allow-mass-purge"]);
  expect(await cluster.get("/v1/vars?prefix=mass/")).toHaveLength(1);
});

test.concurrent("a mass purge stays held after the run that held it has made the project larger", async () => {
  const set = (half: string) =>
    Object.fromEntries([1, 2, 3].map((n) => [`${half}${n}.nv.hcl`, variable(`swap/${half}${n}`, { a: "1" })]));
  const app = project(cluster, set("a"));
  await app.apply();
  for (const file of Object.keys(set("a"))) app.remove(file);
  for (const [file, text] of Object.entries(set("b"))) app.write(file, text);
  for (const args of [["reconcile"], ["reconcile"], APPLY]) {
    expect(await app.run(args)).toMatchObject({ code: 1, output: expect.stringContaining("--allow-mass-purge") });
    expect(await cluster.get("/v1/vars?prefix=swap/")).toHaveLength(6);
  }

  // A file that comes back and is then deleted alone is an ordinary deletion.
  app.write("a1.nv.hcl", set("a")["a1.nv.hcl"]);
  await app.run(["reconcile"]);
  app.remove("a1.nv.hcl");
  await app.run(["reconcile"]);
  expect(await cluster.get("/v1/vars?prefix=swap/a")).toHaveLength(2);
  await app.must(["reconcile", "--allow-mass-purge"]);
  expect(await cluster.get("/v1/vars?prefix=swap/a")).toEqual([]);
});

test.concurrent.each([
  ["a broader", "broad", "variable/*"],
  ["the same", "twice", "variable/default/twice/db"],
])("a typo does not hand a protected object to %s glob's protect = false", async (_which, name, glob) => {
  const rule = (glob: string, protect: boolean) => `resource "${glob}" {\n  protect = ${protect}\n}\n`;
  const address = `variable/default/${name}/db`;
  const app = projectWith(name, {
    "hlx.hcl": rule(glob, false) + rule(address, true),
    "db.nv.hcl": variable(`${name}/db`, { a: "1" }),
  });
  await app.apply();
  app.write("hlx.hcl", rule(glob, false) + rule(`variable/default/${name}/bd`, true));
  expect((await app.apply()).stderr).toContain(`${address} stays protected`);
  app.remove("db.nv.hcl");
  for (const _run of [1, 2]) await app.must(["reconcile"]);
  expect(await keptIn(app)).toEqual([`${address}: protected`]);

  app.write("hlx.hcl", rule(glob, false) + rule(address, false));
  await app.must(["reconcile"]);
  expect(await exists(`var/${name}/db`)).toBe(false);
});

test.concurrent.each([
  ["a typo in its glob", "typo", 'resource "variable/default/tpyo/*" {\n  protect = true\n}\n'],
  ["an emptied hlx.hcl", "emptied", ""],
])("protection outlasts %s, and ends with protect = false", async (_slip, name, slip) => {
  const rule = (protect: boolean) => `resource "variable/default/${name}/db" {\n  protect = ${protect}\n}\n`;
  const app = projectWith(name, { "hlx.hcl": rule(true), "db.nv.hcl": variable(`${name}/db`, { a: "1" }) });
  await app.apply();
  app.write("hlx.hcl", slip);
  app.write("db.nv.hcl", variable(`${name}/db`, { a: "2" }));
  expect((await app.apply()).stderr).toContain(`variable/default/${name}/db stays protected`);
  app.remove("db.nv.hcl");
  await app.must(["reconcile"]);
  expect(await keptIn(app)).toEqual([`variable/default/${name}/db: protected`]);

  app.write("hlx.hcl", rule(false));
  expect((await app.apply()).stderr).toContain(`ends the protection of variable/default/${name}/db`);
  expect(await exists(`var/${name}/db`)).toBe(false);
});

test.concurrent("protection that is added as the file goes is remembered too", async () => {
  const app = projectWith("late", { "db.nv.hcl": variable("late/db", { a: "1" }) });
  await app.apply();
  app.remove("db.nv.hcl");
  app.write("hlx.hcl", 'resource "variable/default/late/db" {\n  protect = true\n}\n');
  await app.must(["reconcile"]);
  app.remove("hlx.hcl");
  await app.must(["reconcile"]);
  expect(await exists("var/late/db")).toBe(true);
});

test.concurrent("purging a parameterized periodic job ends its schedules, and leaves what they launched", async () => {
  const scheduled = (name: string) => periodic(name, { job: "parameterized {}", script: "exec sleep 3600" });
  const app = projectWith("sched", { "a.nomad.hcl": scheduled("sched"), "b.nomad.hcl": scheduled("sched-stays") });
  await app.apply();
  const dispatch = async (job: string) => (await cluster.api("POST", `/v1/job/${job}/dispatch`, {})).DispatchedJobID;
  const [schedule, otherSchedule] = [await dispatch("sched"), await dispatch("sched-stays")];
  await cluster.api("POST", `/v1/job/${schedule}/periodic/force`);
  const [{ ID: child }] = await cluster.get(`/v1/jobs?prefix=${schedule}/`);
  await until(() => isServing(child), "the launched job to run");

  app.remove("a.nomad.hcl");
  await app.apply();
  expect([await exists("job/sched"), await exists(`job/${schedule}`)]).toEqual([false, false]);
  expect(await cluster.get(`/v1/job/${otherSchedule}`)).toMatchObject({ Stop: false });
  expect(await isServing(child)).toBe(true);
});
