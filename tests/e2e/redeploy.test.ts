import { expect, test } from "bun:test";
import { until, useCluster } from "../support/cluster.ts";
import { examples } from "../support/docs.ts";
import { keyHolder } from "../support/encrypt.ts";
import { folder } from "../support/folder.ts";
import { batch, periodic, service, variable } from "../support/jobs.ts";
import { project, runningAllocations } from "../support/project.ts";

const cluster = useCluster({ client: true, serverConfig: "limits { http_max_conns_per_client = 0 }" });

const APPLY = ["apply", "--yes"];
const [MIGRATION_RULES, API_JOB, API_RULES] = examples("docs/deployments.md", "hcl");
const TAG = 'variable "tag" {\n  default = "v1"\n}\n';
const redeployOn = (job: string, ...globs: string[]) =>
  `resource "job/default/${job}" {\n  redeploy_on = ${JSON.stringify(globs)}\n}\n`;
const jobOf = (name: string) => cluster.get(`/v1/job/${name}`);
const metaOf = async (name: string) => (await jobOf(name)).Meta?.hlx_redeploy_on;

/** The manual's migration. Both jobs note in one log that they have started, and only the service takes the tag. */
function migrating(name: string) {
  const log = folder({ log: "" });
  const web = (more = "") =>
    TAG +
    service(`${name}-web`, {
      script: `echo $TAG >> ${log.dir}/log; exec sleep 3600`,
      task: `env {\nTAG = var.tag\n${more}\n}`,
    });
  const app = project(cluster, {
    "hlx.hcl": MIGRATION_RULES.replaceAll("job/default/", `job/default/${name}-`),
    "web.nomad.hcl": web(),
    "migrate.nomad.hcl": batch(`${name}-migrate`, {
      script: `echo migrate >> ${log.dir}/log; test ! -e ${log.dir}/fail`,
    }),
  });
  return { ...app, web, log, starts: () => log.read("log").trim().split("\n").join(" ") };
}

// Collecting garbage would disturb the other tests' jobs.
test("a migration runs once before each new version of its service, and at no other time", async () => {
  const app = migrating("once");
  await app.apply();
  app.write("web.nomad.hcl", app.web('MORE = "1"'));
  expect((await app.must(["plan"])).stdout).toContain("redeploy_on names: job/default/once-web");
  await app.must(["reconcile"]);
  expect(app.starts()).toBe("migrate v1 migrate v1");

  await until(async () => {
    await cluster.api("PUT", "/v1/system/gc");
    return (await jobOf("once-migrate")) === undefined;
  });
  app.write("web.nomad.hcl", `# A comment.\n${app.web('MORE    = "1"')}`.replaceAll("\n", "\r\n"));
  expect(await app.changes("--full")).toEqual([]);
  await cluster.api("DELETE", "/v1/job/once-web");
  await app.must(["reconcile"]);
  expect(app.starts()).toBe("migrate v1 migrate v1 v1");

  app.write("web.nomad.hcl", app.web('MORE = "2"'));
  await app.apply();
  expect(app.starts()).toBe("migrate v1 migrate v1 v1 migrate v1");
});

test.concurrent("a migration that fails holds back the new version, and only apply runs it again", async () => {
  const app = migrating("fails");
  await app.apply();
  app.log.write("fail", "");
  app.write("web.nomad.hcl", app.web('MORE = "1"'));
  for (const _run of [1, 2]) expect((await app.run(["reconcile"])).code).toBe(1);
  expect(app.starts()).toBe("migrate v1 migrate");
  app.log.remove("fail");
  await app.apply();
  expect(app.starts()).toBe("migrate v1 migrate migrate v1");
});

test.concurrent.each([
  ["--var", "given", []],
  ["--var --pin", "pinned", ["--pin"]],
])("cron does not run the migration again after apply %s", async (_flags, name, flags) => {
  const app = migrating(name);
  await app.apply();
  await app.apply("--var", "tag=v2", ...flags);
  await app.must(["reconcile"]);
  // Committing the tag that runs already is no new version.
  app.write("web.nomad.hcl", app.web().replace("v1", "v2"));
  await app.apply();
  expect(app.starts()).toBe("migrate v1 migrate v2");
});

test.concurrent("a changed secret is rolled out as a deployment, and a plan without the key shows that", async () => {
  const keys = await keyHolder();
  const withKey = { env: keys.env };
  const file = "variables/nomad/jobs/api.sops.yaml";
  const job = API_JOB.replace("max_parallel = 1", '$&\nmin_healthy_time = "1s"').replace(
    '"api" {',
    '$&\ndatacenters = ["dc1"]',
  );
  const app = project(cluster, {
    "hlx.hcl": API_RULES,
    "api.nomad.hcl": job,
    [file]: await keys.sops("a.yaml", "password: first-password\n"),
  });
  await app.must(APPLY, withKey);
  const old = await runningAllocations(cluster, "api");
  const NOMAD_TOKEN = await cluster.tokenFor((await app.must(["token", "policy", "plan"])).stdout);
  const blindPlan = async (...flags: string[]) =>
    (await app.must(["plan", "--format", "json", ...flags], { env: { NOMAD_TOKEN } })).json().changes;
  expect(await blindPlan()).toEqual([]);
  await app.must(["reconcile"]);

  app.write(file, await keys.sops("a.yaml", "password: second-password\n"));
  const [, planned] = await blindPlan();
  expect(planned).toMatchObject({ address: "job/default/api", depends_on: ["variable/default/nomad/jobs/api"] });
  await app.must(APPLY, withKey);
  expect(planned.diff).toMatchObject([{ new: await metaOf("api") }]);
  expect(await cluster.get("/v1/job/api/deployment")).toMatchObject({ JobVersion: 1, Status: "successful" });
  const allocations = await cluster.get("/v1/job/api/allocations");
  expect(allocations.map(({ TaskStates }) => TaskStates.api.Restarts)).toEqual([0, 0, 0, 0]);
  for (const id of await runningAllocations(cluster, "api")) {
    expect(old).not.toContain(id);
    const env = await cluster.nomad(["alloc", "exec", "-i=false", id, "/bin/sh", "-c", "echo $PASSWORD"]);
    expect(env.stdout).toBe("second-password\n");
  }
  expect(await blindPlan()).toEqual([]);

  // The value rests on the ciphertext, so the same password gives another.
  const before = await metaOf("api");
  app.write(file, await keys.sops("a.yaml", "password: second-password\n"));
  expect((await blindPlan())[1].diff).toMatchObject([{ op: "change", old: before }]);
});

