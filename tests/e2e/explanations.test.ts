// hlx says what is happening, and blames the right thing.
import { expect, test } from "bun:test";
import { atLeast, useCluster } from "../support/cluster.ts";
import { namespace, service, variable } from "../support/jobs.ts";
import { project } from "../support/project.ts";
import { startProxy } from "../support/proxy.ts";

const cluster = useCluster();

const DENIED = { status: 403, body: "Permission denied" };
const messagesOf = ({ findings }, wanted: string): string[] =>
  findings.filter(({ code }) => code === wanted).map(({ message }) => message);

test("plan shows Nomad's own warnings about a job, to a token that may not plan too", async () => {
  const app = project(cluster, {
    "old.nomad": service("old", { resources: "network {\nmbits = 10\n}" }),
    "new.nomad": service("new"),
  });
  const policy = (await app.must(["token", "policy", "plan", "--nomad-version", "1.4.9"])).stdout;
  for (const NOMAD_TOKEN of [cluster.token, await cluster.tokenFor(policy)]) {
    const { findings } = (await app.must(["plan", "--format", "json"], { env: { NOMAD_TOKEN } })).json();
    const warnings = findings.filter(({ code }) => code === "job-warning");
    expect(new Set(warnings.map(({ file }) => file))).toEqual(new Set(["old.nomad"]));
    expect(warnings.map(({ message }) => message).join()).toMatch(/^Nomad warns: Group "main".*deprecated/);
  }
});

test("plan keeps the hint about a misspelt namespace, unless the cluster has one of that name", async () => {
  const app = project(cluster, {
    "edge.namespace.hcl": namespace("edge"),
    "web.nomad": service("web", { namespace: "egde" }),
  });
  const hints = messagesOf((await app.must(["validate", "--format", "json"])).json(), "missing-reference");
  expect(hints).toEqual([expect.stringContaining('Did you mean "edge"?')]);
  expect(messagesOf(await app.plan(), "missing-reference")).toEqual(hints);

  await cluster.api("POST", "/v1/namespace/egde", { Name: "egde" });
  expect(messagesOf(await app.plan(), "missing-reference")).toEqual([]);
});

test("plan keeps the hint about a misspelt variable for a token that may not list them all", async () => {
  const app = project(cluster, {
    "db.nv.hcl": variable("hinted/database", { password: "hinted-value" }),
    "web.nomad": service("hinted", { template: '{{ with nomadVar "hinted/databsae" }}{{ .password }}{{ end }}' }),
  });
  const NOMAD_TOKEN = await cluster.tokenFor((await app.must(["token", "policy", "plan"])).stdout);
  const plan = (await app.must(["plan", "--format", "json"], { env: { NOMAD_TOKEN } })).json();
  expect(messagesOf(plan, "variable-missing")).toEqual([expect.stringContaining('Did you mean "hinted/database"?')]);
});

test.each([
  ["at the start", () => true],
  ["in the middle", ({ path }) => path === "/v1/var/restarting/in-the-middle"],
])("a server that denies everything for a moment, %s of a run, is waited for", async (when, begins) => {
  const path = `restarting/${when.replaceAll(" ", "-")}`;
  const proxy = await startProxy(cluster);
  let denials = 0;
  proxy.fault = (request) => {
    if (denials >= 4 || (denials === 0 && !begins(request)) || request.path === "/v1/status/leader") return undefined;
    denials++;
    return DENIED;
  };
  await project(proxy, { "a.nv.hcl": variable(path, { key: "restart-value" }) }).apply();
  await proxy.stop();
  expect(denials).toBe(4);
  expect(await cluster.get(`/v1/var/${path}`)).toBeDefined();
});

test("denials from a server with no leader are not blamed on the token, but a wrong token still is", async () => {
  const proxy = await startProxy(cluster);
  proxy.fault = ({ path }) => (path === "/v1/status/leader" ? { status: 200, body: '""' } : DENIED);
  const files = { "a.nomad": service("unblamed") };
  const [starting, wrong] = await Promise.all([
    project(proxy, files).run(["plan"]),
    project(cluster, files).run(["plan"], { env: { NOMAD_TOKEN: crypto.randomUUID() } }),
  ]);
  await proxy.stop();
  expect(starting).toMatchObject({ code: 1, stderr: expect.stringContaining("A server may be restarting") });
  expect(starting.stderr).not.toContain("NOMAD_TOKEN");
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining("NOMAD_TOKEN is not known") });
});

test.skipIf(!atLeast("1.7"))("a locked variable is said to be locked, when it is changed or purged", async () => {
  const app = project(cluster, { "a.nv.hcl": variable("held", { key: "first-value" }), "b.nomad": service("kept") });
  await app.submit();
  const NOMAD_TOKEN = await cluster.tokenFor((await app.must(["token", "policy", "apply"])).stdout);
  const Items = { key: "first-value" };
  const { Lock } = await cluster.api("PUT", "/v1/var/held?lock-acquire", { Items, Lock: { TTL: "10m" } });

  app.write("a.nv.hcl", variable("held", { key: "second-value" }));
  const outputs = [await app.run(["apply", "--yes", "--detach"])];
  outputs.push(await app.run(["apply", "--yes", "--detach"], { env: { NOMAD_TOKEN } }));
  app.remove("a.nv.hcl");
  outputs.push(await app.run(["apply", "--yes", "--detach"]));
  for (const { code, output } of outputs) {
    expect(code).toBe(1);
    expect(output).toContain("variable/default/held is locked");
    expect(output).not.toContain(Lock.ID);
  }

  await cluster.api("PUT", "/v1/var/held?lock-release", { Lock });
  await app.submit();
  expect(await cluster.get("/v1/var/held")).toBeUndefined();
});

test("a webhook's redirect is followed only if the message goes with it", async () => {
  const arrived: string[] = [];
  const hook = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const status = Number(new URL(request.url).pathname.slice(1));
      if (status) return new Response(null, { status, headers: { Location: "/moved" } });
      arrived.push(`${request.method} ${await request.text()}`);
      return new Response("ok");
    },
  });
  const reconcile = (status: number) =>
    project(cluster, { "a.nv.hcl": variable(`hooked/${status}`, { key: "hooked-value" }) }).run([
      "reconcile",
      "--notify",
      `${hook.url}${status}`,
    ]);

  expect((await reconcile(302)).stderr).toContain("was not sent: it answered 302, a redirect");
  expect(arrived).toEqual([]);
  expect((await reconcile(308)).stderr).toBe("");
  expect(arrived).toEqual([expect.stringMatching(/^POST .*hooked\/308/)]);
  await hook.stop();
});

test("no plan that meets a real restart blames the token", async () => {
  const app = project(cluster, { "a.nomad": service("restarted") });
  let isRestarting = true;
  const restart = cluster.restartServer().finally(() => {
    isRestarting = false;
  });
  const complaints: string[] = [];
  while (isRestarting) complaints.push((await app.run(["plan"])).stderr);
  await restart;
  expect(complaints.join()).not.toContain("NOMAD_TOKEN");
});
