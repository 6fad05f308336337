import { expect, test } from "bun:test";
import { atLeast, startCluster, useCluster } from "../support/cluster.ts";
import { namespace, nodePool, periodic, service, variable } from "../support/jobs.ts";
import { project, runJob } from "../support/project.ts";
import { optional, startProxy } from "../support/proxy.ts";

const cluster = useCluster();

const SUBMIT = ["apply", "--yes", "--detach"];
const jobs = (...names: string[]) => Object.fromEntries(names.map((name) => [`${name}.nomad.hcl`, periodic(name)]));
const exists = async (path: string) => (await cluster.get(`/v1/${path}`)) !== undefined;
const ledgerRule = (capabilities: string) => `path "hlx/*" { capabilities = [${capabilities}] }`;

test("purging more than half of a project needs --allow-mass-purge, and --no-purge keeps it all", async () => {
  const app = project(cluster, jobs("mass-a", "mass-b", "mass-c"));
  await app.submit();
  for (const name of ["mass-a", "mass-b"]) app.remove(`${name}.nomad.hcl`);
  const { code, stderr } = await app.run(SUBMIT);
  expect(stderr).toContain("2 of the 3 objects");
  expect(code).toBe(1);
  await app.submit("--no-purge");
  expect(await exists("job/mass-a")).toBe(true);
  await app.submit("--allow-mass-purge");
  expect(await cluster.get("/v1/jobs?prefix=mass-")).toMatchObject([{ ID: "mass-c" }]);
});

test.each([
  ["a syntax error", 'job "x" {'],
  ["a typo in its first word", 'jbo "x" {}'],
  ["no content", ""],
])("a file with %s is an error, never a purge", async (_what, content) => {
  const name = `typo-${content.length}-${content[1]}`;
  const app = project(cluster, jobs(name));
  await app.submit();
  app.write(`${name}.nomad.hcl`, content);
  const { code, stderr } = await app.run([...SUBMIT, "--allow-mass-purge", "--keep-going"]);
  expect(stderr).toContain(`${name}.nomad.hcl`);
  expect(code).toBe(1);
  expect(await cluster.get(`/v1/job/${name}`)).toMatchObject({ Stop: false });
});

test("a protected object and its namespace survive destroy, and the loss of both its file and its rule", async () => {
  const rule = (protect: boolean) => `resource "job/vault/*" {\n  protect = ${protect}\n}\n`;
  const app = project(cluster, {
    "hlx.hcl": rule(true),
    "vault.namespace.hcl": namespace("vault"),
    "db.nomad.hcl": periodic("db", { namespace: "vault" }),
    ...jobs("unprotected"),
  });
  await app.submit();
  app.remove("hlx.hcl");
  app.remove("db.nomad.hcl");
  expect(await app.plan()).toMatchObject({ changes: [], findings: [{ code: "protected" }] });
  await app.run(["destroy", "--yes"]);
  expect([await exists("job/db?namespace=vault"), await exists("job/unprotected")]).toEqual([true, false]);
  app.write("hlx.hcl", rule(false));
  await app.must(["destroy", "--yes"]);
  expect(await exists("namespace/vault")).toBe(false);
});

test("an object that another project owns is an error that names it, until that one forgets it", async () => {
  const [first, second] = [project(cluster, jobs("contested")), project(cluster, jobs("contested"))];
  await first.submit();
  const { code, stderr } = await second.run(SUBMIT);
  expect(stderr).toContain(`job/default/contested belongs to project ${first.name}`);
  expect(code).toBe(1);

  expect((await first.run(["forget", "job/default/contestd"])).stderr).toContain("Did you mean");
  await first.must(["forget", "job/default/contested"]);
  await first.must(["destroy", "--yes"]);
  expect(await second.changes()).toEqual(["adopt job/default/contested"]);
});

