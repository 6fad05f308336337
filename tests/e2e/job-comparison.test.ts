// Particular cases of comparing a job. job-equality.test.ts has the general property.
import { expect, test } from "bun:test";
import { canonical, digestOf } from "../../lib/core/digest.ts";
import { fingerprint } from "../../lib/kinds/job/shape.ts";
import { unpack } from "../../lib/ledger/storage.ts";
import { atLeast, useCluster } from "../support/cluster.ts";
import { keyHolder } from "../support/encrypt.ts";
import { batch, parameterized, periodic, service, sysbatch, system } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

// The servers give each Consul service an identity that hlx has no way to foresee.
const IDENTITY = 'consul {\n  service_identity {\n    aud = ["mesh.example"]\n    ttl = "1h"\n  }\n}';
const cluster = useCluster({ serverConfig: atLeast("1.7") ? IDENTITY : "" });

const artifacts = (...files: string[]) => ({
  task: files.map((file) => `artifact {\nsource = "http://127.0.0.1:1/${file}"\n}`).join("\n"),
});

function checks(provider: string, ...paths: string[]) {
  const blocks = paths.map((path) => `check {\ntype = "http"\npath = "${path}"\ninterval = "9s"\ntimeout = "1s"\n}`);
  return {
    group: `network {\nport "p" {}\n}\nservice {\nprovider = "${provider}"\nport = "p"\n${blocks.join("\n")}\n}`,
  };
}

async function readOnly(app: ReturnType<typeof project>) {
  const policy = (await app.must(["token", "policy", "plan", "--nomad-version", "1.4.9"])).stdout;
  const env = { NOMAD_TOKEN: await cluster.tokenFor(policy) };
  return async (...flags: string[]) => (await app.must(["plan", "--format", "json", ...flags], { env })).json();
}

test.each([
  ["edited-artifact", artifacts("a.tgz", "b.tgz"), artifacts("c.tgz", "b.tgz"), "GetterSource"],
  ["deleted-artifact", artifacts("a.tgz", "b.tgz"), artifacts("b.tgz"), "GetterSource"],
  ["edited-check", checks("nomad", "/a", "/b"), checks("nomad", "/c", "/b"), "Path"],
])("%s: an edit that Nomad's diff misses is shown and shipped, and by hand is drift", async (name, old, now, field) => {
  const app = project(cluster, { "a.nomad": service(name, old) });
  await app.submit();
  app.write("a.nomad", service(name, now));
  expect((await app.plan()).changes[0].diff.map(({ path }) => path.at(-1))).toContain(field);
  await app.submit();
  expect((await cluster.get(`/v1/job/${name}`)).Version).toBe(1);
  expect(await app.changes("--full")).toEqual([]);

  await runJob(cluster, service(name, old));
  expect(await app.changes()).toEqual([`update job/default/${name} (drift)`]);
});

test("an edit that Nomad's diff reports is shown once, beside one that it misses", async () => {
  const app = project(cluster, { "a.nomad": service("both", { ...artifacts("a.tgz", "b.tgz"), env: { A: "1" } }) });
  await app.submit();
  app.write("a.nomad", service("both", { ...artifacts("c.tgz", "b.tgz"), env: { A: "2", B: "new" }, memory: 32 }));
  const shown = (await app.plan()).changes[0].diff.map(({ path }) => path.at(-1));
  expect(shown.sort()).toEqual(["Env[A]", "Env[B]", "GetterSource", "MemoryMB"]);
});

test("a token that may not plan finds no change in a parameterized job, adopted or owned", async () => {
  const app = project(cluster, { "a.nomad": parameterized("called") });
  const plan = await readOnly(app);
  await runJob(cluster, parameterized("called"));
  expect((await plan()).changes).toMatchObject([{ action: "adopt" }]);
  await app.submit();
  expect((await plan("--full")).changes).toEqual([]);
});

test.skipIf(!atLeast("1.7"))("what only the servers' settings add to a job is no change", async () => {
  const file = service("implicit", checks("consul", "/a", "/b"));
  await runJob(cluster, file);
  expect((await cluster.get("/v1/job/implicit")).TaskGroups[0].Services[0].Identity.Audience).toEqual(["mesh.example"]);
  const app = project(cluster, { "a.nomad": file });
  expect(await app.changes()).toEqual(["adopt job/default/implicit"]);
  await app.submit();

  app.write("a.nomad", `# A comment.\n${file}`);
  expect((await (await readOnly(app))()).changes).toEqual([]);
});

