import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { block, deliver, itemsAt, policy, role, token, tokensNamed } from "../support/acl.ts";
import { atLeast, useCluster } from "../support/cluster.ts";
import { folder } from "../support/folder.ts";
import { periodic, service, system, variable } from "../support/jobs.ts";
import { PUBLIC_KEY } from "../support/model/files.ts";
import { project, runJob, runningAllocations } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster({
  client: true,
  // The loopback interface can have a second address, on which the same port would be free.
  clientConfig: 'client {\nhost_network "single" {\ncidr = "127.0.0.1/32"\n}\n}',
  serverConfig: "limits { http_max_conns_per_client = 0 }",
});

const APPLY = ["apply", "--yes"];
const job = (name: string) => cluster.get(`/v1/job/${name}`);

function freePort() {
  const listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  const { port } = listener;
  listener.stop();
  return port;
}

test.concurrent("a change of job type names --replace, which purges the job and creates it again", async () => {
  const app = project(cluster, { "a.nomad.hcl": service("retyped") });
  await app.apply();
  app.write("a.nomad.hcl", system("retyped"));
  const refused = await app.run(APPLY);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("--replace job/default/retyped") });

  const flag = ["--replace", "job/default/retyped"];
  expect(await app.changes(...flag)).toEqual(["purge job/default/retyped", "create job/default/retyped"]);
  const saved = join(folder().dir, "plan");
  await app.must(["plan", ...flag, "--out", saved]);
  expect((await app.apply("--plan", saved)).stdout).toContain("Done: 1 purged, 1 created");
  expect(await job("retyped")).toMatchObject({ Type: "system", Version: 0 });
  expect(await runningAllocations(cluster, "retyped")).toHaveLength(1);
  expect(await app.changes("--full")).toEqual([]);
});

test.concurrent("a successor that needs the old job's static port names --replace, which frees it", async () => {
  const group = `network {\nport "http" {\nstatic = ${freePort()}\nhost_network = "single"\n}\n}`;
  const app = project(cluster, {
    "web.nomad.hcl": service("port-web", { group }),
    "v.nv.hcl": variable("port", { a: "1" }),
  });
  await app.apply();
  app.write("web.nomad.hcl", service("port-site", { group }));
  const stuck = await app.run(APPLY);
  expect(stuck.stderr).toMatch(/port collision[\s\S]*hlx apply --replace job\/default\/port-web/);
  expect([stuck.code, (await runningAllocations(cluster, "port-web")).length]).toEqual([1, 1]);

  await app.apply("--replace", "job/default/port-web");
  expect([await job("port-web"), (await runningAllocations(cluster, "port-site")).length]).toEqual([undefined, 1]);
});

test.concurrent("it takes over a job of another type that nobody owned", async () => {
  await runJob(cluster, service("stranger", { count: 0 }));
  await project(cluster, { "a.nomad.hcl": periodic("stranger") }).apply("--replace", "job/*");
  expect(await job("stranger")).toMatchObject({ Type: "batch" });
});

test.concurrent.each([
  ["is protected", "guarded", { "hlx.hcl": 'resource "*" {\n  protect = true\n}\n' }, [], "It is protected"],
  ["is invalid", "invalid", { "a.nomad.hcl": periodic("invalid", { job: "nonsense = 1" }) }, [], "nonsense"],
  ["is beside a broken file", "beside", { "b.nomad.hcl": 'job "b" {' }, ["--keep-going"], "cannot be replaced"],
  ["is under --no-purge", "unpurged", {}, ["--no-purge"], "cannot be used with"],
])("nothing is purged when the object %s", async (_why, name, files, flags, said) => {
  const app = project(cluster, { "a.nomad.hcl": periodic(name) });
  await app.apply();
  const before = await job(name);
  for (const [file, text] of Object.entries(files)) app.write(file, text);
  const refused = await app.run([...APPLY, "--replace", `job/default/${name}`, ...flags]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(said) });
  expect(await job(name)).toEqual(before);
});