test("a second, unrelated folder named cluster is refused, while a copy of the first is not", async () => {
  await project(cluster, jobs("mine"), "cluster").submit();
  const other = project(cluster, jobs("theirs"), "cluster");
  for (const args of [
    [...SUBMIT, "--allow-mass-purge"],
    ["destroy", "--yes"],
  ]) {
    const { code, stderr } = await other.run(args);
    expect(stderr).toContain('already has a project named "cluster"');
    expect(code).toBe(1);
  }
  expect(await project(cluster, jobs("mine"), "cluster").changes()).toEqual([]);
  expect(await other.changes("--project", "other")).toEqual(["create job/default/theirs"]);
});

test("a namespace that holds someone else's work is not purged", async () => {
  const app = project(cluster, { "a.namespace.hcl": namespace("busy"), "b.namespace.hcl": namespace("parked") });
  await app.submit();
  await cluster.api("PUT", "/v1/var/theirs?namespace=busy", { Items: { a: "1" } });
  // Nomad calls a service at count 0 dead, and would delete the namespace from over it.
  await runJob(cluster, service("theirs", { namespace: "parked", count: 0 }));
  const { code, stdout } = await app.run(["destroy", "--yes"]);
  expect(stdout).toContain("still holds variable/busy/theirs");
  expect(stdout).toContain("still holds job/parked/theirs");
  expect([code, await exists("namespace/busy"), await exists("namespace/parked")]).toEqual([1, true, true]);
});

test.if(atLeast("1.6"))("the plan says that a node pool stays when it has nodes, or someone else's job", async () => {
  const own = await startCluster({ client: true, clientConfig: 'client {\nnode_pool = "staffed"\n}' });
  try {
    const app = project(own, { "pools.hcl": nodePool("staffed") + nodePool("used") });
    await app.submit();
    await runJob(own, periodic("theirs", { pool: "used" }));
    app.remove("pools.hcl");
    expect((await app.plan()).changes).toMatchObject([
      { address: "node_pool/staffed", action: "forget" },
      { address: "node_pool/used", refused: expect.stringContaining("job/default/theirs") },
    ]);
  } finally {
    await own.stop();
  }
});

test.if(atLeast("1.6"))("a node pool goes in the same run that moves its last job elsewhere", async () => {
  const app = project(cluster, { "old.hcl": nodePool("old"), "a.nomad.hcl": periodic("mover", { pool: "old" }) });
  await app.submit();
  app.remove("old.hcl");
  app.write("a.nomad.hcl", periodic("mover"));
  await app.submit();
  expect(await exists("node/pool/old")).toBe(false);
});

test("a token too weak to see an object never makes it look absent or unchanged", async () => {
  const files = {
    "a.namespace.hcl": namespace("hidden"),
    "a.nomad.hcl": periodic("a", { namespace: "hidden" }),
    "a.nv.hcl": variable("unseen", { a: "1" }),
  };
  const app = project(cluster, files);
  await app.submit();
  const rules = `namespace "default" {\npolicy = "write"\nvariables {\n${ledgerRule('"list", "read", "write", "destroy"')}\n}\n}`;
  const env = { NOMAD_TOKEN: await cluster.tokenFor(rules) };
  const denied = async () => {
    const result = await app.run(["plan", "--format", "json", "--keep-going"], { env });
    const { changes, findings } = result.json();
    expect([result.code, changes]).toEqual([1, []]);
    return findings.filter(({ code }: { code: string }) => code === "permission-denied").length;
  };
  expect(await denied()).toBe(3);
  for (const file of Object.keys(files)) app.remove(file);
  expect(await denied()).toBeGreaterThan(0);
  expect((await app.run(["destroy", "--yes"], { env })).code).toBe(1);
  expect(await app.changes()).toHaveLength(3);
});

test("a token that cannot read the ledger is told so, and does not see an empty project", async () => {
  const app = project(cluster, jobs("ledgered"));
  await app.submit();
  for (const NOMAD_TOKEN of [await cluster.tokenFor('namespace "*" { policy = "write" }'), undefined]) {
    const { code, stderr } = await app.run(["plan"], { env: { NOMAD_TOKEN } });
    expect(stderr).toContain("may not read the ledger");
    expect(code).toBe(1);
  }
});