test("a token that may not plan sees a setting of zero go", async () => {
  const app = project(cluster, { "a.nomad": service("zero", { group: 'shutdown_delay = "0s"' }) });
  await app.submit();
  app.write("a.nomad", service("zero"));
  expect((await (await readOnly(app))()).changes).toMatchObject([{ action: "update" }]);
});

test("a job saved from the API is submitted without its version", async () => {
  const Job = await cluster.api("POST", "/v1/jobs/parse", { JobHCL: service("saved") });
  const proxy = await startProxy(cluster);
  await project(proxy, { "a.nomad.json": JSON.stringify({ Job: { ...Job, Version: 7 } }) }).submit();
  await proxy.stop();
  const sent = proxy.requests.filter(({ method, path }) => method === "POST" && path.startsWith("/v1/job/saved"));
  expect(sent.map(({ body }) => "Version" in JSON.parse(body).Job)).toEqual([false, false]);
});

test("the ledger has no plain digest of a job that holds a secret, yet a register by hand needs no key", async () => {
  const holder = await keyHolder();
  const file = (pin: string) => batch("pinned", { task: `meta {\npin = ${pin}\n}` });
  const app = project(cluster, {
    "pinned.nomad.hcl": `variable "pin" {}\n${file("var.pin")}`,
    "pinned.vars.sops.yaml": await holder.sops("pinned.vars.yaml", 'pin: "492817"\n'),
  });
  await app.must(["apply", "--yes", "--detach"], { env: holder.env });

  const Job = await cluster.api("POST", "/v1/jobs/parse", { JobHCL: file('"492817"') });
  const shard = await cluster.get(`/v1/var/hlx/${app.name}/shard/0`);
  const { memo } = (unpack(shard.Path, shard.Items) as Record<string, { memo: object }>)["job/default/pinned"] ?? {};
  expect(Object.keys(memo ?? {}).sort()).toEqual(["once", "secrets", "verified", "version"]);
  const guesses = [
    digestOf(canonical({ ...Job, Namespace: "default" })),
    fingerprint(await cluster.get("/v1/job/pinned")),
  ];
  for (const guess of guesses) expect(Object.values(memo ?? {})).not.toContain(guess);

  const { SecretID: token } = await cluster.api("POST", "/v1/acl/token", { Type: "management" });
  await cluster.api("POST", "/v1/jobs", { Job }, { token });
  expect((await cluster.get("/v1/job/pinned")).Version).toBe(1);
  expect(await app.changes()).toEqual([]);
});

test("jobs of every type in the API's JSON are adopted, with the planner and without", async () => {
  const app = project(cluster);
  const makers = { service, system, batch, sysbatch, periodic, parameterized };
  for (const [type, make] of Object.entries(makers)) {
    const parsed = await cluster.api("POST", "/v1/jobs/parse", { JobHCL: make(`json-${type}`) });
    const { Type, Periodic, ParameterizedJob } = parsed;
    // Go reads keys in any case.
    const groups = [{ name: "main", tasks: [{ name: "app", driver: "exec" }] }];
    const least = { ID: `least-${type}`, Type, Periodic, ParameterizedJob, Datacenters: ["dc1"], TaskGroups: groups };
    for (const Job of [parsed, least]) {
      await cluster.api("POST", "/v1/jobs", { Job });
      app.write(`${Job.ID}.nomad.json`, JSON.stringify({ Job }));
    }
  }
  for (const { changes } of [await app.plan(), await (await readOnly(app))()]) {
    expect(changes.filter(({ action }) => action !== "adopt")).toEqual([]);
    expect(changes).toHaveLength(12);
  }
});

test.each([{ Type: "daemon" }, { Type: 5 }, { Update: "fast" }, { TaskGroups: [{ Name: "a", Tasks: 3 }] }])(
  "a JSON job with %j is refused in Nomad's words",
  async (fault) => {
    const Job = { ID: "faulty", TaskGroups: [{ Name: "a", Tasks: [{ Name: "a", Driver: "exec" }] }], ...fault };
    const app = project(cluster, { "a.nomad.json": JSON.stringify({ Job }) });
    const { findings } = (await app.run(["plan", "--format", "json"])).json();
    expect(findings).toContainEqual(expect.objectContaining({ code: "job-invalid", file: "a.nomad.json" }));
  },
);