test.concurrent("a glob that matches nothing is an error", async () => {
  const { code, stderr } = await project(cluster, { "a.nomad.hcl": periodic("spelt") }).run([
    ...APPLY,
    "--replace",
    "spelt",
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining('Did you mean "job/default/spelt"')]);
});

test.concurrent.if(atLeast("1.10"))("it never deletes volume data, even beside --delete-volumes", async () => {
  const app = project(cluster, { "v.hcl": 'type = "host"\nname = "replaced-data"\nplugin_id = "mkdir"\n' });
  await app.apply();
  const [{ ID }] = await cluster.get("/v1/volumes?type=host");
  const { HostPath } = await cluster.get(`/v1/volume/host/${ID}`);
  const flags = ["--replace", "host_volume/*", "--delete-volumes", "--allow-mass-purge"];
  expect((await app.run([...APPLY, ...flags])).stderr).toContain("cannot be replaced");
  app.remove("v.hcl");
  await app.apply(...flags);
  expect(existsSync(HostPath)).toBe(true);
});

test.concurrent("a token keeps its role, and its variable gets the new secret, when each is replaced", async () => {
  const acl = policy("anew") + role("anew", "anew") + token("anew", { roles: ["anew"] }, deliver("anew"));
  const app = project(cluster, { "acl.hcl": acl });
  await app.apply();
  const [first] = await tokensNamed(cluster, "anew");
  await app.apply("--replace", "acl_role/anew");
  const { ID } = await cluster.get("/v1/acl/role/name/anew");
  expect(ID).not.toBe(first.Roles[0].ID);
  expect(await tokensNamed(cluster, "anew")).toMatchObject([{ SecretID: first.SecretID, Roles: [{ ID }] }]);

  await app.apply("--replace", "acl_token/anew");
  const [second, ...others] = await tokensNamed(cluster, "anew");
  expect([second.SecretID === first.SecretID, others]).toEqual([false, []]);
  expect(await itemsAt(cluster, "anew")).toEqual({ token: second.SecretID });
  expect(await app.changes()).toEqual([]);
});

test.concurrent("a run that is killed between the purge and the creation is finished by a plain apply", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy, { "a.nomad.hcl": periodic("halfway") });
  await app.apply();
  const run = app.spawn([...APPLY, "--replace", "job/*"]);
  proxy.fault = ({ query }) => (query.get("purge") === "true" ? { after: () => run.kill("SIGKILL") } : undefined);
  await run.done;
  expect(await job("halfway")).toBeUndefined();
  proxy.reset();
  await app.apply();
  await proxy.stop();
  expect(await job("halfway")).toMatchObject({ Stop: false });
});

test.concurrent.if(atLeast("1.5"))(
  "the default auth method is renamed with no flag, and stays if its successor is refused",
  async () => {
    const method = (name: string, isDefault = true, key = PUBLIC_KEY) =>
      block(
        `acl_auth_method "${name}"`,
        { type: "JWT", max_token_ttl: "5m", default: isDefault },
        block("config", { jwt_validation_pub_keys: [key] }),
      );
    const rule = (auth_method: string) => block('acl_binding_rule "login"', { auth_method, bind_type: "management" });
    const defaults = async () =>
      Object.fromEntries((await cluster.get("/v1/acl/auth-methods")).map(({ Name, Default }) => [Name, Default]));
    const app = project(cluster, { "acl.hcl": method("sso") + rule("sso") });
    await app.apply();

    app.write("acl.hcl", method("login").replace('"5m"', '"999h"') + rule("login"));
    expect((await app.run(APPLY)).code).toBe(1);
    expect(await defaults()).toEqual({ sso: true });

    app.write("acl.hcl", method("login") + rule("login"));
    await app.apply();
    expect(await defaults()).toEqual({ login: true });
    expect(await cluster.get("/v1/acl/binding-rules")).toMatchObject([{ AuthMethod: "login" }]);

    app.write("acl.hcl", method("another") + method("login", false) + rule("login"));
    await app.apply();
    expect(await defaults()).toEqual({ another: true, login: false });
    expect(await app.changes("--full")).toEqual([]);
  },
);