test.concurrent("the value is the same from any checkout and in any release, and adds no order", async () => {
  const files = {
    "hlx.hcl": `name = "steady"\n${redeployOn("steady", "variable/default/steady/*", "job/*")}`,
    "a.nomad.hcl": periodic("steady"),
    "b.nomad.hcl":
      'job "steady-b" {\n  datacenters = ["dc1"]\n  group "g" {\n    count = 0\n    task "t" {\n      driver = "raw_exec"\n      config {\n        command = "true"\n      }\n    }\n  }\n}\n',
    "v.nv.hcl": variable("steady/v", { a: "1" }),
  };
  const app = project(cluster, files);
  expect((await app.plan()).changes.flatMap(({ depends_on }) => depends_on)).toEqual([]);
  await app.submit();
  // Were this value to change, an upgrade of hlx would run every project's migrations again.
  expect(await metaOf("steady")).toBe("rRakModZQEpNu1JyT6E0HA");
  const onWindows = Object.entries(files).map(([name, text]) => [name, text.replaceAll("\n", "\r\n")]);
  expect(await project(cluster, Object.fromEntries(onWindows)).changes("--full")).toEqual([]);

  await cluster.api("PUT", "/v1/var/steady/v", { Items: { a: "by hand" } });
  expect(await app.changes()).toEqual(["update variable/default/steady/v (drift)"]);
  app.write("w.nv.hcl", variable("steady/w", { a: "1" }));
  expect(await app.changes()).toContain("update job/default/steady");
  app.write("hlx.hcl", 'name = "steady"\n');
  await app.submit();
  expect(await metaOf("steady")).toBeUndefined();
});

test.concurrent("jobs with encrypted inputs may name each other, and need no key until one changes", async () => {
  const keys = await keyHolder();
  const job = (name: string) => TAG + periodic(name, { task: "env {\nTAG = var.tag\n}" });
  const app = project(cluster, {
    "hlx.hcl": redeployOn("sealed-a", "job/default/sealed-b") + redeployOn("sealed-b", "job/default/sealed-a"),
    "a.nomad.hcl": job("sealed-a"),
    "a.vars.sops.yaml": await keys.sops("a.yaml", "tag: hidden-in-a\n"),
    "b.nomad.hcl.age": await keys.age(job("sealed-b")),
  });
  const changes = async (env = {}, ...flags: string[]) =>
    (await app.must(["plan", "--format", "json", ...flags], { env })).json().changes.map(({ address }) => address);
  const expectQuiet = async () =>
    expect([await changes(), await changes(keys.env), await changes(keys.env, "--full")]).toEqual([[], [], []]);
  await app.must(APPLY, { env: keys.env });
  await expectQuiet();

  app.write("a.vars.sops.yaml", await keys.sops("a.yaml", "tag: changed-in-a\n"));
  expect(await changes()).toEqual(["job/default/sealed-a", "job/default/sealed-b"]);
  await app.must(APPLY, { env: keys.env });
  expect((await jobOf("sealed-b")).Version).toBe(1);
  await expectQuiet();
});

test.concurrent("a broken file does not pass for a change in what a glob names", async () => {
  const app = project(cluster, {
    "hlx.hcl": redeployOn("wary", "variable/default/wary/*"),
    "job.nomad.hcl": periodic("wary"),
    "a.nv.hcl": variable("wary/a", { a: "1" }),
    "b.nv.hcl": variable("wary/b", { a: "1" }),
  });
  await app.apply();
  app.write("b.nv.hcl", 'path = "wary/b"\nitems {');
  expect((await app.run([...APPLY, "--keep-going"])).code).toBe(1);
  expect((await jobOf("wary")).Version).toBe(0);
});

test.concurrent.each([
  [redeployOn("a", "variable/default/pth"), 'Did you mean "variable/default/path"'],
  [redeployOn("a", "job/default/a"), "matches no other object"],
  ['resource "variable/*" {\n  redeploy_on = ["job/*"]\n}\n', "Only a job can be redeployed"],
])("validate refuses %j", async (rules, words) => {
  const app = project(cluster, {
    "hlx.hcl": rules,
    "a.nomad.hcl": periodic("a"),
    "v.nv.hcl": variable("path", { a: "1" }),
  });
  const { code, output } = await app.run(["validate"]);
  expect([code, output]).toEqual([1, expect.stringContaining(words)]);
  expect(output).toContain("hlx.hcl:1");
});