test("a read-only token still sees drift, field by field", async () => {
  const app = project(cluster, { "a.nomad.hcl": service("watched"), "b.nomad.hcl": service("untouched") });
  await app.submit();
  await runJob(cluster, service("watched", { count: 3 }));
  const rules = `namespace "default" {\npolicy = "read"\nvariables {\n${ledgerRule('"list", "read"')}\n}\n}`;
  const env = { NOMAD_TOKEN: await cluster.tokenFor(rules) };
  expect((await app.must(["plan", "--full", "--format", "json"], { env })).json().changes).toMatchObject([
    { address: "job/default/watched", cause: "drift", diff: [{ old: "3", new: "1" }] },
  ]);
});

test("a write that Nomad refused gives no claim on what someone else later makes under that name", async () => {
  const proxy = await startProxy(cluster);
  const app = project(proxy, jobs("refused"));
  proxy.fault = ({ method, path }) =>
    method === "POST" && path === "/v1/job/refused" ? { status: 403, body: "Permission denied" } : undefined;
  expect((await app.run(SUBMIT)).code).toBe(1);
  app.remove("refused.nomad.hcl");
  await runJob(cluster, periodic("refused"));
  expect(await app.changes()).toEqual([]);
  await proxy.stop();
});

test("a variable file cannot overwrite a ledger", async () => {
  const app = project(cluster);
  app.write("a.nv.hcl", variable(`hlx/${app.name}/head`, { a: "1" }));
  expect((await app.run(["plan"])).code).toBe(1);
});

test("a run killed just after any write orphans nothing, and the next one finishes", async () => {
  const proxy = await startProxy(cluster);
  const files = {
    "a.namespace.hcl": namespace("killed"),
    "a.nv.hcl": variable("nomad/jobs/a", { a: "1" }, "killed"),
    "a.nomad.hcl": periodic("a", { namespace: "killed" }),
  };
  const app = project(proxy, files);
  async function killedAt(write: number, args: string[]) {
    let left = write;
    const run = app.spawn(args);
    // The last round has fewer writes than this, which ends the loop.
    proxy.fault = optional(({ method, path }) =>
      method !== "GET" && !/\/(parse|plan|validate\/job|lock)$/.test(path) && --left === 0
        ? { after: () => run.kill("SIGKILL") }
        : undefined,
    );
    await run.done;
    proxy.reset();
    return left <= 0;
  }
  let write = 0;
  for (let killed = true; killed; ) {
    write++;
    killed = await killedAt(write, SUBMIT);
    // Odd rounds go straight to destroy, which can remove only what the killed run had recorded.
    if (write % 2 === 0) {
      await app.submit();
      expect(await app.changes("--full")).toEqual([]);
      expect((await cluster.get("/v1/job/a?namespace=killed")).Version).toBe(0);
    }
    killed = (await killedAt(write, ["destroy", "--yes"])) || killed;
    await app.must(["destroy", "--yes"]);
    expect(await exists("namespace/killed")).toBe(false);
    expect(await cluster.get(`/v1/vars?prefix=hlx/${app.name}/s`)).toEqual([]);
  }
  expect(write).toBeGreaterThan(6);
  await proxy.stop();
});

test("status tells each object's state", async () => {
  const app = project(cluster, jobs("s-synced", "s-changed", "s-removed"));
  await app.submit();
  await runJob(cluster, periodic("s-unowned"));
  for (const name of ["s-unowned", "s-new"]) app.write(`${name}.nomad.hcl`, periodic(name));
  app.write("s-changed.nomad.hcl", periodic("s-changed", { count: 2 }));
  app.remove("s-removed.nomad.hcl");
  expect((await app.must(["status", "--format", "json"])).json().objects).toMatchObject(
    ["changed", "new", "removed", "synced", "unowned"].map((sync) => ({ address: `job/default/s-${sync}`, sync })),
  );
});
